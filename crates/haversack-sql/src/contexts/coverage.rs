//! The rule that keeps tenants apart: each BIND reaches each table, or is waived for it.

use haversack_grammar::{Condition, Definition, Route, Test};

use super::source::Part;
use super::table::names;

/// The BIND that names the actor. Few `ROOT` rows belong to one.
pub(super) const ACTOR: &str = "principal";

pub(super) struct Coverage<'a> {
    pub(super) definition: &'a Definition,
    /// The tables of one clause.
    pub(super) parts: &'a [Part],
}

impl Coverage<'_> {
    /// What is wrong with the tables from place `first` on.
    pub(super) fn gaps(&self, first: usize) -> Vec<String> {
        let mut gaps = Vec::new();
        for part in &self.parts[first..] {
            for bind in self.definition.binds() {
                if !self.reaches(bind, part) && !self.is_excused(bind, part) {
                    gaps.push(self.describe(bind, part));
                }
            }
        }
        gaps.extend(self.loose_rows(first));
        gaps
    }

    /// Without a BIND, only their tie to the ROOT row or a FILTER keeps ROWS to its tenant.
    fn loose_rows(&self, first: usize) -> Option<String> {
        let (of_root, own) = self.parts.split_at(first);
        let required = own.iter().filter(|part| !part.is_optional);
        let mut tests = required.flat_map(|part| &part.conditions).map(|(_, test)| test);
        let is_loose = !of_root.is_empty()
            && self.definition.binds().is_empty()
            && !of_root.iter().any(|parent| has_one(&own[0], parent))
            && !tests.any(|test| matches!(test, Test::Session(_)));
        is_loose.then(|| {
            format!(
                "ROWS `{}` could belong to other rows than the ROOT; let its ON cover a key of \
                 `{}`, or add a BIND or a FILTER on a SESSION value",
                own[0].alias, of_root[0].table.name
            )
        })
    }

    fn reaches(&self, bind: &Condition, part: &Part) -> bool {
        let mut chain = vec![part];
        let mut next = 0;
        while let Some(&child) = chain.get(next) {
            if self.constrains(bind, child) {
                return true;
            }
            for parent in self.parents(bind, child).filter(|parent| has_one(child, parent)) {
                if chain.iter().all(|seen| seen.alias != parent.alias) {
                    chain.push(parent);
                }
            }
            next += 1;
        }
        false
    }

    /// Whether the table itself is compared with the BIND's value, by its name or in so many words.
    fn constrains(&self, bind: &Condition, part: &Part) -> bool {
        let definition = self.definition;
        let mut filters = definition.sources().flat_map(|source| source.session_filters());
        let root = definition.root().filter(|root| root.source.alias == part.alias);
        part.table.column(&bind.column).is_some()
            || self.routes(bind, part).any(|route| matches!(route, Route::Column(_)))
            || filters.any(|(column, key)| column.alias == part.alias && key == bind.key)
            || root.is_some_and(|root| root.lookup.iter().any(|lookup| lookup.key == bind.key))
    }

    fn is_excused(&self, bind: &Condition, part: &Part) -> bool {
        let is_root = self.definition.root().is_some_and(|root| root.source.alias == part.alias);
        let is_bound = || self.definition.binds().iter().any(|other| self.reaches(other, part));
        self.routes(bind, part).any(|route| *route == Route::Waived)
            || bind.column == ACTOR && is_root && is_bound()
            || self.says_shared(part) && !self.is_constrained()
    }

    fn says_shared(&self, part: &Part) -> bool {
        let mut searches = self.definition.searches().iter();
        searches.any(|search| search.shared && search.source.alias == part.alias)
    }

    fn is_constrained(&self) -> bool {
        let mut conditions = self.parts.iter().flat_map(|part| &part.conditions);
        conditions.any(|(_, test)| matches!(test, Test::Session(_)))
    }

    fn routes(&self, bind: &Condition, part: &Part) -> impl Iterator<Item = &Route> {
        let mappings = self.definition.mappings().iter();
        let own =
            mappings.filter(move |mapping| mapping.bind == *bind && mapping.alias == part.alias);
        own.map(|mapping| &mapping.route)
    }

    /// The tables that `MAP … THROUGH` names for `child`.
    fn parents(&self, bind: &Condition, child: &Part) -> impl Iterator<Item = &Part> {
        self.routes(bind, child).filter_map(|route| match route {
            Route::Through(alias) => self.parts.iter().find(|part| part.alias == *alias),
            _ => None,
        })
    }

    fn describe(&self, bind: &Condition, part: &Part) -> String {
        let Part { alias, table, .. } = part;
        let why = match self.parents(bind, part).next() {
            Some(parent) if has_one(part, parent) => {
                format!("it goes THROUGH `{}`, which it does not reach", parent.alias)
            }
            Some(parent) => format!(
                "it goes THROUGH `{}`, but the ON covers no key of `{}`, so a row could belong to \
                 several",
                parent.alias, parent.table.name
            ),
            None => {
                format!("the table has no column of that name (it has {})", names(&table.columns))
            }
        };
        let shared = match self.says_shared(part) {
            true => ", and SHARED waives nothing where a SESSION value constrains the step",
            false => "",
        };

        let clause = |route| bind.mapping_clause(alias, route);
        let is_legal = |clause: &String| self.definition.clone().with_mappings(clause).is_ok();
        let parents = self.parts.iter().filter(|parent| has_one(part, parent));
        let through = parents.map(|parent| clause(Route::Through(parent.alias.clone())));
        let mut clauses = vec![clause(Route::Column(likely_column(bind, part).into()))];
        clauses.extend(through.filter(is_legal));
        format!(
            "BIND `{}` does not reach `{}` AS `{alias}`: {why}{shared}. Write `{}`, or `{}` if \
             its rows are not divided that way",
            bind.column,
            table.name,
            clauses.join("`, or `"),
            clause(Route::Waived),
        )
    }
}

/// Whether the `ON` between them leaves each row of `child` at most one row of `parent`.
fn has_one(child: &Part, parent: &Part) -> bool {
    let place = |part: &Part| part.table.columns[0].place;
    let sides = child.on.iter().chain(&parent.on).flat_map(|[a, b]| [[a, b], [b, a]]);
    let between = sides.filter(|[of_child, of_parent]| {
        of_child.place == place(child) && of_parent.place == place(parent)
    });
    parent.table.is_unique_by(&between.map(|[_, of_parent]| of_parent).collect::<Vec<_>>())
}

/// Only for the message: a guess never constrains a table.
fn likely_column<'a>(bind: &Condition, part: &'a Part) -> &'a str {
    let bare = |name: &str| name.to_lowercase().replace('_', "").trim_end_matches("id").to_owned();
    let names = [bare(&bind.column), bare(&bind.key)];
    let columns = part.table.columns.iter().map(|column| column.name.as_str());
    let is_alike =
        |column: &&str| names.iter().any(|name| !name.is_empty() && bare(column) == *name);
    columns.into_iter().find(is_alike).unwrap_or("its_column")
}
