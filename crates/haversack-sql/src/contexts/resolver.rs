//! Looks a statement's names up in the database, and gathers all that does not fit.

use haversack_grammar::{self as grammar, ColumnName, Definition, Link, Literal, Route, Test};
use haversack_wire::{Error, ErrorKind, Result};

use super::column::Column;
use super::coverage::Coverage;
use super::source::{Part, Source, literal_value};
use super::table::{Table, names};
use crate::database::{Database, Dialect, is_bad_value};

pub(super) struct Resolver<'a> {
    pub(super) database: &'a Database,
    pub(super) definition: &'a Definition,
    problems: Vec<String>,
}

impl<'a> Resolver<'a> {
    pub(super) fn new(database: &'a Database, definition: &'a Definition) -> Self {
        Self { database, definition, problems: Vec::new() }
    }

    /// Fails with every problem that was found.
    pub(super) fn finish(self) -> Result<()> {
        if self.problems.is_empty() {
            return Ok(());
        }
        let message = format!(
            "context `{}` does not fit the database:\n- {}",
            self.definition.name(),
            self.problems.join("\n- ")
        );
        Err(Error::new(ErrorKind::Config, message))
    }

    /// The value, or else the problem is noted.
    pub(super) fn note<T>(&mut self, found: Result<T, String>) -> Option<T> {
        match found {
            Ok(value) => return Some(value),
            Err(problem) if self.problems.contains(&problem) => {}
            Err(problem) => self.problems.push(problem),
        }
        None
    }

    pub(super) fn column(&mut self, parts: &[Part], name: &ColumnName) -> Option<Column> {
        let part = parts.iter().find(|part| part.alias == name.alias)?;
        self.note(part.table.readable(&name.name))
    }

    /// The tables of `clause`, which `on` ties to `earlier` ones if there are any.
    pub(super) async fn source(
        &mut self,
        clause: &grammar::Source,
        earlier: &[Part],
        on: &[Link],
    ) -> Result<Option<Source>> {
        let mut parts = earlier.to_vec();
        for (alias, name) in clause.tables() {
            let table = Table::find(self.database, name, parts.len()).await?;
            let Some(table) = self.note(table.ok_or(format!("there is no table `{name}`"))) else {
                continue;
            };
            parts.push(Part {
                conditions: self.conditions(clause, alias, &table),
                alias: alias.to_owned(),
                table,
                is_optional: clause.is_optional(alias),
                on: Vec::new(),
            });
        }
        let slots = clause.slots.iter();
        let slots =
            slots.filter_map(|slot| Some((slot.name.clone(), self.column(&parts, &slot.column)?)));
        let slots = slots.collect();
        if parts.len() < earlier.len() + clause.tables().count() {
            return Ok(None);
        }

        let own = earlier.len();
        let to_root = self.links(&parts, on);
        parts[own].on = to_root.into_iter().map(|[child, parent]| [parent, child]).collect();
        for (join, place) in clause.joins.iter().zip(own + 1..) {
            parts[place].on = self.links(&parts, &join.on);
            self.note(adds_one_row(&parts[place]));
        }
        self.problems.extend(Coverage { definition: self.definition, parts: &parts }.gaps(own));
        for part in &parts[own..] {
            self.check_types(part).await?;
        }
        Ok(Some(Source { parts, slots }))
    }

    fn conditions(
        &mut self,
        clause: &grammar::Source,
        alias: &str,
        table: &Table,
    ) -> Vec<(Column, Test)> {
        let definition = self.definition;
        let session = |key: &String| Test::Session(key.clone());
        let mut asked = Vec::new();
        for bind in definition.binds() {
            asked
                .extend(table.named(&bind.column).map(|column| (&column.name, session(&bind.key))));
        }
        if let Some(root) = definition.root().filter(|root| root.source.alias == alias) {
            asked.extend(root.lookup.iter().map(|lookup| (&lookup.column, session(&lookup.key))));
        }
        for mapping in definition.mappings().iter().filter(|mapping| mapping.alias == alias) {
            if let Route::Column(column) = &mapping.route {
                asked.push((column, session(&mapping.bind.key)));
            }
        }
        let filters = clause.filters.iter().filter(|filter| filter.column.alias == alias);
        asked.extend(filters.map(|filter| (&filter.column.name, filter.test.clone())));

        let found = |(name, test): (&String, _)| Some((self.note(table.readable(name))?, test));
        let mut conditions: Vec<_> = asked.into_iter().filter_map(found).collect();
        // One order, so that statements which differ only in theirs share an index.
        conditions.sort_by(|a, b| (&a.0.name, &a.1).cmp(&(&b.0.name, &b.1)));
        conditions.dedup_by(|a, b| (&a.0.name, &a.1) == (&b.0.name, &b.1));
        conditions
    }

    fn links(&mut self, parts: &[Part], links: &[Link]) -> Vec<[Column; 2]> {
        let sides = |link: &Link| {
            let own = self.column(parts, &link.own);
            let other = self.column(parts, &link.other);
            Some([own?, other?])
        };
        links.iter().filter_map(sides).collect()
    }

    async fn check_types(&mut self, part: &Part) -> Result<()> {
        for (column, test) in &part.conditions {
            let literals = match test {
                Test::Compare(_, literal) => std::slice::from_ref(literal),
                Test::In(literals) => literals,
                _ => &[],
            };
            for literal in literals {
                if let Some(why) = self.misfit(column, literal).await? {
                    let name = format!("{}.{}", part.alias, column.name);
                    self.problems.push(format!("{literal} does not fit `{name}`: {why}"));
                }
            }
        }
        for [left, right] in &part.on {
            if self.database.dialect() == Dialect::Postgres && left.sql_type != right.sql_type {
                let sql = format!("SELECT NULL::{} = NULL::{}", left.sql_type, right.sql_type);
                self.database.pool().execute(&sql, &[]).await.map_err(|error| {
                    let message = format!("cannot check the ON of `{}`: {error}", part.alias);
                    Error::new(error.kind(), message).with_source(error)
                })?;
            }
        }
        Ok(())
    }

    async fn misfit(&self, column: &Column, literal: &Literal) -> Result<Option<String>> {
        let value = match literal_value(column, literal) {
            Ok(value) => value,
            Err(why) => return Ok(Some(why.message().to_owned())),
        };
        let sql = format!("SELECT {} IS NULL", column.parameter(1));
        match self.database.pool().execute(&sql, &[value]).await {
            Err(why) if is_bad_value(&why) => Ok(Some(why.message().to_owned())),
            other => other.map(|_| None),
        }
    }
}

fn adds_one_row(Part { alias, table, on, .. }: &Part) -> Result<(), String> {
    let own: Vec<_> = on.iter().map(|[own, _]| own).collect();
    if table.is_unique_by(&own) {
        return Ok(());
    }
    let advice = match table.unique_keys.first() {
        Some(key) => {
            format!("its ON must cover a key of `{}`, such as ({})", table.name, names(key))
        }
        None => format!("`{}` needs a primary key or a unique index", table.name),
    };
    Err(format!("JOIN `{alias}` could match several rows; {advice}. For several, write ROWS"))
}
