//! Hands the bindings to Postgres, for row-level security policies to read.

use std::collections::BTreeMap;

use haversack_grammar::Definition;
use haversack_wire::Result;

use super::trusted::Trusted;
use crate::database::{Dialect, Transaction};

pub(super) struct Settings {
    sql: String,
    /// Each setting's name, with its `SESSION` key.
    keys: BTreeMap<String, String>,
}

impl Settings {
    /// A BIND goes by its name, and a FILTER by its key.
    pub(super) fn new(dialect: Dialect, definition: &Definition) -> Self {
        let filters = definition
            .searches()
            .iter()
            .flat_map(|search| &search.filters)
            .map(|filter| (&filter.key, &filter.key));
        let named = filters.chain(definition.binds().iter().map(|bind| (&bind.column, &bind.key)));
        let named =
            named.filter(|(name, _)| dialect == Dialect::Postgres && can_name_a_setting(name));
        let keys: BTreeMap<_, _> = named
            .map(|(name, key)| (format!("haversack.{}", name.to_ascii_lowercase()), key.clone()))
            .collect();
        let calls: Vec<_> = (1..=keys.len())
            .map(|n| format!("set_config(${}, ${}, true)", 2 * n - 1, 2 * n))
            .collect();
        Self { sql: format!("SELECT {}", calls.join(", ")), keys }
    }

    /// Sets them until the transaction ends.
    pub(super) async fn apply(&self, open: &mut Transaction, trusted: &Trusted) -> Result<()> {
        if self.keys.is_empty() {
            return Ok(());
        }
        let mut values = Vec::new();
        for (name, key) in &self.keys {
            values.extend([name.into(), trusted.text(key)?.into()]);
        }
        open.execute(&self.sql, &values).await.map(drop)
    }
}

fn can_name_a_setting(name: &str) -> bool {
    !name.starts_with(char::is_numeric) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
