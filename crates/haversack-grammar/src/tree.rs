//! The clauses of a checked statement. An alias is spelled everywhere as where it is declared.

/// A table that a clause reads, with what is joined to it, asked of it and shown of it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The clause's own table.
    pub table: TableName,
    /// What the statement calls it. The results of `ROWS` and `SEARCH` go by this name.
    pub alias: String,
    /// The `JOIN` clauses.
    pub joins: Vec<Join>,
    /// The `FILTER` clauses, which must all hold.
    pub filters: Vec<Filter>,
    /// The output slots that read from any of these tables.
    pub slots: Vec<Slot>,
}

impl Source {
    /// Each alias with its table, the clause's own first.
    pub fn tables(&self) -> impl Iterator<Item = (&str, &TableName)> {
        let joined = self.joins.iter().map(|join| (join.alias.as_str(), &join.table));
        [(self.alias.as_str(), &self.table)].into_iter().chain(joined)
    }

    /// The columns that a `FILTER` compares with a `SESSION` value, each with its key.
    pub fn session_filters(&self) -> impl Iterator<Item = (&ColumnName, &str)> {
        self.filters.iter().filter_map(|filter| match &filter.test {
            Test::Session(key) => Some((&filter.column, key.as_str())),
            _ => None,
        })
    }

    /// Whether `alias` is joined with `LEFT JOIN`, so that it constrains no other table.
    pub fn is_optional(&self, alias: &str) -> bool {
        self.joins.iter().any(|join| join.is_optional && join.alias == alias)
    }
}

/// The `ROOT` and `LOOKUP` clauses: the one row that a context is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Root {
    /// Where the row is.
    pub source: Source,
    /// How the row is found.
    pub lookup: Vec<Condition>,
}

/// A `ROWS` clause: rows that belong to the `ROOT` row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rows {
    /// Where the rows are.
    pub source: Source,
    /// What ties them to the `ROOT` row.
    pub on: Vec<Link>,
    /// The terms of `ORDER BY`.
    pub order: Vec<Order>,
    /// The most rows to return.
    pub top: u32,
}

/// One `SEARCH` step.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Search {
    /// What is searched.
    pub source: Source,
    /// The column that holds the text.
    pub column: String,
    /// The argument that holds the search text.
    pub argument: String,
    /// The most chunks to return.
    pub top: u32,
    /// Whether the table may be searched with no `SESSION` value on it.
    pub shared: bool,
}

/// A `JOIN` clause, which adds at most one row to each row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Join {
    /// The joined table.
    pub table: TableName,
    /// What the statement calls it.
    pub alias: String,
    /// Whether it is a `LEFT JOIN`.
    pub is_optional: bool,
    /// What ties it to the tables before it.
    pub on: Vec<Link>,
}

/// One equality of an `ON`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Link {
    /// A column of the table that the clause brings in.
    pub own: ColumnName,
    /// A column of an earlier table.
    pub other: ColumnName,
}

/// One term of an `ORDER BY`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Order {
    /// The column.
    pub column: ColumnName,
    /// Whether it says `DESC`.
    pub is_descending: bool,
}

/// A `FILTER` clause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Filter {
    /// The column.
    pub column: ColumnName,
    /// What must hold for it.
    pub test: Test,
}

/// What a `FILTER` asks of its column. Digests depend on the order of the variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Test {
    /// `= SESSION key`
    Session(String),
    /// One of SQL's six signs, and a literal.
    Compare(&'static str, Literal),
    /// `IN (…)`
    In(Vec<Literal>),
    /// `IS NULL`
    Null,
    /// `IS NOT NULL`
    NotNull,
}

/// A value that stands in the statement.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Literal {
    /// What stood between single quotes.
    Text(String),
    /// Digits, with a sign and a fraction if it has them.
    Number(String),
    /// `TRUE` or `FALSE`.
    Boolean(bool),
}

/// A `MAP` or a `WAIVE`: what a `BIND` means for a table that has no column of its name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Mapping {
    /// The `BIND`.
    pub bind: Condition,
    /// The table.
    pub alias: String,
    /// How the one reaches the other.
    pub route: Route,
}

/// How a `BIND` reaches a table. Digests depend on the order of the variants.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Route {
    /// By this column.
    Column(String),
    /// By the row of this alias, to which an `ON` ties it.
    Through(String),
    /// It need not.
    Waived,
}

/// A column that must equal a `SESSION` value: a `LOOKUP` or a `BIND`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Condition {
    /// The column. For a `BIND`, this is its name.
    pub column: String,
    /// The `SESSION` key.
    pub key: String,
}

/// A column that is exposed under a name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// The name that callers see.
    pub name: String,
    /// The column that is read.
    pub column: ColumnName,
}

/// A column of one of the statement's tables.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ColumnName {
    /// The table's alias.
    pub alias: String,
    /// The column's own name.
    pub name: String,
}

/// A table or a view, with its schema if one was given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableName {
    /// The schema, as in `billing.invoices`.
    pub schema: Option<String>,
    /// The table's own name.
    pub name: String,
}

impl TableName {
    /// Whether both names could be those of one table.
    pub(crate) fn may_be(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name)
    }
}
