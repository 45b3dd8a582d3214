//! Resolves a statement's names, and refuses what is ambiguous or unsafe.

use std::collections::HashSet;

use crate::definition::{Condition, Definition, Root, Search, Slot, TableName};
use crate::error::Fault;
use crate::syntax::{Column, Comparison, Name, RootClause, SearchClause, Statement};

pub(crate) fn check(statement: &Statement<'_>) -> Result<Definition, Fault> {
    let steps = || statement.searches.iter().map(|search| search.name);
    unique("alias", statement.root.iter().map(|root| root.alias).chain(steps()))?;
    unique("BIND", statement.binds.iter().map(|bind| bind.0))?;
    unique("slot", statement.slots.iter().map(|slot| slot.0))?;
    unique("slot or SEARCH step", steps().chain(statement.slots.iter().map(|slot| slot.0)))?;

    let bind = |(name, key): &(Name<'_>, Name<'_>)| Condition {
        column: name.folded(),
        key: key.written(),
    };
    let mut definition = Definition {
        name: context_name(&statement.name)?,
        version: statement.version,
        root: statement.root.as_ref().map(root).transpose()?,
        binds: statement.binds.iter().map(bind).collect(),
        searches: statement.searches.iter().map(search).collect::<Result<_, _>>()?,
        evidence: statement.evidence,
    };
    for (clause, search) in statement.searches.iter().zip(&definition.searches) {
        search_is_safe(&definition, clause, search)?;
    }
    for (name, column) in &statement.slots {
        add_slot(&mut definition, *name, column)?;
    }
    Ok(definition)
}

fn unique<'a>(what: &str, names: impl Iterator<Item = Name<'a>>) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name.written().to_ascii_lowercase()) {
            return Err(Fault::new(
                name.at(),
                format!("duplicate {what} `{}`; rename or remove one", name.written()),
            ));
        }
    }
    Ok(())
}

fn context_name(path: &[Name<'_>]) -> Result<String, Fault> {
    match path.iter().find(|part| part.written().contains('.')) {
        Some(part) => {
            Err(Fault::new(part.at(), "expected the dots of a context's name outside the quotes"))
        }
        None => Ok(dotted(path)),
    }
}

fn dotted(path: &[Name<'_>]) -> String {
    path.iter().map(|part| part.written()).collect::<Vec<_>>().join(".")
}

fn table_name(path: &[Name<'_>]) -> Result<TableName, Fault> {
    match path {
        [name] => Ok(TableName { schema: None, name: name.folded() }),
        [schema, name] => Ok(TableName { schema: Some(schema.folded()), name: name.folded() }),
        _ => Err(Fault::new(path[0].at(), "expected `table` or `schema.table`")),
    }
}

fn root(clause: &RootClause<'_>) -> Result<Root, Fault> {
    let (table, alias) = (table_name(&clause.table)?, clause.alias.folded());
    let lookup = condition(&clause.lookup, &alias, &table)?;
    Ok(Root { table, alias, lookup, slots: Vec::new() })
}

fn search(clause: &SearchClause<'_>) -> Result<Search, Fault> {
    let (table, name) = (table_name(&clause.table)?, clause.name.written());
    Ok(Search {
        column: own_column(&clause.column, &name, &table)?,
        argument: clause.argument.written(),
        filters: clause
            .filters
            .iter()
            .map(|filter| condition(filter, &name, &table))
            .collect::<Result<_, _>>()?,
        top: clause.top,
        shared: clause.shared,
        slots: Vec::new(),
        table,
        name,
    })
}

fn condition(
    comparison: &Comparison<'_>,
    alias: &str,
    table: &TableName,
) -> Result<Condition, Fault> {
    Ok(Condition {
        column: own_column(&comparison.column, alias, table)?,
        key: comparison.key.written(),
    })
}

/// A column of the clause's own table, which may go by its alias or by its name.
fn own_column(column: &Column<'_>, alias: &str, table: &TableName) -> Result<String, Fault> {
    let is_table = table_name(&column.owner).is_ok_and(|named| {
        named.may_be(table) && (named.schema.is_none() || named.schema == table.schema)
    });
    if is_table || is_alias(column, alias) {
        return Ok(column.name.folded());
    }
    Err(unknown_alias(column, &[alias, &table.name]))
}

fn is_alias(column: &Column<'_>, alias: &str) -> bool {
    matches!(column.owner.as_slice(), [owner] if owner.written().eq_ignore_ascii_case(alias))
}

fn unknown_alias(column: &Column<'_>, known: &[&str]) -> Fault {
    let message =
        format!("unknown alias `{}`; expected `{}`", dotted(&column.owner), known.join("` or `"));
    Fault::new(column.owner[0].at(), message)
}

fn search_is_safe(
    definition: &Definition,
    clause: &SearchClause<'_>,
    search: &Search,
) -> Result<(), Fault> {
    let Search { name, argument, .. } = search;
    // With a BIND, only the database knows whether the table has its column.
    if search.filters.is_empty() && definition.binds.is_empty() && !search.shared {
        let message = format!(
            "no FILTER or BIND constrains SEARCH `{name}`; add one, or write SHARED after TOP if everyone may read \
             the whole table"
        );
        return Err(Fault::new(clause.name.at(), message));
    }
    if definition.session_keys().iter().any(|key| key.eq_ignore_ascii_case(argument)) {
        let message =
            format!("`{argument}` is a SESSION key, which a caller may not set; rename the ARG");
        return Err(Fault::new(clause.argument.at(), message));
    }
    not_hidden(definition, &search.table, &clause.column, &format!("SEARCH `{name}`"))
}

fn add_slot(definition: &mut Definition, name: Name<'_>, column: &Column<'_>) -> Result<(), Fault> {
    let root = definition.root.iter().map(|root| (root.alias.as_str(), &root.table));
    let steps = definition.searches.iter().map(|search| (search.name.as_str(), &search.table));
    let (aliases, tables): (Vec<_>, Vec<_>) = root.chain(steps).unzip();
    let owner = aliases.iter().position(|alias| is_alias(column, alias));
    let owner = owner.ok_or_else(|| unknown_alias(column, &aliases))?;
    not_hidden(definition, tables[owner], column, &format!("slot `{}`", name.written()))?;

    let root = definition.root.iter_mut().map(|root| &mut root.slots);
    if let Some(slots) =
        root.chain(definition.searches.iter_mut().map(|search| &mut search.slots)).nth(owner)
    {
        slots.push(Slot { name: name.written(), column: column.name.folded() });
    }
    Ok(())
}

fn not_hidden(
    definition: &Definition,
    table: &TableName,
    column: &Column<'_>,
    reader: &str,
) -> Result<(), Fault> {
    let Some(key) = definition.hidden_key_in(table, &column.name.folded()) else { return Ok(()) };
    let message = format!(
        "{reader} would expose SESSION `{key}`, which a BIND or FILTER hides; read another column"
    );
    Err(Fault::new(column.name.at(), message))
}
