//! Finds what a name in a statement stands for.

use std::collections::HashSet;

use crate::error::Fault;
use crate::reader::{Column, Name};
use crate::tree::{ColumnName, Source, TableName};

pub(crate) fn unique<'a>(what: &str, names: impl Iterator<Item = Name<'a>>) -> Result<(), Fault> {
    let mut seen = HashSet::new();
    for name in names {
        if !seen.insert(name.written().to_ascii_lowercase()) {
            return Err(duplicate(what, name));
        }
    }
    Ok(())
}

pub(crate) fn duplicate(what: &str, name: Name<'_>) -> Fault {
    Fault::new(name.at(), format!("duplicate {what} `{}`; rename or remove one", name.written()))
}

pub(crate) fn dotted(path: &[Name<'_>]) -> String {
    path.iter().map(|part| part.written()).collect::<Vec<_>>().join(".")
}

pub(crate) fn table_name(path: &[Name<'_>]) -> Result<TableName, Fault> {
    match path {
        [name] => Ok(TableName { schema: None, name: name.folded() }),
        [schema, name] => Ok(TableName { schema: Some(schema.folded()), name: name.folded() }),
        _ => Err(Fault::new(path[0].at(), "expected `table` or `schema.table`")),
    }
}

/// The one of `known` that `path` names, in any case.
pub(crate) fn alias(path: &[Name<'_>], known: &[&str]) -> Result<String, Fault> {
    let written = dotted(path);
    let found = known.iter().find(|alias| path.len() == 1 && written.eq_ignore_ascii_case(alias));
    found.map(|&alias| alias.to_owned()).ok_or_else(|| {
        let message = format!("unknown alias `{written}`; expected `{}`", known.join("` or `"));
        Fault::new(path[0].at(), message)
    })
}

/// A column of one of the `known` aliases.
pub(crate) fn column_of(column: &Column<'_>, known: &[&str]) -> Result<ColumnName, Fault> {
    Ok(ColumnName { alias: alias(&column.owner, known)?, name: column.name.folded() })
}

/// A column of one of the tables of `source`. Its own table may also go by its name.
pub(crate) fn column_in(column: &Column<'_>, source: &Source) -> Result<ColumnName, Fault> {
    let mut known: Vec<_> = source.tables().map(|(alias, _)| alias).collect();
    if let Ok(found) = column_of(column, &known) {
        return Ok(found);
    }
    let is_own = table_name(&column.owner).is_ok_and(|named| {
        named.may_be(&source.table)
            && (named.schema.is_none() || named.schema == source.table.schema)
    });
    if is_own {
        return Ok(ColumnName { alias: source.alias.clone(), name: column.name.folded() });
    }
    known.push(&source.table.name);
    column_of(column, &known)
}

/// A column of the own table of `source`.
pub(crate) fn own_column(column: &Column<'_>, source: &Source) -> Result<String, Fault> {
    let found = column_in(column, source)?;
    if found.alias != source.alias {
        let message = format!("expected a column of `{}` itself", source.alias);
        return Err(Fault::new(column.owner[0].at(), message));
    }
    Ok(found.name)
}
