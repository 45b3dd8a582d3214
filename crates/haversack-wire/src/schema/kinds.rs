//! Which kinds of value a schema can take at all.

use serde_json::Value;

use super::rules::{Id, Rule};

/// Below this depth a schema is thought to take anything, which bounds the stack.
const MAX_DEPTH: usize = 64;

/// A set of kinds of value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub(super) const NULL: Self = Self(1);
    const BOOLEAN: Self = Self(2);
    pub(super) const INTEGER: Self = Self(4);
    pub(super) const FRACTION: Self = Self(8);
    const STRING: Self = Self(16);
    /// Strings that are not from a list or of a format.
    pub(super) const FREE_TEXT: Self = Self(32);
    const ARRAY: Self = Self(64);
    const OBJECT: Self = Self(128);
    const ALL: Self = Self(u8::MAX);

    pub(super) fn has(self, kind: Self) -> bool {
        self.0 & kind.0 != 0
    }

    pub(super) fn admits(self, value: &Value) -> bool {
        self.has(Self::of(value))
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::NULL,
            Value::Bool(_) => Self::BOOLEAN,
            Value::Number(_) if super::scalar::is_whole(value) => Self::INTEGER,
            Value::Number(_) => Self::FRACTION,
            Value::String(_) => Self::STRING,
            Value::Array(_) => Self::ARRAY,
            Value::Object(_) => Self::OBJECT,
        }
    }

    fn named(name: &str) -> Self {
        match name {
            "null" => Self::NULL,
            "boolean" => Self::BOOLEAN,
            "integer" => Self::INTEGER,
            "number" => Self::any([Self::INTEGER, Self::FRACTION]),
            "string" => Self::any([Self::STRING, Self::FREE_TEXT]),
            "array" => Self::ARRAY,
            _ => Self::OBJECT,
        }
    }

    fn any(kinds: impl IntoIterator<Item = Self>) -> Self {
        Self(kinds.into_iter().fold(0, |all, kind| all | kind.0))
    }

    /// The kinds of each of `schemas`.
    pub(super) fn of_all(schemas: &[Vec<Rule>]) -> Vec<Self> {
        let mut known = vec![None; schemas.len()];
        (0..schemas.len()).map(|id| Self::of_schema(id, schemas, &mut known, 0)).collect()
    }

    fn of_schema(id: Id, schemas: &[Vec<Rule>], known: &mut [Option<Self>], depth: usize) -> Self {
        if let Some(kinds) = known[id].or((depth == MAX_DEPTH).then_some(Self::ALL)) {
            return kinds;
        }
        let mut kinds = Self::ALL;
        for rule in &schemas[id] {
            let mut inner = |&id: &Id| Self::of_schema(id, schemas, known, depth + 1);
            let allowed = match rule {
                Rule::Type(types) => Self::any(types.iter().map(|name| Self::named(name))),
                Rule::Enum(values) => Self::any(values.iter().map(Self::of)),
                Rule::Format(_) => Self(!Self::FREE_TEXT.0),
                Rule::Ref(id) | Rule::Also(id) => inner(id),
                Rule::AnyOf(ids) | Rule::OneOf(ids) => Self::any(ids.iter().map(inner)),
                _ => Self::ALL,
            };
            kinds.0 &= allowed.0;
        }
        known[id] = Some(kinds);
        kinds
    }
}
