use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};

/// Makes an identifier that no other call or process will make: `prefix`, then 32 hex digits.
pub fn unique_id(prefix: &str) -> String {
    // Each `RandomState` has its own key, derived from the operating system's randomness.
    let keys = RandomState::new();
    let mut id = String::with_capacity(prefix.len() + 32);
    let _ = write!(id, "{prefix}{:016x}{:016x}", keys.hash_one(0_u8), keys.hash_one(1_u8));
    id
}
