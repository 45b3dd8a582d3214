//! Records that only the bindings that made them can open.

use haversack_wire::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::trusted::Trusted;

const FORMAT_VERSION: u32 = 1;

/// All that every format has in common.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    version: u32,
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
        serde_json::to_string(&Envelope {
            version: FORMAT_VERSION,
            keys: self.keys.clone(),
            record,
        })
        .map_err(unreadable)
    }

    /// `None` if the record was sealed with other values.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        trusted: &Trusted,
        seal: &str,
        body: &str,
    ) -> Result<Option<T>> {
        // Another format may seal in another way, and must not pass for another's record.
        let Versioned { version } = serde_json::from_str(body).map_err(unreadable)?;
        if version != FORMAT_VERSION {
            let message = format!(
                "a stored record is in format {version}, and this haversack-sql reads format \
                 {FORMAT_VERSION}; upgrade haversack-sql"
            );
            return Err(Error::new(ErrorKind::Store, message));
        }
        let envelope: Envelope<serde_json::Value> =
            serde_json::from_str(body).map_err(unreadable)?;
        if !trusted.seal(&self.context, &envelope.keys).is_ok_and(|ours| ours == seal) {
            return Ok(None);
        }
        serde_json::from_value(envelope.record).map(Some).map_err(unreadable)
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Store,
        format!("a stored record is unreadable ({cause}); did another program change it?"),
    )
}

/// Postgres refuses a NUL, and no stored id has one or a space.
pub(super) fn storable_id(id: &str) -> String {
    id.replace('\0', " ")
}
