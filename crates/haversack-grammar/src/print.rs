//! Prints a definition as a statement.
//!
//! Stored digests are taken over this text, so changing it is a breaking change.

use std::fmt::{self, Display, Formatter};

use crate::definition::{Condition, Definition, Search, TableName};
use crate::lexer::{continues_word, is_keyword, starts_word};

impl Definition {
    /// A text that two definitions share exactly when they differ in nothing but comments, layout,
    /// quoting, the case of keywords, `VERSION`, and the order of `BIND` and `FILTER` clauses.
    pub fn meaning(&self) -> String {
        let mut normal = Self { version: None, ..self.clone() };
        normal.binds.sort();
        normal.searches.iter_mut().for_each(|search| search.filters.sort());
        normal.to_string()
    }
}

impl Display for Definition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name: Vec<_> = self.name.split('.').map(exact).collect();
        write!(f, "CREATE AGENT CONTEXT {}", name.join("."))?;
        if let Some(version) = self.version {
            write!(f, " VERSION {version}")?;
        }
        if let Some(root) = &self.root {
            let alias = folded(&root.alias);
            write!(
                f,
                "\nROOT {} AS {alias}\nLOOKUP {}",
                root.table,
                comparison(&alias, &root.lookup)
            )?;
        }
        for bind in &self.binds {
            write!(f, "\nBIND {} FROM SESSION {}", folded(&bind.column), exact(&bind.key))?;
        }
        for search in &self.searches {
            write_search(f, search)?;
        }

        let root = self.root.iter().map(|root| (folded(&root.alias), &root.slots));
        let mut lead = "\nOUTPUT SLOTS";
        for (owner, slots) in
            root.chain(self.searches.iter().map(|search| (exact(&search.name), &search.slots)))
        {
            for slot in slots {
                write!(f, "{lead}\n  {} AS {owner}.{}", exact(&slot.name), folded(&slot.column))?;
                lead = ",";
            }
        }
        write!(f, "\nEVIDENCE {};", if self.evidence { "ON" } else { "OFF" })
    }
}

impl Display for TableName {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(schema) = &self.schema {
            write!(f, "{}.", folded(schema))?;
        }
        f.write_str(&folded(&self.name))
    }
}

fn write_search(f: &mut Formatter<'_>, search: &Search) -> fmt::Result {
    let table = search.table.to_string();
    write!(
        f,
        "\nSEARCH {table} AS {} USING HYBRID({table}.{})",
        exact(&search.name),
        folded(&search.column)
    )?;
    write!(f, "\n  QUERY ARG {}", exact(&search.argument))?;
    for filter in &search.filters {
        write!(f, "\n  FILTER {}", comparison(&table, filter))?;
    }
    write!(f, "\n  TOP {}{}", search.top, if search.shared { " SHARED" } else { "" })
}

fn comparison(owner: &str, condition: &Condition) -> String {
    format!("{owner}.{} = SESSION {}", folded(&condition.column), exact(&condition.key))
}

/// A name that is kept as written.
fn exact(name: &str) -> String {
    let is_plain =
        name.starts_with(starts_word) && name.chars().all(continues_word) && !is_keyword(name);
    if is_plain { name.to_owned() } else { quoted(name) }
}

/// A name that would lose its capitals without quotes.
fn folded(name: &str) -> String {
    if name.contains(|c: char| c.is_ascii_uppercase()) { quoted(name) } else { exact(name) }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
