use std::fmt::Write;

/// Makes an identifier that no other call or process will make: `prefix`, then 32 hex digits.
///
/// # Panics
/// If the operating system has no source of randomness, as a `HashMap` does.
pub fn unique_id(prefix: &str) -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the operating system gives random bytes");
    let mut id = String::with_capacity(prefix.len() + 32);
    let _ = write!(id, "{prefix}{:032x}", u128::from_le_bytes(bytes));
    id
}
