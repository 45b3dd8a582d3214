//! The values that the application vouches for.

use std::collections::BTreeMap;
use std::fmt;

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};
use serde::Serialize;
use serde_json::Value as Json;

use super::digest::{Digest, stable_json};

/// `SESSION` values by key: the deps of a context that is loaded from text at run time.
///
/// ```
/// # use haversack_sql::contexts::Trusted;
/// let session = Trusted::new().with("tenant_id", "acme").with("current_ticket_id", 7);
/// assert!(!format!("{session:?}").contains("acme"));
/// ```
#[derive(Clone, Default)]
pub struct Trusted(BTreeMap<String, Json>);

impl Trusted {
    /// No values.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a value. It must serialize as a string, a number or a boolean, or reading will fail.
    ///
    /// For a `BLOB` or `bytea` column it is `\x` and hex digits, or a UUID with its hyphens. Other
    /// text is an error there, so that one tenant's name cannot spell another's bytes.
    #[must_use]
    pub fn with(mut self, key: impl Into<String>, value: impl Serialize) -> Self {
        self.0.insert(key.into(), serde_json::to_value(value).unwrap_or(Json::Null));
        self
    }

    /// In alphabetical order.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(super) fn get(&self, key: &str) -> Result<&Json> {
        let problem = match self.0.get(key) {
            Some(value @ (Json::String(_) | Json::Number(_) | Json::Bool(_))) => return Ok(value),
            Some(Json::Null) => "null",
            Some(_) => "not a string, a number or a boolean",
            None => "missing",
        };
        let message =
            format!("SESSION `{key}` is {problem}; set it in the deps before the context is used");
        Err(Error::new(ErrorKind::Config, message))
    }

    pub(super) fn text(&self, key: &str) -> Result<String> {
        self.get(key).map(plain)
    }

    /// Like [`Self::text`], for a digest.
    pub(super) fn stable_text(&self, key: &str) -> Result<String> {
        self.get(key).map(stable)
    }

    /// Stands for the values of `keys` in a stored record, which only the same values can open.
    pub(super) fn seal(&self, context: &str, keys: &[String]) -> Result<String> {
        let mut parts = vec![context.to_owned()];
        for key in keys {
            parts.extend([key.clone(), self.stable_text(key)?]);
        }
        Ok(Digest::of(parts).hex())
    }

    /// A database quotes the value that it objects to, so its errors are cleaned before anyone
    /// logs them.
    pub(super) fn redact(&self, definition: &Definition, error: Error) -> Error {
        if error.kind() != ErrorKind::Store {
            return error;
        }
        let mut values: Vec<_> =
            definition.hidden_keys().iter().filter_map(|key| self.text(key).ok()).collect();
        values.retain(|value| !value.is_empty());
        values.sort_by_key(|value| std::cmp::Reverse(value.len()));
        let message =
            values.iter().fold(error.message().to_owned(), |text, value| text.replace(value, "…"));
        // The driver's own error goes too: its details may repeat a whole row.
        Error::new(ErrorKind::Store, message).with_retryable(error.is_retryable())
    }
}

/// A string without its quotes, and anything else as JSON.
pub(super) fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Like [`plain`], for what is stored.
pub(super) fn stable(value: &Json) -> String {
    value.as_str().map_or_else(|| stable_json(value), str::to_owned)
}

impl<K: Into<String>, V: Serialize> FromIterator<(K, V)> for Trusted {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(values: I) -> Self {
        values.into_iter().fold(Self::new(), |trusted, (key, value)| trusted.with(key, value))
    }
}

impl fmt::Debug for Trusted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Trusted").field(&self.0.keys()).finish()
    }
}
