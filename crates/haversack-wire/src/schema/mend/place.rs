//! Where a value stands, with enough around it for the user's type to read it there.

use serde_json::{Map, Value};

use crate::schema::WRAPPER_FIELD;

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Root,
    /// The field `name`, which is `written` among its `siblings`.
    Field {
        parent: &'a Place<'a>,
        siblings: &'a Map<String, Value>,
        written: &'a str,
        name: &'a str,
    },
    InTuple(&'a Place<'a>, &'a [Value], usize),
    /// The other items of a list have no bearing on this one.
    InList(&'a Place<'a>),
}

impl Place<'_> {
    /// The whole value, with `value` here. It comes first in every object, so that serde gets to it
    /// before anything else that is wrong.
    pub(super) fn document(&self, value: Option<Value>) -> Value {
        match *self {
            Self::Root => value.unwrap_or_default(),
            Self::Field { parent, siblings, written, name } => {
                let first = value.map(|value| (name.to_owned(), value));
                parent.document(Some(before_others(first, siblings, written)))
            }
            Self::InTuple(parent, items, index) => {
                let before = items[..index].iter().cloned();
                parent.document(Some(
                    before.chain(value).chain(items[index + 1..].iter().cloned()).collect(),
                ))
            }
            Self::InList(parent) => parent.document(Some(value.into_iter().collect())),
        }
    }

    /// What stands here in a value that has the shape of [`Place::document`].
    pub(super) fn within<'v>(&self, document: &'v Value) -> Option<&'v Value> {
        match *self {
            Self::Root => Some(document),
            Self::Field { parent, name, .. } => parent.within(document)?.get(name),
            Self::InTuple(parent, _, index) => parent.within(document)?.get(index),
            Self::InList(parent) => parent.within(document)?.get(0),
        }
    }
}

/// An object of `first`, and then of the `others` but `left_out`.
pub(super) fn before_others(
    first: impl IntoIterator<Item = (String, Value)>,
    others: &Map<String, Value>,
    left_out: &str,
) -> Value {
    let others = others.iter().filter(|(key, _)| *key != left_out);
    first.into_iter().chain(others.map(|(key, field)| (key.clone(), field.clone()))).collect()
}

/// What the user's type reads of `document`.
pub(super) fn unwrapped(document: &Value, is_wrapped: bool) -> &Value {
    if is_wrapped { &document[WRAPPER_FIELD] } else { document }
}
