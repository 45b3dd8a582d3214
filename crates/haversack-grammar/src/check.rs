//! Turns a statement into its definition, and refuses what is ambiguous or unsafe.

use crate::definition::Definition;
use crate::error::Fault;
use crate::hidden::Hidden;
use crate::mapping::add_mapping;
use crate::names::{column_in, column_of, dotted, duplicate, own_column, table_name, unique};
use crate::reader::{Column, Name};
use crate::syntax::{Equality, RootClause, RowsClause, SearchClause, SourceClause, Statement};
use crate::tree::{
    ColumnName, Condition, Filter, Join, Link, Order, Root, Rows, Search, Slot, Source,
};

/// The most tables that SQLite joins.
const MAX_JOINED: usize = 64;

pub(crate) fn check(statement: &Statement<'_>) -> Result<Definition, Fault> {
    let rows = statement.rows.iter().map(|rows| &rows.source);
    let steps = rows.chain(statement.searches.iter().map(|search| &search.source));
    let sources = statement.root.iter().map(|root| &root.source).chain(steps.clone());
    let joins = sources.clone().flat_map(|source| &source.joins).map(|join| join.alias);
    if let Some(alias) = joins.clone().nth(MAX_JOINED - 2) {
        return Err(Fault::new(alias.at(), "this statement has too many JOINs; split it"));
    }
    unique("alias", sources.map(|source| source.alias).chain(joins))?;
    unique("BIND", statement.binds.iter().map(|bind| bind.0))?;

    let bind = |(name, key): &(Name<'_>, Name<'_>)| Condition {
        column: name.folded(),
        key: key.written(),
    };
    let root = statement.root.as_ref().map(root).transpose()?;
    let rows = statement.rows.iter().filter_map(|clause| Some(self::rows(clause, root.as_ref()?)));
    let mut definition = Definition {
        name: context_name(&statement.name)?,
        version: statement.version,
        rows: rows.collect::<Result<_, _>>()?,
        root,
        binds: statement.binds.iter().map(bind).collect(),
        searches: statement.searches.iter().map(search).collect::<Result<_, _>>()?,
        mappings: Vec::new(),
        evidence: statement.evidence,
    };
    let mut shown = Vec::new();
    for (name, column) in &statement.slots {
        shown.push(add_slot(&mut definition, *name, column)?);
    }
    // Each row of a ROWS is an object of its own, whose slots can clash only with each other.
    let of_rows: Vec<_> = definition.rows.iter().flat_map(|rows| rows.source.tables()).collect();
    let slots = (statement.slots.iter().zip(&shown))
        .filter(|(_, column)| of_rows.iter().all(|(alias, _)| *alias != column.alias))
        .map(|(slot, _)| slot.0);
    unique("slot", slots.clone())?;
    unique("slot or SEARCH step", steps.map(|source| source.alias).chain(slots))?;

    let hidden = Hidden::of(&definition);
    for (clause, search) in statement.searches.iter().zip(&definition.searches) {
        search_is_safe(&definition, clause, search)?;
        if let Some(key) = hidden.key_in(&search.source.alias, &search.column) {
            let reader = format!("SEARCH `{}`", search.source.alias);
            return Err(exposure(clause.column.name, &reader, key));
        }
    }
    for ((name, written), column) in statement.slots.iter().zip(&shown) {
        if let Some(key) = hidden.key_in(&column.alias, &column.name) {
            return Err(exposure(written.name, &format!("slot `{}`", name.written()), key));
        }
    }
    for (clause, rows) in statement.rows.iter().zip(&definition.rows) {
        if rows.source.slots.is_empty() {
            let name = &rows.source.alias;
            let message =
                format!("ROWS `{name}` shows nothing; add a slot, as in `id AS {name}.id`");
            return Err(Fault::new(clause.source.alias.at(), message));
        }
    }
    for clause in &statement.mappings {
        add_mapping(&mut definition, clause)?;
    }
    Ok(definition)
}

pub(crate) fn exposure(at: Name<'_>, reader: &str, key: &str) -> Fault {
    let message = format!(
        "{reader} would expose SESSION `{key}`, which a BIND or FILTER hides; read another column"
    );
    Fault::new(at.at(), message)
}

