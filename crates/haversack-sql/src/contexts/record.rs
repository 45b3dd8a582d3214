//! Records that only the `SESSION` values that made them can open.
//!
//! A record's row has its `seal`, a digest of those values, and the values themselves in `session`,
//! for policies, queues and erasure. The first release left `session` NULL, and often did not seal
//! the LOOKUP key.

use std::collections::BTreeMap;

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::trusted::Trusted;
use super::values::{bytes_text, spelled_bytes, uuid_text};
use crate::database::{Row, Value};

const FORMAT_VERSION: u32 = 1;

/// The columns that [`Guard::open`] takes from the start of a row.
pub(super) const SEALED: &str = "seal, CAST(session AS TEXT), body";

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
    /// The keys whose values were numbers or booleans. `session` holds all as text.
    #[serde(default)]
    unquoted: Vec<String>,
    record: T,
}

/// Who asks for a record.
#[derive(Clone)]
pub(super) enum Access {
    /// Needs every value that the record was made with.
    Maker(Trusted),
    /// Opens every record that was made with these values among its own.
    Reviewer(Trusted),
}

impl Access {
    pub(super) fn trusted(&self) -> &Trusted {
        let (Self::Maker(trusted) | Self::Reviewer(trusted)) = self;
        trusted
    }
}

/// A record as it is stored.
pub(super) struct Sealed {
    pub(super) seal: String,
    pub(super) session: String,
    pub(super) body: String,
}

/// Which `SESSION` values guard a context's records.
pub(super) struct Guard {
    context: String,
    keys: Vec<String>,
    hidden_keys: Vec<String>,
}

impl Guard {
    pub(super) fn new(definition: &Definition) -> Self {
        let sorted = |mut keys: Vec<&str>| {
            keys.sort_unstable();
            keys.into_iter().map(str::to_owned).collect()
        };
        Self {
            context: definition.name().to_owned(),
            keys: sorted(definition.session_keys()),
            hidden_keys: sorted(definition.hidden_keys()),
        }
    }

    pub(super) fn seal(&self, trusted: &Trusted) -> Result<String> {
        trusted.seal(&self.context, &self.keys)
    }

    /// The seal that the first release gave where a BIND constrained the ROOT.
    pub(super) fn seal_without_lookup(&self, trusted: &Trusted) -> Result<String> {
        trusted.seal(&self.context, &self.hidden_keys)
    }

    pub(super) fn close(&self, trusted: &Trusted, record: &impl Serialize) -> Result<Sealed> {
        let text = |key: &String| Ok((key.clone(), trusted.stable_text(key)?.into()));
        let session = Json::Object(self.keys.iter().map(text).collect::<Result<_>>()?);
        let is_unquoted = |key: &&String| trusted.get(key).is_ok_and(|value| !value.is_string());
        let envelope = Envelope {
            version: FORMAT_VERSION,
            keys: self.keys.clone(),
            unquoted: self.keys.iter().filter(is_unquoted).cloned().collect(),
            record,
        };
        Ok(Sealed {
            seal: self.seal(trusted)?,
            session: session.to_string(),
            body: serde_json::to_string(&envelope).map_err(unreadable)?,
        })
    }

    /// The record and the values that opened it, or `None` if `access` does not cover it.
    pub(super) fn open<T: DeserializeOwned>(
        &self,
        access: &Access,
        row: &mut Row,
    ) -> Result<Option<(T, Trusted)>> {
        let seal: String = row.take(0)?;
        let session: Option<String> = row.take(1)?;
        let body: String = row.take(2)?;
        // Another format may seal in another way, and must not pass for another's record.
        let Versioned { version } = serde_json::from_str(&body).map_err(unreadable)?;
        if version != FORMAT_VERSION {
            let message = format!(
                "a stored record is in format {version}, and this haversack-sql reads format \
                 {FORMAT_VERSION}; upgrade haversack-sql"
            );
            return Err(Error::new(ErrorKind::Store, message));
        }
        let envelope: Envelope<Json> = serde_json::from_str(&body).map_err(unreadable)?;
        let trusted = match (access, session) {
            (Access::Reviewer(among), Some(session)) => {
                let session = serde_json::from_str(&session).map_err(unreadable)?;
                if !includes(&session, among)? {
                    return Ok(None);
                }
                restore(session, &envelope.unquoted)?
            }
            _ => access.trusted().clone(),
        };
        if !trusted.seal(&self.context, &envelope.keys).is_ok_and(|ours| ours == seal) {
            return Ok(None);
        }
        Ok(Some((serde_json::from_value(envelope.record).map_err(unreadable)?, trusted)))
    }
}

/// The SQL for "`session` has each of these values", whose parameters it adds to `values`.
pub(super) fn session_includes(among: &Trusted, values: &mut Vec<Value>) -> Result<String> {
    let mut conditions = vec!["session IS NOT NULL".to_owned()];
    for key in among.keys() {
        values.push(key.into());
        let at = values.len();
        let text = among.stable_text(key)?;
        if let Some(spellings) = uuid_spellings(&text) {
            values.extend(spellings.map(Value::from));
            conditions.push(format!("lower(session ->> ${at}) IN (${}, ${})", at + 1, at + 2));
        } else {
            values.push(text.into());
            conditions.push(format!("session ->> ${at} = ${}", at + 1));
        }
    }
    Ok(conditions.join(" AND "))
}

fn includes(session: &BTreeMap<String, String>, among: &Trusted) -> Result<bool> {
    for key in among.keys() {
        let ours = among.stable_text(key)?;
        let is_same = |theirs: &String| match uuid_spellings(&ours) {
            Some(spellings) => spellings.contains(&theirs.to_ascii_lowercase()),
            None => *theirs == ours,
        };
        if !session.get(key).is_some_and(is_same) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A UUID is the same in capitals and as bytes, and an index has it as its column does.
fn uuid_spellings(text: &str) -> Option<[String; 2]> {
    let bytes = spelled_bytes(text)?;
    Some([uuid_text(&bytes)?, bytes_text(&bytes)])
}

fn restore(session: BTreeMap<String, String>, unquoted: &[String]) -> Result<Trusted> {
    let typed = |(key, text): (String, String)| match unquoted.contains(&key) {
        true => Ok((key, serde_json::from_str(&text).map_err(unreadable)?)),
        false => Ok((key, Json::from(text))),
    };
    session.into_iter().map(typed).collect()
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
