//! Checks `MAP` and `WAIVE` against the rest of a definition.

use crate::check::exposure;
use crate::definition::Definition;
use crate::error::Fault;
use crate::hidden::Hidden;
use crate::names::{alias, column_of};
use crate::reader::Name;
use crate::syntax::MappingClause;
use crate::tree::{Condition, Mapping, Route};

pub(crate) fn add_mapping(
    definition: &mut Definition,
    clause: &MappingClause<'_>,
) -> Result<(), Fault> {
    let known: Vec<_> = definition.tables().map(|(alias, _)| alias).collect();
    match clause {
        MappingClause::Column { bind, column: written } => {
            let bind = bind_named(definition, *bind)?;
            let column = column_of(written, &known)?;
            let route = Route::Column(column.name);
            definition.mappings.push(Mapping { bind, alias: column.alias, route });
            exposes_nothing(definition, written.name)
        }
        MappingClause::Through { bind, alias: child, parent: written } => {
            let bind = bind_named(definition, *bind)?;
            let child = alias(&[*child], &known)?;
            let parent = alias(&[*written], &known)?;
            can_inherit(definition, &child, &parent)
                .map_err(|why| Fault::new(written.at(), why))?;
            definition.mappings.push(Mapping { bind, alias: child, route: Route::Through(parent) });
            Ok(())
        }
        MappingClause::Waiver { bind, aliases } => {
            let bind = bind_named(definition, *bind)?;
            let waiver = |name: &Name<'_>| {
                Ok(Mapping {
                    bind: bind.clone(),
                    alias: alias(&[*name], &known)?,
                    route: Route::Waived,
                })
            };
            let waivers: Vec<_> = aliases.iter().map(waiver).collect::<Result<_, _>>()?;
            definition.mappings.extend(waivers);
            Ok(())
        }
    }
}

fn bind_named(definition: &Definition, name: Name<'_>) -> Result<Condition, Fault> {
    let written = name.written();
    let found = definition.binds.iter().find(|bind| bind.column.eq_ignore_ascii_case(&written));
    found.cloned().ok_or_else(|| {
        let known: Vec<_> = definition.binds.iter().map(|bind| bind.column.as_str()).collect();
        let advice = match known.as_slice() {
            [] => "the statement has none".to_owned(),
            _ => format!("expected `{}`", known.join("` or `")),
        };
        Fault::new(name.at(), format!("unknown BIND `{written}`; {advice}"))
    })
}

/// A row can only take its owner from a row that must be there for it to be read.
fn can_inherit(definition: &Definition, child: &str, parent: &str) -> Result<(), String> {
    let ties = |own: &str, other: &str| {
        definition.links().any(|link| link.own.alias == own && link.other.alias == other)
    };
    if ties(child, parent) {
        return Ok(());
    }
    if !ties(parent, child) {
        return Err(format!("no ON ties `{child}` to `{parent}`; JOIN the one to the other"));
    }
    let is_rows = definition.rows.iter().any(|rows| rows.source.alias == parent);
    if is_rows || definition.sources().any(|source| source.is_optional(parent)) {
        return Err(format!(
            "`{child}` is read even without a row of `{parent}`; go THROUGH a plain JOIN"
        ));
    }
    Ok(())
}

fn exposes_nothing(definition: &Definition, mapped: Name<'_>) -> Result<(), Fault> {
    let hidden = Hidden::of(definition);
    for slot in definition.sources().flat_map(|source| &source.slots) {
        if let Some(key) = hidden.key_in(&slot.column.alias, &slot.column.name) {
            return Err(exposure(mapped, &format!("slot `{}`", slot.name), key));
        }
    }
    for search in &definition.searches {
        if let Some(key) = hidden.key_in(&search.source.alias, &search.column) {
            return Err(exposure(mapped, &format!("SEARCH `{}`", search.source.alias), key));
        }
    }
    Ok(())
}