fn context_name(path: &[Name<'_>]) -> Result<String, Fault> {
    match path.iter().find(|part| part.written().contains('.')) {
        Some(part) => {
            Err(Fault::new(part.at(), "expected the dots of a context's name outside the quotes"))
        }
        None => Ok(dotted(path)),
    }
}

fn root(clause: &RootClause<'_>) -> Result<Root, Fault> {
    let source = source(&clause.source, clause.source.alias.folded())?;
    unique("LOOKUP column", clause.lookup.iter().map(|(column, _)| column.name))?;
    let condition = |(column, key): &(Column<'_>, Name<'_>)| {
        Ok(Condition { column: own_column(column, &source)?, key: key.written() })
    };
    Ok(Root { lookup: clause.lookup.iter().map(condition).collect::<Result<_, _>>()?, source })
}

fn rows(clause: &RowsClause<'_>, root: &Root) -> Result<Rows, Fault> {
    let source = source(&clause.source, clause.source.alias.written())?;
    let order = |(column, is_descending): &(Column<'_>, bool)| {
        Ok(Order { column: column_in(column, &source)?, is_descending: *is_descending })
    };
    Ok(Rows {
        on: links(&clause.on, &source.alias, &root.source)?,
        order: clause.order.iter().map(order).collect::<Result<_, _>>()?,
        top: clause.top,
        source,
    })
}

fn search(clause: &SearchClause<'_>) -> Result<Search, Fault> {
    let source = source(&clause.source, clause.source.alias.written())?;
    Ok(Search {
        column: own_column(&clause.column, &source)?,
        argument: clause.argument.written(),
        top: clause.top,
        shared: clause.shared,
        source,
    })
}

fn source(clause: &SourceClause<'_>, alias: String) -> Result<Source, Fault> {
    let mut source = Source {
        table: table_name(&clause.table)?,
        alias,
        joins: Vec::new(),
        filters: Vec::new(),
        slots: Vec::new(),
    };
    for join in &clause.joins {
        let alias = join.alias.written();
        let on = links(&join.on, &alias, &source)?;
        let table = table_name(&join.table)?;
        source.joins.push(Join { table, alias, is_optional: join.is_optional, on });
    }
    for (column, test) in &clause.filters {
        let column = column_in(column, &source)?;
        source.filters.push(Filter { column, test: test.clone() });
    }
    Ok(source)
}

/// Each equality ties `alias` to one of the tables of `earlier`, whichever side it stands on.
fn links(on: &[Equality<'_>], alias: &str, earlier: &Source) -> Result<Vec<Link>, Fault> {
    let link = |[left, right]: &Equality<'_>| {
        let is_reversed = column_of(left, &[alias]).is_err() && column_of(right, &[alias]).is_ok();
        let [own, other] = if is_reversed { [right, left] } else { [left, right] };
        Ok(Link { own: column_of(own, &[alias])?, other: column_in(other, earlier)? })
    };
    on.iter().map(link).collect()
}

fn search_is_safe(
    definition: &Definition,
    clause: &SearchClause<'_>,
    Search { source, argument, shared, .. }: &Search,
) -> Result<(), Fault> {
    let is_filtered =
        source.session_filters().any(|(column, _)| !source.is_optional(&column.alias));
    // With a BIND, only the database knows whether the table has its column.
    if !is_filtered && definition.binds.is_empty() && !shared {
        let message = format!(
            "no BIND, and no FILTER on a SESSION value, constrains SEARCH `{}`; add one, or write \
             SHARED after TOP if everyone may read the whole table",
            source.alias
        );
        return Err(Fault::new(clause.source.alias.at(), message));
    }
    if definition.session_keys().iter().any(|key| key.eq_ignore_ascii_case(argument)) {
        let message =
            format!("`{argument}` is a SESSION key, which a caller may not set; rename the ARG");
        return Err(Fault::new(clause.argument.at(), message));
    }
    Ok(())
}

fn add_slot(
    definition: &mut Definition,
    name: Name<'_>,
    column: &Column<'_>,
) -> Result<ColumnName, Fault> {
    let aliases: Vec<_> = definition.tables().map(|(alias, _)| alias).collect();
    let column = column_of(column, &aliases)?;
    let slot = Slot { name: name.written(), column: column.clone() };
    let is_owner = |source: &&mut Source| source.tables().any(|(alias, _)| alias == column.alias);
    if let Some(source) = definition.sources_mut().find(is_owner) {
        if source.slots.iter().any(|other| other.name.eq_ignore_ascii_case(&slot.name)) {
            return Err(duplicate("slot", name));
        }
        source.slots.push(slot);
    }
    Ok(column)
}
