//! What the database says about one of the application's tables.

use haversack_grammar::TableName;
use haversack_wire::Result;

use super::column::Column;
use crate::database::{Database, Dialect, params, quote_identifier};

const SQLITE_COLUMNS: &str =
    "SELECT name, type, pk FROM pragma_table_xinfo($1, $2) WHERE hidden <> 1";

/// The recursion looks through domains to their base types.
const POSTGRES_COLUMNS: &str = "
    WITH RECURSIVE attribute (number, name, type) AS (
        SELECT attnum, attname, atttypid FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, name, typbasetype FROM attribute JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT name, format_type(type, -1), COALESCE((
        SELECT array_position(conkey, number) FROM pg_constraint WHERE conrelid = to_regclass($1) AND contype = 'p'
    ), 0)
    FROM attribute JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY number";

pub(super) struct Table {
    pub(super) name: TableName,
    /// The quoted name, then `AS t`.
    pub(super) sql: String,
    pub(super) columns: Vec<Column>,
    pub(super) primary_key: Vec<Column>,
}

impl Table {
    pub(super) async fn find(database: &Database, name: &TableName) -> Result<Option<Self>> {
        let parts: Vec<_> =
            name.schema.iter().chain([&name.name]).map(|part| quote_identifier(part)).collect();
        let (quoted, dialect, pool) = (parts.join("."), database.dialect(), database.pool());
        let rows = match dialect {
            Dialect::Sqlite => {
                pool.fetch_all(SQLITE_COLUMNS, params![&name.name, name.schema.as_ref()]).await?
            }
            Dialect::Postgres => pool.fetch_all(POSTGRES_COLUMNS, params![&quoted]).await?,
        };
        let (mut columns, mut key) = (Vec::new(), Vec::new());
        for mut row in rows {
            let column = Column::new(dialect, row.take(0)?, row.take(1)?);
            if let place @ 1.. = row.take::<i64>(2)? {
                key.push((place, column.clone()));
            }
            columns.push(column);
        }
        key.sort_by_key(|(place, _)| *place);
        let primary_key = key.into_iter().map(|(_, column)| column).collect();
        Ok((!columns.is_empty()).then(|| Self {
            name: name.clone(),
            sql: format!("{quoted} AS t"),
            columns,
            primary_key,
        }))
    }

    /// Every column of this name, in any case. Postgres allows more than one.
    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name).or_else(|| self.named(name).next())
    }

    pub(super) fn lacks(&self, column: &str) -> String {
        let names: Vec<_> = self.columns.iter().map(|column| column.name.as_str()).collect();
        format!("table `{}` has no column `{column}` (it has {})", self.name, names.join(", "))
    }
}
