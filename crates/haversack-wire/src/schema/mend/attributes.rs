//! What the user's type takes by its serde attributes, of which its schema knows nothing.
//!
//! Attributes cannot be seen at run time, so the type is tried on variations of the value.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::place::{Place, before_others, unwrapped};
use super::probe::{Probe, Variant, Watch};
use super::{BYTES_PER_STEP, Mender};
use crate::schema::rules::{Fields, Id, Others, Rule};
use crate::schema::{WRAPPER_FIELD, effort, scalar, tree};

const STEPS_PER_TRIAL: usize = 16;

/// What the type made of a value.
struct Trial {
    /// Serde's complaint, if any.
    error: Option<String>,
    /// All that was read, if the type can be serialized.
    result: Option<Value>,
    /// The variant that the value was read as, if it is an enum's and serde did not buffer it.
    variant: Option<Variant>,
}

impl<'a> Mender<'a> {
    fn trial(&self, value: Option<Value>, place: &Place<'_>) -> Option<Trial> {
        let read = self.guide.reader.filter(|_| !self.effort.is_exhausted())?;
        let document = place.document(value);
        self.effort.spend(STEPS_PER_TRIAL + effort::size(&document) / BYTES_PER_STEP).ok()?;
        let watch = Watch::new(place.within(&document));
        let outcome = read(Probe::new(unwrapped(&document, self.guide.is_wrapped), &watch));
        let wrap = |read| {
            if self.guide.is_wrapped { tree::node_of(WRAPPER_FIELD, read).into() } else { read }
        };
        Some(Trial {
            error: outcome.as_ref().err().map(ToString::to_string),
            result: outcome.ok().flatten().map(wrap),
            variant: watch.variant(),
        })
    }

    /// The listed field that the type fills from `key`.
    pub(super) fn aliased_field(
        &mut self,
        rule: &'a Fields,
        key: &str,
        fields: &Map<String, Value>,
        place: &Place<'_>,
    ) -> Option<&'a str> {
        self.guide.reader?;
        for (name, id) in rule.listed.iter().filter(|(name, _)| !fields.contains_key(name)) {
            self.effort.spend(1).ok()?;
            let question = (*id, key.to_owned());
            let known = self.aliases.get(&question).copied();
            let is_alias =
                known.or_else(|| self.is_alias(rule, key, (name, *id), fields, place))?;
            self.aliases.insert(question, is_alias);
            if is_alias {
                return Some(name);
            }
        }
        None
    }

    fn is_alias(
        &mut self,
        rule: &Fields,
        key: &str,
        (name, id): (&str, Id),
        siblings: &Map<String, Value>,
        place: &Place<'_>,
    ) -> Option<bool> {
        let written = &siblings[key];
        let here = Place::Field { parent: place, siblings, written: key, name };
        let conversions = self.conversions;
        let value = self.mend(id, written, &here).or_else(|| self.copy(written))?;
        self.conversions = conversions;
        let under = |keys: &[&str]| {
            let first = keys.iter().map(|&key| (key.to_owned(), value.clone()));
            self.trial(Some(before_others(first, siblings, key)), place)
        };
        let Some(clash) = under(&[name, key])?.error else { return Some(false) };
        let as_written = under(&[key])?;
        let renamed = under(&[name])?;
        if as_written.variant.is_some() {
            return Some(as_written.variant == renamed.variant);
        }
        // An untagged enum does not say why it fails. A closed one fails at any second key.
        let is_duplicate =
            clash == format!("duplicate field `{name}`") || rule.others != Others::Forbidden;
        Some(is_duplicate && as_written.error == renamed.error && renamed.error != Some(clash))
    }

    /// If the type takes `value`, which the schema does not: the value to put in its place, or none
    /// if it stays. One that stays is refused unless it is vouched for.
    pub(super) fn as_the_type_reads(
        &mut self,
        id: Id,
        value: &Value,
        place: &Place<'_>,
    ) -> Option<Option<Value>> {
        self.guide.reader?;
        let written = self.trial(self.copy(value), place)?;
        let is_admitted = self.guide.rules.kinds(id).admits(value);
        if written.variant.is_some() && is_admitted {
            let is_same = |listed: &&Value| {
                self.trial(Some((*listed).clone()), place)
                    .is_some_and(|trial| trial.variant == written.variant)
            };
            return Some(self.listed_values(id).find(is_same).cloned());
        }
        if !self.is_taken(&written, place)? {
            return None;
        }
        let result = written.result.as_ref().and_then(|result| place.within(result));
        match result.filter(|&result| result != value && self.guide.rules.kinds(id).admits(result))
        {
            // Serde reads any struct from a list, whose order the model can only have guessed.
            Some(result) if result.is_object() && value.is_array() => return None,
            // One that does not fit is put there to be refused in its own words.
            Some(result) if !self.fits(id, result) => return Some(Some(result.clone())),
            Some(result) if self.trial(Some(result.clone()), place)?.result == written.result => {
                return Some(Some(result.clone()));
            }
            // The type would read its own result as something else.
            Some(_) => {}
            // The type is as lax as `String`, and the schema is what says more.
            None if is_admitted => return None,
            None if self.says_only_the_type(id, value) => {}
            None => return Some(None),
        }
        self.vouched.entry(id).or_default().insert(value.clone());
        Some(None)
    }

    /// Whether the value of `written` was read, by something that does not read just anything.
    fn is_taken(&self, written: &Trial, place: &Place<'_>) -> Option<bool> {
        let is_elsewhere = |error: &String| {
            error.starts_with("missing field")
                || self.trial(None, place).is_some_and(|without| without.error == written.error)
        };
        if !written.error.as_ref().is_none_or(is_elsewhere) {
            return Some(false);
        }
        let nonsense = json!([[{"\0": null}], 0.5]);
        Some(self.trial(Some(nonsense), place)?.error != written.error)
    }

    /// Whether any value of the Rust type fits `id`, so that one that cannot be seen fits too.
    fn says_only_the_type(&self, id: Id, value: &Value) -> bool {
        let rules = self.guide.rules;
        let mut pending = vec![id];
        let mut seen = HashSet::new();
        while let Some(id) = pending.pop() {
            for rule in if seen.insert(id) { rules.of(id) } else { &[] } {
                match rule {
                    Rule::Type(_) | Rule::Width(..) => {}
                    Rule::Bound(bound, limit)
                        if scalar::is_bound_of_a_type(rules.of(id), *bound, limit) => {}
                    Rule::Ref(id) | Rule::Also(id) => pending.push(*id),
                    Rule::AnyOf(ids) | Rule::OneOf(ids) => pending.extend(ids),
                    Rule::Items { first, rest } => pending.extend(first.iter().chain(rest)),
                    // Serde reads any struct from a list, by no attribute of the user's.
                    Rule::Fields(fields) if !value.is_array() && fields.patterns.is_empty() => {
                        pending.extend(fields.listed.iter().map(|(_, id)| id));
                        pending.extend(if let Others::Fit(id) = fields.others {
                            Some(id)
                        } else {
                            None
                        });
                    }
                    _ => return false,
                }
            }
        }
        self.effort.spend(seen.len()).is_ok()
    }
}
