//! A canonical schema compiled for checking values.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::{Number, Value};

use super::compile::compile;
use super::effort::Effort;
use super::formats::Format;
use super::kinds::Kinds;
use super::pattern::Pattern;
use super::tree::Node;

/// The index of one schema in [`Rules`].
pub(super) type Id = usize;

/// The rules of a schema and of every schema inside it.
#[derive(Debug)]
pub(super) struct Rules {
    schemas: Vec<Vec<Rule>>,
    kinds: Vec<Kinds>,
}

/// One demand on a value. Most concern one type of value, and let the others pass.
#[derive(Debug)]
pub(super) enum Rule {
    Type(Vec<&'static str>),
    Enum(Vec<Value>),
    Bound(Bound, Number),
    MultipleOf(Number),
    /// The least and the most characters, items or fields, for a value of the named type.
    Size(&'static str, u64, u64),
    Pattern(Arc<Pattern>),
    /// The range of the integer type that a `format` names.
    Width(i64, u64),
    Format(&'static Format),
    Items {
        first: Vec<Id>,
        rest: Option<Id>,
    },
    Unique,
    Contains(Id, u64, u64),
    Fields(Box<Fields>),
    Keys(Id),
    /// What the fields must be that no schema in the same place mentions.
    UnevaluatedFields(Others),
    UnevaluatedItems(Others),
    /// If the field is there, the object must also fit the schema.
    Dependent(String, Id),
    Ref(Id),
    Also(Id),
    AnyOf(Vec<Id>),
    OneOf(Vec<Id>),
    Not(Id),
    If(Id, Option<Id>, Option<Id>),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Bound {
    AtLeast,
    AtMost,
    Above,
    Below,
}

#[derive(Debug)]
pub(super) struct Fields {
    pub(super) listed: Vec<(String, Id)>,
    pub(super) required: Vec<String>,
    pub(super) patterns: Vec<(Arc<Pattern>, Id)>,
    pub(super) others: Others,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Others {
    Unmentioned,
    Forbidden,
    Fit(Id),
}

impl Fields {
    pub(super) fn schema_of(&self, key: &str) -> Option<Id> {
        self.listed.iter().find(|(name, _)| name == key).map(|&(_, id)| id)
    }

    pub(super) fn requires(&self, key: &str) -> bool {
        self.required.iter().any(|name| name == key)
    }

    /// The schemas of the patterns that `key` matches.
    pub(super) fn matching(&self, key: &str, effort: &Effort) -> impl Iterator<Item = Id> {
        let patterns = self.patterns.iter();
        patterns
            .filter(|(pattern, _)| pattern.is_match(key, effort).unwrap_or(false))
            .map(|&(_, id)| id)
    }

    pub(super) fn mentions(&self, key: &str, effort: &Effort) -> bool {
        matches!(self.others, Others::Fit(_))
            || self.schema_of(key).is_some()
            || self.matching(key, effort).next().is_some()
    }
}

impl Rules {
    /// The schema as it was given.
    pub(super) const AS_GIVEN: Id = 0;
    /// The object that a model writes for it.
    pub(super) const FOR_MODEL: Id = 1;

    /// Fails with the reason why `root` cannot be enforced.
    pub(super) fn new(root: &Node, implies_object: bool, is_wrapped: bool) -> Result<Self, String> {
        let schemas = compile(root, implies_object, is_wrapped)?;
        Ok(Self { kinds: Kinds::of_all(&schemas), schemas })
    }

    pub(super) fn of(&self, id: Id) -> &[Rule] {
        &self.schemas[id]
    }

    pub(super) fn kinds(&self, id: Id) -> Kinds {
        self.kinds[id]
    }

    /// The rules of `id` and of the schemas that always apply with it; with `or_may`, also of those
    /// that may.
    pub(super) fn in_place(&self, id: Id, or_may: bool) -> Vec<&Rule> {
        let mut found = Vec::new();
        let mut pending = vec![id];
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            for rule in if seen.insert(id) { self.of(id) } else { &[] } {
                match rule {
                    Rule::Ref(id) | Rule::Also(id) => pending.push(*id),
                    Rule::AnyOf(ids) | Rule::OneOf(ids) if or_may => pending.extend(ids),
                    Rule::Dependent(_, id) if or_may => pending.push(*id),
                    Rule::If(test, then, or) if or_may => {
                        pending.extend([Some(*test), *then, *or].into_iter().flatten());
                    }
                    _ => found.push(rule),
                }
            }
        }
        found
    }
}
