//! Checking a value against a schema's rules.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::explain::{self, Path};
use super::rules::{Fields, Id, Others, Rule, Rules};
use super::scalar;
use super::tree::type_of;

const MAX_PROBLEMS: usize = 8;
/// How many schemas may be open at once, which bounds the stack.
const MAX_OPEN: usize = 512;
/// Small values are checked without a table. Past this many references, results are remembered, so
/// that nested unions do not take exponential time.
const REFERENCES_WITHOUT_MEMORY: usize = 64;

/// Checks `value`, and mends what a model gets wrong through no fault of its own: `null` for a field
/// that may be absent, which strict mode forces on it, and `2.0` for an integer.
pub(super) fn check(rules: &Rules, value: &mut Value) -> Result<(), String> {
    let mut checker = Checker::new(rules, false);
    if checker.fits(Rules::ROOT, value) && !checker.is_too_deep {
        return Ok(());
    }
    let mends = Checker::new(rules, true).report(value)?;
    mend(value, &mends);
    Checker::new(rules, false).report(value).map(drop)
}

/// Tells values apart while their tree is not changed.
fn address(value: &Value) -> usize {
    std::ptr::from_ref(value).addr()
}

fn mend(value: &mut Value, mends: &HashSet<usize>) {
    if let Some(integer) = scalar::as_integer(value).filter(|_| mends.contains(&address(value))) {
        *value = integer.into();
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| mend(item, mends)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| mend(field, mends));
            // Removing a field moves the others, so all are judged first.
            let is_absent = |field: &Value| field.is_null() && mends.contains(&address(field));
            let mut absent = fields.values().map(is_absent).collect::<Vec<_>>().into_iter();
            fields.retain(|_, _| absent.next() != Some(true));
        }
        _ => {}
    }
}

/// Where the value at hand stands, if problems are being reported. `None` asks only whether it fits.
type At<'a> = Option<&'a Path<'a>>;

struct Checker<'a> {
    rules: &'a Rules,
    /// Whether to pass what [`mend`] can put right.
    lenient: bool,
    problems: Vec<String>,
    mends: HashSet<usize>,
    open: usize,
    /// Once [`MAX_OPEN`] has been reached, no answer can be trusted: `not` would invert it.
    is_too_deep: bool,
    /// How often a value has passed only because a rule cannot be checked.
    guesses: usize,
    references: usize,
    /// Whether it passed, and by a guess; by schema, value, and whether problems were reported.
    results: HashMap<(Id, usize, bool), (bool, bool)>,
}

impl<'a> Checker<'a> {
    fn new(rules: &'a Rules, lenient: bool) -> Self {
        let (problems, mends, results) = Default::default();
        let (open, is_too_deep, guesses, references) = Default::default();
        Self { rules, lenient, problems, mends, open, is_too_deep, guesses, references, results }
    }

    /// The values to mend, or the problems.
    fn report(mut self, value: &Value) -> Result<HashSet<usize>, String> {
        let passed = self.schema(Rules::ROOT, value, Some(&Path::Root));
        if self.is_too_deep {
            return Err("the JSON or its schema is nested too deeply to be checked".into());
        }
        if passed { Ok(self.mends) } else { Err(self.problems.join("; ")) }
    }

    fn fits(&mut self, id: Id, value: &Value) -> bool {
        self.schema(id, value, None)
    }

