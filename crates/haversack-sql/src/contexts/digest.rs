//! The hashes that are stored, and so must never change.

use serde_json::Value as Json;
use sha2::{Digest as _, Sha256};

/// SHA-256 of a list of parts, each preceded by its length.
pub(super) struct Digest([u8; 32]);

impl Digest {
    pub(super) fn of(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    pub(super) fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// 63 bits of it, for index entries, which are checked against the live row anyway.
    pub(super) fn number(&self) -> i64 {
        self.0[..8].iter().fold(0, |number, &byte| number << 8 | i64::from(byte)) & i64::MAX
    }
}

/// JSON text for whatever is hashed or compared after it is stored.
pub(super) fn stable_json(value: &Json) -> String {
    match value {
        Json::Number(number) if number.is_f64() => {
            stable_float(number.as_f64().unwrap_or_default())
        }
        Json::Array(items) => {
            format!("[{}]", items.iter().map(stable_json).collect::<Vec<_>>().join(","))
        }
        Json::Object(fields) => {
            let field = |(name, value): (&String, _)| {
                format!("{}:{}", Json::from(&**name), stable_json(value))
            };
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(","))
        }
        _ => value.to_string(),
    }
}

/// Libraries differ on the shortest spelling of a float. Rounded to 17 digits it has just one, and
/// reads back exactly.
pub(super) fn stable_float(number: f64) -> String {
    format!("{number:.16e}")
}
