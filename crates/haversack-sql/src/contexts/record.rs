//! Records that only the bindings that made them can open.

use std::time::{Duration, SystemTime};

use haversack_wire::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::trusted::Trusted;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    format: u32,
    /// Kept with the record, so that a later version of the context can still open it.
    keys: Vec<String>,
    record: T,
}

/// Which `SESSION` values guard a context's records.
pub(super) struct Guard {
    pub(super) context: String,
    pub(super) keys: Vec<String>,
}

impl Guard {
    pub(super) fn seal(&self, trusted: &Trusted) -> Result<String> {
        trusted.seal(&self.context, &self.keys)
    }

    pub(super) fn encode(&self, record: &impl Serialize) -> Result<String> {
        serde_json::to_string(&Envelope { format: FORMAT, keys: self.keys.clone(), record })
            .map_err(unreadable)
    }

    /// `None` if the record was sealed with other values.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        trusted: &Trusted,
        seal: &str,
        body: &str,
    ) -> Result<Option<T>> {
        let envelope: Envelope<serde_json::Value> =
            serde_json::from_str(body).map_err(unreadable)?;
        if !trusted.seal(&self.context, &envelope.keys).is_ok_and(|ours| ours == seal) {
            return Ok(None);
        }
        if envelope.format != FORMAT {
            return Err(unreadable(format_args!("it has format {}", envelope.format)));
        }
        serde_json::from_value(envelope.record).map(Some).map_err(unreadable)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Store,
        format!("a stored record is unreadable ({cause}); did a newer haversack-sql write it?"),
    )
}

/// Postgres refuses a NUL, and no stored id has one or a space.
pub(super) fn storable_id(id: &str) -> String {
    id.replace('\0', " ")
}

pub(super) fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub(super) fn time(millis: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(millis)
}
