//! What the database says about one of the application's tables.

use std::collections::BTreeMap;

use haversack_grammar::TableName;
use haversack_wire::Result;

use super::column::{Column, Kind};
use crate::database::{Database, params, quote_identifier};

const SQLITE_COLUMNS: &str = "
    SELECT name, type, type, TRUE, COALESCE($2, 'main') FROM pragma_table_xinfo($1, $2)
    WHERE hidden <> 1";

/// The recursion looks through domains to their base types.
const POSTGRES_COLUMNS: &str = "
    WITH RECURSIVE attribute (number, name, type, size) AS (
        SELECT attnum, attname, atttypid, atttypmod FROM pg_attribute
        WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT number, name, typbasetype, typtypmod FROM attribute JOIN pg_type ON oid = type
        WHERE typtype = 'd'
    )
    SELECT name, format_type(type, -1), format_type(type, size),
        has_column_privilege(to_regclass($1), number, 'SELECT'),
        (SELECT CAST(CAST(relnamespace AS regnamespace) AS TEXT) FROM pg_class
         WHERE oid = to_regclass($1))
    FROM attribute JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY number";

/// Each row is a key's name, which is empty for the primary key, one of its columns, and its place.
const SQLITE_KEYS: &str = "
    SELECT '', name, pk FROM pragma_table_xinfo($1, $2) WHERE pk > 0
    UNION ALL
    SELECT list.name, part.name, part.seqno
    FROM pragma_index_list($1, $2) AS list, pragma_index_info(list.name, $2) AS part
    WHERE list.\"unique\" AND NOT list.partial
    ORDER BY 3";

const POSTGRES_KEYS: &str = "
    SELECT CASE WHEN indisprimary THEN '' ELSE CAST(indexrelid AS TEXT) END, attname, place
    FROM pg_index CROSS JOIN unnest(indkey) WITH ORDINALITY AS part (number, place)
    LEFT JOIN pg_attribute ON attrelid = indrelid AND attnum = number
    WHERE indrelid = to_regclass($1) AND indisunique AND indisvalid AND indpred IS NULL
        AND place <= indnkeyatts
    ORDER BY 3";

#[derive(Clone)]
pub(super) struct Table {
    pub(super) name: TableName,
    /// The schema in which it was found.
    pub(super) schema: String,
    /// The quoted name, then `AS` and the name that its columns use.
    pub(super) sql: String,
    pub(super) columns: Vec<Column>,
    pub(super) primary_key: Vec<Column>,
    /// The sets of columns that no two rows share, the primary key first.
    pub(super) unique_keys: Vec<Vec<Column>>,
}

impl Table {
    /// The table as number `place` of a query.
    pub(super) async fn find(
        database: &Database,
        name: &TableName,
        place: usize,
    ) -> Result<Option<Self>> {
        let dialect = database.dialect();
        let parts = name.schema.iter().chain([&name.name]).map(|part| quote_identifier(part));
        let quoted = parts.collect::<Vec<_>>().join(".");
        let values = dialect
            .pick(params![&name.name, name.schema.as_ref()].to_vec(), params![&quoted].to_vec());
        let mut table = Self {
            name: name.clone(),
            schema: String::new(),
            sql: format!("{quoted} AS t{place}"),
            columns: Vec::new(),
            primary_key: Vec::new(),
            unique_keys: Vec::new(),
        };
        let pool = database.pool();
        for mut row in
            pool.fetch_all(dialect.pick(SQLITE_COLUMNS, POSTGRES_COLUMNS), &values).await?
        {
            let sql_type: String = row.take(1)?;
            table.columns.push(Column {
                name: row.take(0)?,
                place,
                kind: Kind::of(&sql_type),
                sql_type,
                sized_type: row.take(2)?,
                is_readable: row.take(3)?,
                dialect,
            });
            table.schema = row.take(4)?;
        }
        if table.columns.is_empty() {
            return Ok(None);
        }

        let mut keys = BTreeMap::<String, Vec<Option<Column>>>::new();
        for mut row in pool.fetch_all(dialect.pick(SQLITE_KEYS, POSTGRES_KEYS), &values).await? {
            // An expression has no name, and its index is no key.
            let column = row.take::<Option<String>>(1)?.and_then(|name| table.column(&name));
            keys.entry(row.take(0)?).or_default().push(column.cloned());
        }
        table.primary_key = keys.get("").into_iter().flatten().flatten().cloned().collect();
        table.unique_keys =
            keys.into_values().filter_map(|key| key.into_iter().collect()).collect();
        Ok(Some(table))
    }

    /// Every column of this name, in any case. Postgres allows more than one.
    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(move |column| column.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name).or_else(|| self.named(name).next())
    }

    /// The column, or why it cannot be read.
    pub(super) fn readable(&self, name: &str) -> Result<Column, String> {
        match self.column(name) {
            Some(column) if column.is_readable => Ok(column.clone()),
            Some(_) => {
                Err(format!("this role may not SELECT `{name}` of `{}`; grant it", self.name))
            }
            None => Err(format!(
                "table `{}` has no column `{name}` (it has {})",
                self.name,
                names(&self.columns)
            )),
        }
    }

    /// Whether at most one row has any given values in these columns.
    pub(super) fn is_unique_by(&self, columns: &[&Column]) -> bool {
        let is_given = |part: &Column| columns.iter().any(|column| column.name == part.name);
        self.unique_keys.iter().any(|key| key.iter().all(is_given))
    }
}

pub(super) fn names(columns: &[Column]) -> String {
    columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
}
