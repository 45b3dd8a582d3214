//! Checking a value against a schema's rules.

mod fields;
mod unevaluated;

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::effort::Effort;
use super::explain::{self, Path};
use super::pattern::Pattern;
use super::rules::{Id, Rule, Rules};
use super::scalar;
use super::tree::address;

const MAX_PROBLEMS: usize = 8;
/// How many schemas may be open at once, which bounds the stack.
pub(super) const MAX_OPEN: usize = 512;
/// Small values are checked without a table. Past this many references, results are remembered, so
/// that nested unions do not take exponential time.
const REFERENCES_WITHOUT_MEMORY: usize = 64;

pub(super) const TOO_DEEP: &str = "the JSON or its schema is nested too deeply to be checked";
pub(super) const TOO_COSTLY: &str =
    "the JSON takes too long to check against its schema; make it shorter or simpler";

/// Values that the user's own type reads as something that the schema allows.
pub(super) type Vouched = HashMap<Id, HashSet<Value>>;

/// What a value is held to.
#[derive(Clone, Copy)]
pub(super) struct Standard<'a> {
    pub(super) rules: &'a Rules,
    pub(super) effort: &'a Effort,
    pub(super) checks_formats: bool,
    pub(super) vouched: Option<&'a Vouched>,
}

/// What a quick check finds.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) fits: bool,
    /// Whether `2.0` or the like stands for an integer.
    pub(super) has_whole_float: bool,
    /// Whether a struct has a field that it does not list, which may be another name of one it does.
    pub(super) has_unlisted_field: bool,
    pub(super) steps: usize,
}

impl Standard<'_> {
    pub(super) fn examine(self, id: Id, value: &Value) -> Findings {
        let mut checker = Checker::new(self);
        let fits = checker.fits(id, value) && checker.gave_up().is_none();
        Findings { fits, ..checker.findings }
    }

    /// The problems of `value`, in words that a model can act on.
    pub(super) fn check(self, id: Id, value: &Value) -> Result<(), String> {
        let mut checker = Checker::new(self);
        let fits = checker.schema(id, value, Some(&Path::Root));
        match checker.gave_up() {
            Some(why) => Err(why.into()),
            None if fits => Ok(()),
            None => Err(checker.problems.join("; ")),
        }
    }
}

/// Where the value at hand stands, if problems are being reported. `None` asks only whether it fits.
type At<'a> = Option<&'a Path<'a>>;

struct Checker<'a> {
    standard: Standard<'a>,
    findings: Findings,
    problems: Vec<String>,
    open: usize,
    is_too_deep: bool,
    references: usize,
    /// Whether it passed; by schema, value, and whether problems were reported.
    results: HashMap<(Id, usize, bool), bool>,
}

impl<'a> Checker<'a> {
    fn new(standard: Standard<'a>) -> Self {
        Self {
            standard,
            findings: Findings::default(),
            problems: Vec::new(),
            open: 0,
            is_too_deep: false,
            references: 0,
            results: HashMap::new(),
        }
    }

