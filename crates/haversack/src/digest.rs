//! Telling inputs apart by a number.

/// FNV-1a. What is stored holds it, so it cannot be a hash that changes between releases.
pub(crate) fn stable(bytes: &[u8]) -> u128 {
    extended(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, bytes)
}

/// The digest of some bytes and `more`, from that of those bytes.
pub(crate) fn extended(digest: u128, more: &[u8]) -> u128 {
    const PRIME: u128 = 0x0100_0000_0000_0000_0000_013b;
    more.iter().fold(digest, |digest, &byte| (digest ^ u128::from(byte)).wrapping_mul(PRIME))
}
