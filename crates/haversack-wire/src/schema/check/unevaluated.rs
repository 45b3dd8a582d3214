//! Checking the fields and items that no other keyword in the same place has judged.

use std::collections::HashSet;

use serde_json::Value;

use super::{At, Checker};
use crate::schema::explain::{self, Path};
use crate::schema::rules::{Id, Others, Rule};

impl<'a> Checker<'a> {
    pub(super) fn unevaluated(
        &mut self,
        id: Id,
        others: Others,
        value: &Value,
        at: At<'_>,
    ) -> bool {
        let Some(rules) = self.evaluating(id, value, at.is_some()) else { return true };
        let known = explain::field_rules(&rules);
        let effort = self.standard.effort;
        let fields = value.as_object().into_iter().flatten();
        let fields = fields.filter(|(key, _)| !known.iter().any(|rule| rule.mentions(key, effort)));
        let items = value.as_array().into_iter().flatten().enumerate();

        self.all(fields, at, |this, (key, field)| {
            let path = at.map(|parent| Path::Field(parent, key));
            match others {
                Others::Fit(id) => this.schema(id, field, path.as_ref()),
                _ => this.fail(path.as_ref(), || explain::unknown_field(&known)),
            }
        }) && self.all(items, at, |this, (index, item)| {
            let path = at.map(|parent| Path::Item(parent, index));
            match others {
                _ if rules.iter().any(|rule| this.evaluates_item(rule, index, item)) => true,
                Others::Fit(id) => this.schema(id, item, path.as_ref()),
                _ => this.fail(path.as_ref(), || "is an item too many".into()),
            }
        })
    }

    fn evaluates_item(&mut self, rule: &Rule, index: usize, item: &Value) -> bool {
        match rule {
            Rule::Items { first, rest } => index < first.len() || rest.is_some(),
            Rule::Contains(id, ..) => self.remembered(*id, item, None),
            _ => false,
        }
    }

    /// The rules that apply to `value` along with `top`'s: those of the branches that it fits, and
    /// of no others. `None` if one of them takes whatever is left.
    fn evaluating(&mut self, top: Id, value: &Value, is_reporting: bool) -> Option<Vec<&'a Rule>> {
        let mut found = Vec::new();
        let mut pending = vec![top];
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            for rule in if seen.insert(id) { self.standard.rules.of(id) } else { &[] } {
                match (rule, value) {
                    (Rule::Ref(id) | Rule::Also(id), _) => pending.push(*id),
                    (Rule::AnyOf(ids) | Rule::OneOf(ids), _) => {
                        let before = pending.len();
                        pending.extend(ids.iter().filter(|&&id| self.remembered(id, value, None)));
                        // The union has told what is wrong. Its fields are not unknown as well.
                        if is_reporting && pending.len() == before {
                            pending.extend(ids);
                        }
                    }
                    (Rule::Dependent(name, id), _) if value.get(name).is_some() => {
                        pending.push(*id)
                    }
                    (Rule::If(test, then, or), _) => match self.remembered(*test, value, None) {
                        true => pending.extend(then.iter().chain([test])),
                        false => pending.extend(or),
                    },
                    (Rule::UnevaluatedFields(Others::Fit(_)), Value::Object(_))
                    | (Rule::UnevaluatedItems(Others::Fit(_)), Value::Array(_))
                        if id != top =>
                    {
                        return None;
                    }
                    _ => found.push(rule),
                }
            }
        }
        Some(found)
    }
}
