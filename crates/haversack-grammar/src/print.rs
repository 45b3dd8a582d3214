//! Prints a definition as a statement.

use std::fmt::{self, Display, Formatter};

use crate::definition::Definition;
use crate::lexer::{continues_word, is_keyword, starts_word};
use crate::tree::{
    ColumnName, Condition, Link, Literal, Mapping, Root, Route, Rows, Search, Source, TableName,
    Test,
};

impl Definition {
    /// A text that two definitions share exactly when they differ in nothing but comments, layout,
    /// quoting, the case of keywords, `VERSION`, and the order of `BIND`, `FILTER`, `MAP` and
    /// `WAIVE` clauses.
    ///
    /// Stored digests are taken over it, so it is the same in every release.
    pub fn meaning(&self) -> String {
        let mut normal = Self { version: None, ..self.clone() };
        normal.binds.sort();
        normal.mappings.sort();
        normal.sources_mut().for_each(|source| source.filters.sort());
        fmt::from_fn(|f| Quoting::Always.statement(f, &normal)).to_string()
    }
}

impl Display for Definition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Quoting::WhereNeeded.statement(f, self)
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&Quoting::WhereNeeded.table(self))
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "'{}'", text.replace('\'', "''")),
            Self::Number(digits) => f.write_str(digits),
            Self::Boolean(value) => f.write_str(if *value { "TRUE" } else { "FALSE" }),
        }
    }
}

impl Condition {
    /// The clause that would send this `BIND` to the table `alias` by `route`.
    pub fn mapping_clause(&self, alias: &str, route: Route) -> String {
        Quoting::WhereNeeded.mapping(&Mapping { bind: self.clone(), alias: alias.into(), route })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    WhereNeeded,
    /// What needs quotes changes with each new keyword, and with Unicode's list of letters.
    Always,
}

impl Quoting {
    /// A clause that is added later must print nothing where it is not used, or digests change.
    fn statement(self, f: &mut Formatter<'_>, definition: &Definition) -> fmt::Result {
        let Definition { name, version, root, binds, rows, searches, mappings, evidence } =
            definition;
        let name: Vec<_> = name.split('.').map(|part| self.exact(part)).collect();
        write!(f, "CREATE AGENT CONTEXT {}", name.join("."))?;
        if let Some(version) = version {
            write!(f, " VERSION {version}")?;
        }
        if let Some(root) = root {
            self.root(f, root)?;
        }
        for Condition { column, key } in binds {
            write!(f, "\nBIND {} FROM SESSION {}", self.folded(column), self.exact(key))?;
        }
        rows.iter().try_for_each(|rows| self.rows(f, rows))?;
        searches.iter().try_for_each(|search| self.search(f, search))?;
        mappings.iter().try_for_each(|mapping| write!(f, "\n{}", self.mapping(mapping)))?;

        let mut lead = "\nOUTPUT SLOTS";
        for slot in definition.sources().flat_map(|source| &source.slots) {
            write!(f, "{lead}\n  {} AS {}", self.exact(&slot.name), self.column(&slot.column))?;
            lead = ",";
        }
        write!(f, "\nEVIDENCE {};", if *evidence { "ON" } else { "OFF" })
    }

    fn root(self, f: &mut Formatter<'_>, Root { source, lookup }: &Root) -> fmt::Result {
        let alias = self.folded(&source.alias);
        write!(f, "\nROOT {} AS {alias}", self.table(&source.table))?;
        let mut lead = "\nLOOKUP";
        for Condition { column, key } in lookup {
            write!(f, "{lead} {alias}.{} = SESSION {}", self.folded(column), self.exact(key))?;
            lead = " AND";
        }
        self.joins_and_filters(f, source, &alias)
    }

