//! Putting right what a model wrote, where it can mean only one thing.
//!
//! Mending decides nothing: its result is checked like any other value.

mod attributes;
mod fields;
mod near_miss;
mod place;
mod probe;

use std::collections::HashMap;

use serde_json::Value;

use self::place::Place;
pub use self::probe::Probe;
pub(super) use self::probe::Reader;
use super::check::{MAX_OPEN, Standard, TOO_COSTLY, TOO_DEEP, Vouched};
use super::effort::{self, Effort};
use super::explain;
use super::kinds::Kinds;
use super::names::StandIns;
use super::rules::{Id, Rule, Rules};
use super::scalar;
use crate::limits::Limits;

/// One change can bring another to light, since serde stops at the first thing that it cannot read.
const MAX_ROUNDS: usize = 6;
/// Copying is this many times cheaper than checking.
const BYTES_PER_STEP: usize = 16;

/// What is known of the values that a model is to write.
#[derive(Clone, Copy)]
pub(super) struct Guide<'a> {
    pub(super) rules: &'a Rules,
    pub(super) stand_ins: &'a StandIns,
    pub(super) reader: Option<Reader>,
    pub(super) is_wrapped: bool,
    pub(super) limits: &'a Limits,
}

impl Guide<'_> {
    /// Mends `value` and checks it. Says whether it has changed.
    pub(super) fn mend_and_check(self, value: &mut Value) -> Result<bool, String> {
        let effort = Effort::for_value(value);
        let mut mender = Mender::new(self, &effort);
        let found = mender.standard().examine(Rules::FOR_MODEL, value);
        let has_other_names = self.reader.is_some() || !self.stand_ins.is_empty();
        if found.fits && !found.has_whole_float && !(found.has_unlisted_field && has_other_names) {
            return Ok(false);
        }
        for round in 0..MAX_ROUNDS {
            mender = Mender { room: mender.room, ..Mender::new(self, &effort) };
            match mender.mend(Rules::FOR_MODEL, value, &Place::Root) {
                _ if mender.is_too_deep => return Err(TOO_DEEP.into()),
                Some(mended) => *value = mended,
                None => {
                    mender.standard().check(Rules::FOR_MODEL, value)?;
                    return mender.inexact.map_or(Ok(round > 0), Err);
                }
            }
        }
        Err(TOO_COSTLY.into())
    }
}

/// One round of mending.
struct Mender<'a> {
    guide: Guide<'a>,
    effort: &'a Effort,
    vouched: Vouched,
    /// Whether a key is an alias of the field that has a schema.
    aliases: HashMap<(Id, String), bool>,
    /// How many values have been read as something else than what was written.
    conversions: usize,
    /// The memory that is left for JSON that was written inside strings.
    room: usize,
    /// What to say of an integer whose digits were lost in parsing.
    inexact: Option<String>,
    open: usize,
    is_too_deep: bool,
}

impl<'a> Mender<'a> {
    fn new(guide: Guide<'a>, effort: &'a Effort) -> Self {
        Self {
            guide,
            effort,
            vouched: Vouched::new(),
            aliases: HashMap::new(),
            conversions: 0,
            room: guide.limits.parsed_answer_bytes(),
            inexact: None,
            open: 0,
            is_too_deep: false,
        }
    }

