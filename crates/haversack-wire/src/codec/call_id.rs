//! Fitting the ids and names of tool calls to a vendor's rules.

use std::borrow::Cow;

use crate::message::ToolCall;

/// The ids of tool calls that a server takes. Any other is replaced, the same in every request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdRule {
    /// Anything that is not empty.
    Any,
    /// Up to so many bytes.
    UpTo(usize),
    /// Letters, digits, `_` and `-`.
    Word,
    /// Exactly nine letters and digits.
    NineAlphanumerics,
}

impl IdRule {
    /// The id to send for `call` and for its result. One that breaks the rule is replaced by nine
    /// alphanumerics, which every vendor takes, and which are the same in every request.
    pub(crate) fn id(self, call: &ToolCall) -> Cow<'_, str> {
        let id = call.provider_id();
        let fits = match self {
            Self::Any => true,
            Self::UpTo(len) => id.len() <= len,
            Self::Word => id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-'),
            Self::NineAlphanumerics => {
                id.len() == 9 && id.bytes().all(|b| b.is_ascii_alphanumeric())
            }
        };
        if fits && !id.is_empty() { id.into() } else { digest(id).into() }
    }
}

/// The name to send for `call`. Providers check the names in the history too, and a model may have
/// made up any. One that no tool could have is changed into one that every provider takes.
pub(crate) fn wire_name(call: &ToolCall) -> Cow<'_, str> {
    const LONGEST: usize = 64;
    let name = call.name();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    if starts_well && name.len() <= LONGEST && name.chars().all(is_allowed) {
        return name.into();
    }
    // The mark keeps `shop.refund` from passing for a real `shop_refund`.
    let allowed = name.chars().map(|c| if is_allowed(c) { c } else { '_' });
    "invalid_".chars().chain(allowed).take(LONGEST).collect()
}

fn digest(id: &str) -> String {
    const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    // FNV-1a, since the standard hasher may change between releases.
    let hash = id.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    });
    (0..9).map(|place| char::from(DIGITS[(hash / 62_u64.pow(place) % 62) as usize])).collect()
}