    /// Whether it fits without a guess, for where fitting counts against a value.
    fn surely_fits(&mut self, id: Id, value: &Value) -> bool {
        let before = self.guesses;
        self.fits(id, value) && self.guesses == before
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

    fn pass_mended(&mut self, value: &Value, at: At<'_>) -> bool {
        if at.is_some() {
            self.mends.insert(address(value));
        }
        true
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
        if self.is_too_deep {
            return false;
        }
        self.open += 1;
        let mut passed = true;
        for rule in self.rules.of(id) {
            passed &= self.rule(id, rule, value, at);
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
            (Rule::Items { first, rest }, Value::Array(items)) => {
                self.items(first, *rest, items, at)
            }
            (Rule::Ref(id), _) => self.reference(*id, value, at),
            (Rule::Also(id), _) => self.schema(*id, value, at),
            (Rule::AnyOf(branches), _) => self.union(branches, false, value, at),
            // A null that is yet to be removed may make a second branch fit.
            (Rule::OneOf(branches), _) => self.union(branches, !self.lenient, value, at),
            (Rule::Unevaluated(others), Value::Object(fields)) => {
                self.unevaluated(id, *others, fields, at)
            }
            (Rule::Keys(id), Value::Object(fields)) => self.keys(*id, fields, at),
            (Rule::Not(_) | Rule::If(..) | Rule::Dependent(..) | Rule::Contains(..), _) => {
                self.lenient || self.condition(rule, value, at)
            }
            // Nulls that are yet to be removed would be counted.
            (Rule::Size(..), Value::Object(_)) if self.lenient => true,
            (Rule::Unchecked(kind), _) => {
                self.guesses += usize::from(*kind == type_of(value));
                true
            }
            _ => self.scalar(rule, value, at),
        }
    }

    fn scalar(&mut self, rule: &Rule, value: &Value, at: At<'_>) -> bool {
        if scalar::holds(rule, value) {
            return true;
        }
        let wants_integer = matches!(rule, Rule::Type(types) if types.contains(&"integer"));
        if self.lenient && wants_integer && scalar::as_integer(value).is_some() {
            return self.pass_mended(value, at);
        }
        self.fail(at, || explain::broken(rule, value))
    }

    fn condition(&mut self, rule: &Rule, value: &Value, at: At<'_>) -> bool {
        match (rule, value) {
            (Rule::Not(id), _) => {
                !self.surely_fits(*id, value) || self.fail(at, || explain::broken(rule, value))
            }
            (Rule::If(test, then, or), _) => {
                let before = self.guesses;
                let branch = match self.fits(*test, value) {
                    true if self.guesses > before => None,
                    true => *then,
                    false => *or,
                };
                branch.is_none_or(|id| self.schema(id, value, at))
            }
            (Rule::Dependent(name, id), _) => {
                value.get(name).is_none() || self.schema(*id, value, at)
            }
            (Rule::Contains(id, least, most), Value::Array(items)) => {
                let before = self.guesses;
                let count = items.iter().filter(|item| self.fits(*id, item)).count() as u64;
                let most = if self.guesses > before { u64::MAX } else { *most };
                (*least..=most).contains(&count) || self.fail(at, || explain::broken(rule, value))
            }
            _ => true,
        }
    }

    fn reference(&mut self, id: Id, value: &Value, at: At<'_>) -> bool {
        self.references += 1;
        if self.references < REFERENCES_WITHOUT_MEMORY {
            return self.schema(id, value, at);
        }
        let key = (id, address(value), at.is_some());
        if let Some(&(passed, guessed)) = self.results.get(&key) {
            self.guesses += usize::from(guessed);
            return passed;
        }
        let before = self.guesses;
        let passed = self.schema(id, value, at);
        self.results.insert(key, (passed, self.guesses > before));
        passed
    }

    fn union(&mut self, branches: &[Id], exactly_one: bool, value: &Value, at: At<'_>) -> bool {
        let (mut rest, before) = (branches.iter().copied(), self.guesses);
        let Some(fitting) = rest.find(|&id| self.fits(id, value)) else {
            return at.is_some() && self.report_union(branches, value, at);
        };
        if exactly_one && self.guesses == before && rest.any(|id| self.surely_fits(id, value)) {
            return self.fail(at, || {
                "fits more than one of its allowed forms, and must fit exactly one".into()
            });
        }
        // Walked again, for what there is to mend.
        at.is_none() || self.schema(fitting, value, at)
    }

    fn report_union(&mut self, branches: &[Id], value: &Value, at: At<'_>) -> bool {
        let rules = self.rules;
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

    fn fields(&mut self, rule: &Fields, fields: &Map<String, Value>, at: At<'_>) -> bool {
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
        if let Some(id) = listed
            && self.lenient
            && field.is_null()
            && !rule.requires(key)
            && !self.fits(id, field)
        {
            return self.pass_mended(field, at);
        }
        let matching = rule.patterns.iter().filter(|(pattern, _)| pattern.is_match(key));
        let mut schemas = listed.into_iter().chain(matching.map(|&(_, id)| id)).peekable();
        match (schemas.peek(), rule.others) {
            (None, Others::Fit(id)) => self.schema(id, field, at),
            (None, Others::Forbidden) => self.fail(at, || explain::unknown_field(&[rule])),
            _ => schemas.all(|id| self.schema(id, field, at)),
        }
    }

    fn unevaluated(
        &mut self,
        id: Id,
        others: Others,
        fields: &Map<String, Value>,
        at: At<'_>,
    ) -> bool {
        let rules = self.rules.in_place(id, true);
        let takes_the_rest = |rule: &&Rule| matches!(rule, Rule::Unevaluated(Others::Fit(own)) if Others::Fit(*own) != others);
        if rules.iter().any(takes_the_rest) {
            return true;
        }
        let known = explain::field_rules(&rules);
        let unknown = fields.iter().filter(|(key, _)| !known.iter().any(|rule| rule.mentions(key)));
        self.all(unknown, at, |this, (key, field)| {
            let path = at.map(|parent| Path::Field(parent, key));
            match others {
                Others::Fit(id) => this.schema(id, field, path.as_ref()),
                _ => this.fail(path.as_ref(), || explain::unknown_field(&known)),
            }
        })
    }

    fn keys(&mut self, id: Id, fields: &Map<String, Value>, at: At<'_>) -> bool {
        self.all(fields.keys(), at, |this, key| {
            // The key's value is a temporary, whose address must not be remembered.
            let mut checker = Checker { open: this.open, ..Checker::new(this.rules, false) };
            let path = at.map(|parent| Path::Key(parent, key));
            let passed = checker.schema(id, &key.as_str().into(), path.as_ref());
            this.is_too_deep |= checker.is_too_deep;
            this.guesses += checker.guesses;
            let room = MAX_PROBLEMS - this.problems.len();
            this.problems.extend(checker.problems.into_iter().take(room));
            passed
        })
    }
}