    fn rows(self, f: &mut Formatter<'_>, Rows { source, on, order, top }: &Rows) -> fmt::Result {
        let alias = self.exact(&source.alias);
        write!(f, "\nROWS {} AS {alias} ON {}", self.table(&source.table), self.links(on))?;
        self.joins_and_filters(f, source, &alias)?;
        let mut lead = "\n  ORDER BY";
        for term in order {
            let direction = if term.is_descending { " DESC" } else { "" };
            write!(f, "{lead} {}{direction}", self.column(&term.column))?;
            lead = ",";
        }
        write!(f, "\n  TOP {top}")
    }

    fn search(self, f: &mut Formatter<'_>, search: &Search) -> fmt::Result {
        let source = &search.source;
        let table = self.table(&source.table);
        let name = self.exact(&source.alias);
        // A joined table's alias could be the name of the searched one.
        let owner = if source.joins.is_empty() { &table } else { &name };
        let column = self.folded(&search.column);
        write!(f, "\nSEARCH {table} AS {name} USING HYBRID({owner}.{column})")?;
        write!(f, "\n  QUERY ARG {}", self.exact(&search.argument))?;
        self.joins_and_filters(f, source, owner)?;
        write!(f, "\n  TOP {}{}", search.top, if search.shared { " SHARED" } else { "" })
    }

    /// `owner` is how the source's own table is written.
    fn joins_and_filters(self, f: &mut Formatter<'_>, source: &Source, owner: &str) -> fmt::Result {
        for join in &source.joins {
            let kind = if join.is_optional { "LEFT JOIN" } else { "JOIN" };
            write!(f, "\n  {kind} {} AS {}", self.table(&join.table), self.exact(&join.alias))?;
            write!(f, " ON {}", self.links(&join.on))?;
        }
        for filter in &source.filters {
            let column = match filter.column.alias == source.alias {
                true => format!("{owner}.{}", self.folded(&filter.column.name)),
                false => self.column(&filter.column),
            };
            write!(f, "\n  FILTER {column} {}", self.test(&filter.test))?;
        }
        Ok(())
    }

    fn test(self, test: &Test) -> String {
        match test {
            Test::Session(key) => format!("= SESSION {}", self.exact(key)),
            Test::Compare(sign, literal) => format!("{sign} {literal}"),
            Test::In(literals) => {
                let literals: Vec<_> = literals.iter().map(Literal::to_string).collect();
                format!("IN ({})", literals.join(", "))
            }
            Test::Null => "IS NULL".into(),
            Test::NotNull => "IS NOT NULL".into(),
        }
    }

    fn mapping(self, Mapping { bind, alias, route }: &Mapping) -> String {
        let bind = self.folded(&bind.column);
        let alias = self.exact(alias);
        match route {
            Route::Column(column) => format!("MAP {bind} TO {alias}.{}", self.folded(column)),
            Route::Through(parent) => {
                format!("MAP {bind} FOR {alias} THROUGH {}", self.exact(parent))
            }
            Route::Waived => format!("WAIVE {bind} FOR {alias}"),
        }
    }

    fn links(self, links: &[Link]) -> String {
        let link =
            |link: &Link| format!("{} = {}", self.column(&link.own), self.column(&link.other));
        links.iter().map(link).collect::<Vec<_>>().join(" AND ")
    }

    fn column(self, ColumnName { alias, name }: &ColumnName) -> String {
        format!("{}.{}", self.exact(alias), self.folded(name))
    }

    fn table(self, TableName { schema, name }: &TableName) -> String {
        let parts: Vec<_> = schema.iter().chain([name]).map(|part| self.folded(part)).collect();
        parts.join(".")
    }

    /// A name that is kept as written.
    fn exact(self, name: &str) -> String {
        let is_plain =
            name.starts_with(starts_word) && name.chars().all(continues_word) && !is_keyword(name);
        if is_plain && self == Self::WhereNeeded { name.to_owned() } else { quoted(name) }
    }

    /// A name that would lose its capitals without quotes.
    fn folded(self, name: &str) -> String {
        let has_capitals = name.contains(|c: char| c.is_ascii_uppercase());
        if has_capitals { quoted(name) } else { self.exact(name) }
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