    fn standard(&self) -> Standard<'_> {
        let vouched = Some(&self.vouched);
        Standard { rules: self.guide.rules, effort: self.effort, checks_formats: true, vouched }
    }

    fn fits(&self, id: Id, value: &Value) -> bool {
        let found = self.standard().examine(id, value);
        self.effort.spend(found.steps).is_ok() && found.fits
    }

    /// A copy of `value`, while there is effort left for one.
    fn copy(&self, value: &Value) -> Option<Value> {
        self.effort.spend(effort::size(value) / BYTES_PER_STEP).ok().map(|()| value.clone())
    }

    /// What should stand at `place` instead of `value`, if anything. `id` is all that applies there.
    fn mend(&mut self, id: Id, value: &Value, place: &Place<'_>) -> Option<Value> {
        let kinds = self.guide.rules.kinds(id);
        if kinds.admits(value) && (value.is_object() || value.is_array()) {
            return self.inside(id, value, place);
        }
        if kinds.admits(value) && value.is_f64() && !kinds.has(Kinds::FRACTION) {
            let integer = scalar::as_integer(value);
            if integer.is_none() {
                self.inexact = Some(format!("{value} is too large to be read as an exact integer"));
            }
            return integer.map(Value::from);
        }
        let is_plain = kinds.admits(value) && (!value.is_string() || kinds.has(Kinds::FREE_TEXT));
        if is_plain || self.fits(id, value) {
            return None;
        }
        let meant = match self.as_the_type_reads(id, value, place) {
            Some(verdict) => verdict?,
            None => self.near_miss(id, value.as_str()?)?,
        };
        self.conversions += 1;
        let is_nested = meant.is_object() || meant.is_array();
        is_nested.then(|| self.inside(id, &meant, place)).flatten().or(Some(meant))
    }

    /// Mends the parts of a list or an object.
    fn inside(&mut self, id: Id, value: &Value, place: &Place<'_>) -> Option<Value> {
        self.is_too_deep |= self.open == MAX_OPEN;
        if self.is_too_deep || self.effort.spend(1).is_err() {
            return None;
        }
        self.open += 1;
        let mut mended = None;
        for rule in self.guide.rules.of(id) {
            let newest = mended.as_ref().unwrap_or(value);
            mended = self.by_rule(id, rule, newest, place).or(mended);
        }
        self.open -= 1;
        mended
    }

    fn by_rule(
        &mut self,
        id: Id,
        rule: &'a Rule,
        value: &Value,
        place: &Place<'_>,
    ) -> Option<Value> {
        match rule {
            Rule::Fields(rule) => self.fields(rule, value, place),
            Rule::Items { first, rest } => self.items(id, first, *rest, value, place),
            Rule::Ref(id) | Rule::Also(id) => self.inside(*id, value, place),
            Rule::AnyOf(branches) | Rule::OneOf(branches) => self.union(branches, value, place),
            Rule::Dependent(name, id) if value.get(name).is_some() => {
                self.inside(*id, value, place)
            }
            Rule::If(test, then, or) => {
                let branch = if self.fits(*test, value) { then } else { or };
                self.inside((*branch)?, value, place)
            }
            _ => None,
        }
    }

    fn items(
        &mut self,
        id: Id,
        first: &[Id],
        rest: Option<Id>,
        list: &Value,
        place: &Place<'_>,
    ) -> Option<Value> {
        let is_fixed =
            |rule: &Rule| matches!(rule, Rule::Size("array", least, most) if least == most);
        let is_tuple = !first.is_empty() || self.guide.rules.of(id).iter().any(is_fixed);
        let items = list.as_array()?;
        let mut mended = None;
        for (index, item) in items.iter().enumerate() {
            let Some(id) = first.get(index).copied().or(rest) else { break };
            let siblings = mended.as_ref().and_then(Value::as_array).unwrap_or(items);
            let place = if is_tuple {
                Place::InTuple(place, siblings, index)
            } else {
                Place::InList(place)
            };
            if let Some(item) = self.mend(id, item, &place) {
                mended.get_or_insert_with(|| list.clone())[index] = item;
            }
        }
        mended
    }

    /// Mends `value` for the branch that it fits, or else for the only one that it can be made to.
    fn union(&mut self, branches: &[Id], value: &Value, place: &Place<'_>) -> Option<Value> {
        let rules = self.guide.rules;
        let possible = branches.iter().copied().filter(|&id| rules.kinds(id).admits(value));
        let possible: Vec<Id> = possible.collect();
        if let [only] = possible[..] {
            return self.inside(only, value, place);
        }
        if let Some(&fitting) = possible.iter().find(|&&id| self.fits(id, value)) {
            return self.inside(fitting, value, place);
        }
        let intended = explain::intended(rules, &possible, value);
        let mut readings = Vec::new();
        let mut nearest = None;
        for id in possible {
            if self.has_another_tag(id, value, place) {
                continue;
            }
            let before = self.conversions;
            let mended = self.inside(id, value, place);
            if !self.fits(id, mended.as_ref().unwrap_or(value)) {
                // It stays wrong, but the model is told only of what could not be mended.
                nearest = mended.filter(|_| intended == Some(id)).or(nearest);
            } else if self.conversions == before {
                return mended;
            } else if !readings.contains(&mended) {
                readings.push(mended);
            }
        }
        match readings.len() {
            0 => nearest,
            1 => readings.pop()?,
            _ => None,
        }
    }
}
