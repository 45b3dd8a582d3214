//! Which columns hold a value that a model must not see.

use std::collections::HashMap;

use crate::definition::Definition;
use crate::tree::{Route, Source};

/// The columns of a statement's tables that may hold a hidden `SESSION` value.
///
/// A column counts if it is compared with a hidden value, directly or by an `ON`, or has the name
/// of a column that is filtered by one, or of a hidden key. Only `id` is taken to mean something
/// else in each table.
pub(crate) struct Hidden<'a> {
    /// The table's name for each alias.
    tables: HashMap<&'a str, &'a str>,
    /// The key for a table, or for any, and a column. Both are in lower case.
    keys: HashMap<(Option<String>, String), &'a str>,
}

impl<'a> Hidden<'a> {
    pub(crate) fn of(definition: &'a Definition) -> Self {
        let tables = definition.tables().map(|(alias, table)| (alias, &*table.name)).collect();
        let mut hidden = Self { tables, keys: HashMap::new() };
        let is_id = |name: &str| name.eq_ignore_ascii_case("id");

        for bind in &definition.binds {
            hidden.add(None, &bind.column, &bind.key);
        }
        let filtered = definition.sources().flat_map(Source::session_filters);
        let filtered = filtered.map(|(column, key)| (&column.alias, &column.name, key));
        let mapped = definition.mappings.iter().filter_map(|mapping| match &mapping.route {
            Route::Column(column) => Some((&mapping.alias, column, mapping.bind.key.as_str())),
            _ => None,
        });
        for (alias, column, key) in filtered.chain(mapped) {
            hidden.add(is_id(column).then_some(alias), column, key);
        }
        let keys = definition.hidden_keys();
        if let Some(root) = &definition.root {
            for lookup in root.lookup.iter().filter(|lookup| keys.contains(&&*lookup.key)) {
                hidden.add(Some(&root.source.alias), &lookup.column, &lookup.key);
            }
        }
        for key in keys.into_iter().filter(|key| !is_id(key)) {
            hidden.add(None, key, key);
        }
        hidden.follow_links(definition);
        hidden
    }

    pub(crate) fn key_in(&self, alias: &str, column: &str) -> Option<&'a str> {
        let key = |alias| self.keys.get(&self.place(alias, column)).copied();
        key(None).or_else(|| key(Some(alias)))
    }

    fn follow_links(&mut self, definition: &Definition) {
        let mut known = 0;
        while known < self.keys.len() {
            known = self.keys.len();
            for link in definition.links() {
                for (from, to) in [(&link.own, &link.other), (&link.other, &link.own)] {
                    if let Some(key) = self.key_in(&from.alias, &from.name) {
                        self.add(Some(&to.alias), &to.name, key);
                    }
                }
            }
        }
    }

    fn add(&mut self, alias: Option<&str>, column: &str, key: &'a str) {
        self.keys.entry(self.place(alias, column)).or_insert(key);
    }

    fn place(&self, alias: Option<&str>, column: &str) -> (Option<String>, String) {
        let table = alias.and_then(|alias| self.tables.get(alias));
        (table.map(|table| table.to_ascii_lowercase()), column.to_ascii_lowercase())
    }
}

impl Definition {
    /// The hidden `SESSION` key whose value this column may hold, if there is one.
    pub fn hidden_key_in(&self, alias: &str, column: &str) -> Option<&str> {
        Hidden::of(self).key_in(alias, column)
    }
}
