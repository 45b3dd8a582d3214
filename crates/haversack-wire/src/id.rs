use std::cell::RefCell;
use std::fmt::Write;
use std::time::{SystemTime, UNIX_EPOCH};

/// A system call for each id would be a twentieth of all that a step costs.
const IDS_OF_A_DRAW: usize = 32;

thread_local! {
    static DRAWN: RefCell<Vec<[u8; 16]>> = const { RefCell::new(Vec::new()) };
}

/// Makes an identifier that no other call or process will make: `prefix`, then 32 hex digits.
///
/// # Panics
/// If the operating system has no source of randomness, as a `HashMap` does.
pub fn unique_id(prefix: &str) -> String {
    // A run may be dropped as its thread ends.
    let random = DRAWN.try_with(|drawn| next(&mut drawn.borrow_mut()));
    let random = random.unwrap_or_else(|_| next(&mut Vec::new()));
    // Copies of a process, by a fork or a snapshot, share what it had drawn.
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
    let mut id = String::with_capacity(prefix.len() + 32);
    let _ = write!(id, "{prefix}{:032x}", random ^ now);
    id
}

fn next(drawn: &mut Vec<[u8; 16]>) -> u128 {
    if drawn.is_empty() {
        drawn.resize(IDS_OF_A_DRAW, [0; 16]);
        getrandom::fill(drawn.as_flattened_mut()).expect("the operating system gives random bytes");
    }
    u128::from_le_bytes(drawn.pop().expect("it has just been filled"))
}
