//! Checking an object's fields and their names.

use serde_json::{Map, Value};

use super::{At, Checker, MAX_PROBLEMS};
use crate::schema::explain::{self, Path};
use crate::schema::rules::{Fields, Id, Others};

impl Checker<'_> {
    pub(super) fn fields(
        &mut self,
        rule: &Fields,
        fields: &Map<String, Value>,
        at: At<'_>,
    ) -> bool {
        let complete = self.all(&rule.required, at, |this, name| {
            let path = at.map(|parent| Path::Field(parent, name));
            fields.contains_key(name)
                || this.fail(path.as_ref(), || "is required but missing".into())
        });
        (complete || at.is_some())
            && complete
                & self.all(fields, at, |this, (key, field)| {
                    this.field(rule, key, field, at.map(|parent| Path::Field(parent, key)).as_ref())
                })
    }

    fn field(&mut self, rule: &Fields, key: &str, field: &Value, at: At<'_>) -> bool {
        let listed = rule.schema_of(key);
        self.findings.has_unlisted_field |= listed.is_none() && !rule.listed.is_empty();
        let effort = self.standard.effort;
        let mut schemas = listed.into_iter().chain(rule.matching(key, effort)).peekable();
        match (schemas.peek(), rule.others) {
            (None, Others::Fit(id)) => self.schema(id, field, at),
            (None, Others::Forbidden) => self.fail(at, || explain::unknown_field(&[rule])),
            _ => schemas.all(|id| self.schema(id, field, at)),
        }
    }

    pub(super) fn keys(&mut self, id: Id, fields: &Map<String, Value>, at: At<'_>) -> bool {
        self.all(fields.keys(), at, |this, key| {
            // The key's value is a temporary, whose address must not be remembered.
            let mut checker = Checker { open: this.open, ..Checker::new(this.standard) };
            let path = at.map(|parent| Path::Key(parent, key));
            let passed = checker.schema(id, &key.as_str().into(), path.as_ref());
            this.is_too_deep |= checker.is_too_deep;
            let room = MAX_PROBLEMS - this.problems.len();
            this.problems.extend(checker.problems.into_iter().take(room));
            passed
        })
    }
}
