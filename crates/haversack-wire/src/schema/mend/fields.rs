//! Mending an object: the names of its fields, their values, and those that mean "left out".

use serde_json::{Map, Value};

use super::Mender;
use super::near_miss::means_nothing;
use super::place::Place;
use crate::schema::explain;
use crate::schema::kinds::Kinds;
use crate::schema::rules::{Fields, Id, Others};

impl<'a> Mender<'a> {
    pub(super) fn fields(
        &mut self,
        rule: &'a Fields,
        object: &Value,
        place: &Place<'_>,
    ) -> Option<Value> {
        let mut mended: Option<Value> = None;
        for (key, field) in object.as_object()? {
            self.effort.spend(1).ok()?;
            let siblings = mended.as_ref().unwrap_or(object).as_object()?;
            let listed = rule.schema_of(key);
            let name =
                listed.is_none().then(|| self.real_name(rule, key, siblings, place)).flatten();
            let others = if let Others::Fit(id) = rule.others { Some(id) } else { None };
            let id = listed.or_else(|| rule.schema_of(name?));
            let Some(id) = id.or_else(|| rule.matching(key, self.effort).next()).or(others) else {
                continue;
            };
            let here =
                Place::Field { parent: place, siblings, written: key, name: name.unwrap_or(key) };
            let is_optional =
                (listed.is_some() || name.is_some()) && !rule.requires(name.unwrap_or(key));
            let is_left_out = |this: &Self| is_optional && this.is_left_out(id, field);
            // A null is what strict mode forces. A word for nothing may mean more to the user's type.
            let value = if field.is_null() && is_left_out(self) {
                None
            } else {
                self.mend(id, field, &here)
            };
            let is_left_out = value.is_none() && is_left_out(self);
            if value.is_none() && name.is_none() && !is_left_out {
                continue;
            }
            if mended.is_none() {
                mended = self.copy(object);
            }
            let fields = mended.as_mut()?.as_object_mut()?;
            if is_left_out {
                self.effort.spend(fields.len() / 16).ok()?;
                fields.shift_remove(key);
                continue;
            }
            fields.extend(value.map(|value| (key.clone(), value)));
            if let Some(name) = name {
                rename(fields, key, name);
            }
        }
        mended
    }

    /// Whether `field` is how a model skips a field that it may skip, but not give this value.
    fn is_left_out(&self, id: Id, field: &Value) -> bool {
        let takes_text = self.guide.rules.kinds(id).has(Kinds::FREE_TEXT);
        (field.is_null() || !takes_text && field.as_str().is_some_and(means_nothing))
            && !self.fits(id, field)
    }

    /// The listed field that is absent, and that `key` is a stand-in or an alias for.
    fn real_name(
        &mut self,
        rule: &'a Fields,
        key: &str,
        fields: &Map<String, Value>,
        place: &Place<'_>,
    ) -> Option<&'a str> {
        let name = self.guide.stand_ins.name_of(key).filter(|name| rule.schema_of(name).is_some());
        name.or_else(|| self.aliased_field(rule, key, fields, place))
            .filter(|name| !fields.contains_key(*name))
    }

    /// Whether a field of `object` names another variant than `branch`. Going into every variant of
    /// a recursive enum would take exponential time.
    pub(super) fn has_another_tag(
        &mut self,
        branch: Id,
        object: &Value,
        place: &Place<'_>,
    ) -> bool {
        let Some(siblings) = object.as_object() else { return false };
        let rules = self.guide.rules;
        let listed = explain::field_rules(&rules.in_place(branch, false)).into_iter();
        listed.flat_map(|rule| &rule.listed).any(|(name, id)| {
            let (Some(tag), Some(given)) = (explain::tag(rules, *id), siblings.get(name)) else {
                return false;
            };
            let here = Place::Field { parent: place, siblings, written: name, name };
            let mended = self.mend(*id, given, &here);
            !given.is_null() && mended.as_ref().unwrap_or(given) != tag
        })
    }
}

/// The field keeps its place among the others.
fn rename(fields: &mut Map<String, Value>, key: &str, name: &str) {
    let renamed =
        |(own, field): (String, Value)| (if own == key { name.into() } else { own }, field);
    *fields = std::mem::take(fields).into_iter().map(renamed).collect();
}