    /// Why no result can be trusted: `not` would have inverted a check that was left undone.
    fn gave_up(&self) -> Option<&'static str> {
        let too_costly = self.standard.effort.is_exhausted().then_some(TOO_COSTLY);
        self.is_too_deep.then_some(TOO_DEEP).or(too_costly)
    }

    fn fits(&mut self, id: Id, value: &Value) -> bool {
        self.schema(id, value, None)
    }

    fn matches(&self, pattern: &Pattern, text: &str) -> bool {
        pattern.is_match(text, self.standard.effort).unwrap_or(false)
    }

    fn fail(&mut self, at: At<'_>, problem: impl FnOnce() -> String) -> bool {
        if let Some(path) = at.filter(|_| self.problems.len() < MAX_PROBLEMS) {
            let problem = format!("{path} {}", problem());
            if !self.problems.contains(&problem) {
                self.problems.push(problem);
            }
        }
        false
    }

    /// Whether `test` holds for all `items`. It goes on after a failure only to report more.
    fn all<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        at: At<'_>,
        mut test: impl FnMut(&mut Self, T) -> bool,
    ) -> bool {
        let mut passed = true;
        for item in items {
            passed &= test(self, item);
            if !passed && (at.is_none() || self.problems.len() == MAX_PROBLEMS) {
                break;
            }
        }
        passed
    }

    fn schema(&mut self, id: Id, value: &Value, at: At<'_>) -> bool {
        self.is_too_deep |= self.open == MAX_OPEN;
        if self.gave_up().is_some() {
            return false;
        }
        let vouched = self.standard.vouched.and_then(|vouched| vouched.get(&id));
        if vouched.is_some_and(|values| values.contains(value)) {
            return true;
        }
        self.findings.steps += 1;
        self.open += 1;
        let mut passed = true;
        for rule in self.standard.rules.of(id) {
            // A bound that has failed is at least as tight as the type's width.
            passed &=
                (!passed && matches!(rule, Rule::Width(..))) || self.rule(id, rule, value, at);
            // After a wrong type, the other rules would only say the same again.
            if !passed && (at.is_none() || matches!(rule, Rule::Type(_))) {
                break;
            }
        }
        self.open -= 1;
        passed
    }

    fn rule(&mut self, id: Id, rule: &Rule, value: &Value, at: At<'_>) -> bool {
        match (rule, value) {
            (Rule::Fields(rule), Value::Object(fields)) => self.fields(rule, fields, at),
            (Rule::Keys(id), Value::Object(fields)) => self.keys(*id, fields, at),
            (Rule::Items { first, rest }, Value::Array(items)) => {
                self.items(first, *rest, items, at)
            }
            (Rule::UnevaluatedFields(others), Value::Object(_))
            | (Rule::UnevaluatedItems(others), Value::Array(_)) => {
                self.unevaluated(id, *others, value, at)
            }
            (Rule::Ref(id), _) => self.remembered(*id, value, at),
            (Rule::Also(id), _) => self.schema(*id, value, at),
            (Rule::AnyOf(branches), _) => self.union(branches, false, value, at),
            (Rule::OneOf(branches), _) => self.union(branches, true, value, at),
            (Rule::If(test, then, or), _) => {
                let branch = if self.fits(*test, value) { then } else { or };
                branch.is_none_or(|id| self.schema(id, value, at))
            }
            (Rule::Dependent(name, id), _) => {
                value.get(name).is_none() || self.schema(*id, value, at)
            }
            _ => self.holds(rule, value) || self.fail(at, || explain::broken(rule, value)),
        }
    }

    /// The rules that are broken as a whole.
    fn holds(&mut self, rule: &Rule, value: &Value) -> bool {
        match (rule, value) {
            (Rule::Not(id), _) => !self.fits(*id, value),
            (Rule::Contains(id, least, most), Value::Array(items)) => {
                let count = items.iter().filter(|item| self.fits(*id, item)).count();
                (*least..=*most).contains(&(count as u64))
            }
            (Rule::Pattern(pattern), Value::String(text)) => self.matches(pattern, text),
            (Rule::Format(_) | Rule::Width(..), _) if !self.standard.checks_formats => true,
            (Rule::Type(types), Value::Number(number)) if number.is_f64() => {
                self.findings.has_whole_float |= !types.contains(&"number");
                scalar::holds(rule, value)
            }
            _ => scalar::holds(rule, value),
        }
    }

    fn remembered(&mut self, id: Id, value: &Value, at: At<'_>) -> bool {
        self.references += 1;
        if self.references < REFERENCES_WITHOUT_MEMORY {
            return self.schema(id, value, at);
        }
        let key = (id, address(value), at.is_some());
        if let Some(&passed) = self.results.get(&key) {
            return passed;
        }
        let passed = self.schema(id, value, at);
        self.results.insert(key, passed);
        passed
    }

    fn union(&mut self, branches: &[Id], exactly_one: bool, value: &Value, at: At<'_>) -> bool {
        let mut rest = branches.iter().copied();
        if !rest.any(|id| self.fits(id, value)) {
            return at.is_some() && self.report_union(branches, value, at);
        }
        if exactly_one && rest.any(|id| self.fits(id, value)) {
            return self.fail(at, || {
                "fits more than one of its allowed forms, and must fit exactly one".into()
            });
        }
        true
    }

    fn report_union(&mut self, branches: &[Id], value: &Value, at: At<'_>) -> bool {
        let rules = self.standard.rules;
        match explain::intended(rules, branches, value) {
            Some(id) if !self.schema(id, value, at) => false,
            _ => self.fail(at, || explain::no_branch(rules, branches, value)),
        }
    }

    fn items(&mut self, first: &[Id], rest: Option<Id>, items: &[Value], at: At<'_>) -> bool {
        self.all(items.iter().enumerate(), at, |this, (index, item)| {
            let path = at.map(|parent| Path::Item(parent, index));
            first.get(index).copied().or(rest).is_none_or(|id| this.schema(id, item, path.as_ref()))
        })
    }
}
