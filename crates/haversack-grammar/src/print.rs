//! Prints a definition as a statement.

use std::fmt::{self, Display, Formatter};

use crate::definition::{Condition, Definition, Search, TableName};
use crate::lexer::{continues_word, is_keyword, starts_word};

impl Definition {
    /// A text that two definitions share exactly when they differ in nothing but comments, layout,
    /// quoting, the case of keywords, `VERSION`, and the order of `BIND` and `FILTER` clauses.
    ///
    /// Stored digests are taken over it, so it is the same in every release.
    pub fn meaning(&self) -> String {
        let mut normal = Self { version: None, ..self.clone() };
        normal.binds.sort();
        normal.searches.iter_mut().for_each(|search| search.filters.sort());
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

#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    WhereNeeded,
    /// What needs quotes changes with each new keyword, and with Unicode's list of letters.
    Always,
}

impl Quoting {
    /// A clause that is added later must print nothing where it is not used, or digests change.
    fn statement(self, f: &mut Formatter<'_>, definition: &Definition) -> fmt::Result {
        let Definition { name, version, root, binds, searches, evidence } = definition;
        let name: Vec<_> = name.split('.').map(|part| self.exact(part)).collect();
        write!(f, "CREATE AGENT CONTEXT {}", name.join("."))?;
        if let Some(version) = version {
            write!(f, " VERSION {version}")?;
        }
        if let Some(root) = root {
            let (table, alias) = (self.table(&root.table), self.folded(&root.alias));
            let lookup = self.comparison(&alias, &root.lookup);
            write!(f, "\nROOT {table} AS {alias}\nLOOKUP {lookup}")?;
        }
        for Condition { column, key } in binds {
            write!(f, "\nBIND {} FROM SESSION {}", self.folded(column), self.exact(key))?;
        }
        for search in searches {
            self.search(f, search)?;
        }

        let of_root = root.iter().map(|root| (self.folded(&root.alias), &root.slots));
        let of_searches = searches.iter().map(|search| (self.exact(&search.name), &search.slots));
        let mut lead = "\nOUTPUT SLOTS";
        for (owner, slots) in of_root.chain(of_searches) {
            for slot in slots {
                let (name, column) = (self.exact(&slot.name), self.folded(&slot.column));
                write!(f, "{lead}\n  {name} AS {owner}.{column}")?;
                lead = ",";
            }
        }
        write!(f, "\nEVIDENCE {};", if *evidence { "ON" } else { "OFF" })
    }

    fn search(self, f: &mut Formatter<'_>, search: &Search) -> fmt::Result {
        let table = self.table(&search.table);
        let (name, column) = (self.exact(&search.name), self.folded(&search.column));
        write!(f, "\nSEARCH {table} AS {name} USING HYBRID({table}.{column})")?;
        write!(f, "\n  QUERY ARG {}", self.exact(&search.argument))?;
        for filter in &search.filters {
            write!(f, "\n  FILTER {}", self.comparison(&table, filter))?;
        }
        write!(f, "\n  TOP {}{}", search.top, if search.shared { " SHARED" } else { "" })
    }

    fn comparison(self, owner: &str, Condition { column, key }: &Condition) -> String {
        format!("{owner}.{} = SESSION {}", self.folded(column), self.exact(key))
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
