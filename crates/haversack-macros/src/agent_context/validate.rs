//! Holds the struct against its statement.

use syn::ext::IdentExt;
use syn::{Field, Fields, Ident, ItemStruct};

use super::statement::Source;
use crate::errors::Errors;

pub(super) enum Member<'a> {
    Slot(&'a Field, String),
    Rows(&'a Field, String),
    Hits(&'a Field, String),
}

/// What each field receives. An error for each field without a source, or else for each source
/// without a field, so that one misspelling is one error.
pub(super) fn members<'a>(
    item: &'a ItemStruct,
    source: &Source,
    errors: &mut Errors,
) -> Vec<Member<'a>> {
    let definition = &source.definition;
    let slots: Vec<_> = definition
        .root()
        .iter()
        .flat_map(|root| &root.source.slots)
        .map(|slot| slot.name.as_str())
        .collect();
    let rows: Vec<_> = definition.rows().iter().map(|rows| &*rows.source.alias).collect();
    let steps: Vec<_> = definition.searches().iter().map(|search| &*search.source.alias).collect();
    let declared = [&*slots, &*rows, &*steps].concat();
    for name in
        declared.iter().chain(&definition.session_keys()).filter(|name| identifier(name).is_none())
    {
        errors.at(
            &source.literal,
            format!("`{name}` cannot be the name of a Rust field; rename it in the statement"),
        );
    }
    if let Fields::Unnamed(fields) = &item.fields {
        errors.at(fields, format!("expected named fields: `{}`", declared.join("`, `")));
    }

    let mut members = Vec::new();
    let mut missing = declared.clone();
    for (field, ident) in
        item.fields.iter().filter_map(|field| Some((field, field.ident.as_ref()?)))
    {
        let name = ident.unraw().to_string();
        missing.retain(|&declared| declared != name);
        if slots.contains(&name.as_str()) {
            members.push(Member::Slot(field, name));
        } else if rows.contains(&name.as_str()) {
            members.push(Member::Rows(field, name));
        } else if steps.contains(&name.as_str()) {
            members.push(Member::Hits(field, name));
        } else {
            let context = definition.name();
            let declared = declared.join("`, `");
            errors.at(
                ident,
                format!(
                    "`{context}` has no ROOT slot or SEARCH step `{name}`; it has `{declared}`"
                ),
            );
        }
    }
    if errors.count() == 0 {
        for name in missing {
            let field = if steps.contains(&name) {
                format!("`{name}: Vec<Hit>`")
            } else {
                format!("`{name}`")
            };
            errors.at(
                &item.ident,
                format!(
                    "`{}` lacks the field {field}, which `{}` declares",
                    item.ident,
                    definition.name()
                ),
            );
        }
    }
    members
}

pub(super) fn identifier(name: &str) -> Option<Ident> {
    let ident =
        syn::parse_str::<Ident>(name).or_else(|_| syn::parse_str(&format!("r#{name}"))).ok()?;
    (ident.unraw() == name).then_some(ident)
}
