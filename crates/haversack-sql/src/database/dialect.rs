//! The words that differ between the two databases.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "sqlite", feature = "postgres")), allow(dead_code))]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    /// Chooses between two spellings.
    pub(crate) fn pick<T>(self, sqlite: T, postgres: T) -> T {
        match self {
            Self::Sqlite => sqlite,
            Self::Postgres => postgres,
        }
    }

    pub(super) fn expand(self, template: &str, prefix: &str) -> String {
        let mut sql = String::with_capacity(template.len() + 64);
        let mut rest = template;
        while let Some((before, after)) = rest.split_once('{') {
            sql.push_str(before);
            let known = after
                .split_once('}')
                .and_then(|(name, after)| Some((self.word(name, prefix)?, after)));
            let (word, after) = known.unwrap_or(("{", after));
            sql.push_str(word);
            rest = after;
        }
        sql + rest
    }

    fn word<'a>(self, name: &str, prefix: &'a str) -> Option<&'a str> {
        Some(match name {
            "prefix" => prefix,
            "bytes" => self.pick("BLOB", "BYTEA"),
            "json" => self.pick("TEXT", "JSONB"),
            "serial" => self.pick(
                "INTEGER PRIMARY KEY AUTOINCREMENT",
                "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
            ),
            "now" => self.pick(
                "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
                "CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)",
            ),
            // SQLite's write transactions already exclude each other.
            "for_update" => self.pick("", "FOR UPDATE"),
            _ => return None,
        })
    }
}

/// Quotes one part of a table's or a column's name.
pub(crate) fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
