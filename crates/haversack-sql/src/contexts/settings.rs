//! Hands the bindings to Postgres, for row-level security policies to read.

use std::collections::BTreeMap;

use haversack_grammar::{Definition, Source};
use haversack_wire::{Error, ErrorKind, Result};

use super::source::comma_separated;
use super::trusted::Trusted;
use crate::database::{Dialect, Transaction};

pub(super) struct Settings {
    sql: String,
    /// Each setting's name, with its `SESSION` key.
    keys: BTreeMap<String, String>,
}

impl Settings {
    /// A BIND goes by its name, and a FILTER by its key. `named` are the application's own.
    pub(super) fn new(
        dialect: Dialect,
        definition: &Definition,
        named: Vec<(String, String)>,
    ) -> Result<Self> {
        named.iter().try_for_each(|(name, key)| check(definition, name, key))?;
        let filters =
            definition.sources().flat_map(Source::session_filters).map(|(_, key)| (key, key));
        let binds = definition.binds().iter().map(|bind| (&*bind.column, &*bind.key));
        let ours = filters.chain(binds).filter(|(name, _)| is_plain(name));
        let ours = ours.map(|(name, key)| (format!("haversack.{name}"), key.to_owned()));
        let all = ours.chain(named).filter(|_| dialect == Dialect::Postgres);
        let keys: BTreeMap<_, _> =
            all.map(|(name, key)| (name.to_ascii_lowercase(), key)).collect();
        let calls =
            (1..=keys.len()).map(|n| format!("set_config(${}, ${}, true)", 2 * n - 1, 2 * n));
        Ok(Self { sql: format!("SELECT {}", comma_separated(calls)), keys })
    }

    /// Sets them until the transaction ends. One that a reviewer has no value for is empty.
    pub(super) async fn apply(&self, open: &mut Transaction, trusted: &Trusted) -> Result<()> {
        if self.keys.is_empty() {
            return Ok(());
        }
        let mut values = Vec::new();
        for (name, key) in &self.keys {
            values.extend([name.into(), trusted.text(key).unwrap_or_default().into()]);
        }
        open.execute(&self.sql, &values).await.map(drop)
    }
}

fn check(definition: &Definition, name: &str, key: &str) -> Result<()> {
    let known = definition.session_keys();
    // Without a dot it would be one of the server's own, such as `role`.
    let problem = if !name.contains('.') || !name.split('.').all(is_plain) {
        "a name is words with dots between them, as in `app.tenant_id`".to_owned()
    } else if !known.contains(&key) {
        format!("the statement has no SESSION `{key}`; it has `{}`", known.join("`, `"))
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorKind::Config, format!("the setting `{name}` cannot be made: {problem}")))
}

fn is_plain(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_numeric())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
