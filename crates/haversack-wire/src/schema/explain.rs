//! Saying what is wrong with a value, so that a model can put it right.

use std::fmt;

use serde_json::Value;

use super::rules::{Bound, Fields, Id, Rule, Rules};
use super::scalar;

const MAX_LISTED: usize = 24;
const MAX_QUOTED_CHARS: usize = 60;

/// The way from the root to a value. It prints as the subject of a sentence.
pub(super) enum Path<'a> {
    Root,
    Field(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
    /// A field's name, as opposed to its value.
    Key(&'a Path<'a>, &'a str),
}

impl Path<'_> {
    fn steps(&self) -> String {
        match self {
            Self::Root => String::new(),
            Self::Item(parent, index) => format!("{}[{index}]", parent.steps()),
            Self::Field(Self::Root, name) | Self::Key(Self::Root, name) => shortened(name),
            Self::Field(parent, name) | Self::Key(parent, name) => {
                format!("{}.{}", parent.steps(), shortened(name))
            }
        }
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => f.write_str("the JSON"),
            Self::Key(..) => write!(f, "the name of `{}`", self.steps()),
            _ => write!(f, "`{}`", self.steps()),
        }
    }
}

/// What `rule` wants that `value` is not.
pub(super) fn broken(rule: &Rule, value: &Value) -> String {
    let expected = match rule {
        Rule::Type(types) => either(types.iter().map(|kind| with_article(kind))),
        Rule::Enum(allowed) => either(allowed.iter().map(Value::to_string)),
        Rule::Bound(Bound::AtLeast, limit) => format!("at least {limit}"),
        Rule::Bound(Bound::AtMost, limit) => format!("at most {limit}"),
        Rule::Bound(Bound::Above, limit) => format!("greater than {limit}"),
        Rule::Bound(Bound::Below, limit) => format!("less than {limit}"),
        Rule::Width(least, _) if value.as_f64() <= Some(0.0) => format!("at least {least}"),
        Rule::Width(_, most) => format!("at most {most}"),
        Rule::MultipleOf(step) => format!("a multiple of {step}"),
        Rule::Pattern(pattern) => format!("a string that matches the pattern `{pattern}`"),
        Rule::Format(format) => format.expected.to_owned(),
        Rule::Size(kind, least, most) => {
            let unit = match *kind {
                "string" => "character",
                "array" => "item",
                _ => "field",
            };
            return format!(
                "must have {}, not {}",
                amount(*least, *most, unit),
                scalar::size(value)
            );
        }
        Rule::Contains(_, least, most) => {
            return format!(
                "must have {} of the kind in `contains`",
                amount(*least, *most, "item")
            );
        }
        Rule::Unique => {
            let item = value.as_array().and_then(|items| scalar::repeated(items)).unwrap_or(value);
            return format!("must not repeat an item, and has {} twice", shown(item));
        }
        _ => return format!("must not be {}", shown(value)),
    };
    format!("must be {expected}, not {}", shown(value))
}

pub(super) fn unknown_field(rules: &[&Fields]) -> String {
    let names = rules.iter().flat_map(|rule| &rule.listed).map(|(name, _)| format!("`{name}`"));
    let patterns = rules.iter().flat_map(|rule| &rule.patterns);
    let mut known = names
        .chain(patterns.map(|(pattern, _)| format!("a name that matches `{pattern}`")))
        .peekable();
    match known.peek() {
        Some(_) => format!("is unknown (expected {})", either(known)),
        None => "is unknown (expected no fields)".into(),
    }
}

pub(super) fn field_rules<'a>(rules: &[&'a Rule]) -> Vec<&'a Fields> {
    rules
        .iter()
        .filter_map(|rule| if let Rule::Fields(fields) = rule { Some(&**fields) } else { None })
        .collect()
}

/// The branch of a union that `value` was evidently meant to fit, by its type, tag and fields.
pub(super) fn intended(rules: &Rules, branches: &[Id], value: &Value) -> Option<Id> {
    let likeness = |id: Id| {
        let branch = rules.in_place(id, false);
        let rules_it_out = |rule: &&Rule| match rule {
            Rule::Type(types) => {
                !(scalar::is_of(types, value) || value.is_number() && types.contains(&"integer"))
            }
            Rule::Enum(_) => !scalar::holds(rule, value),
            _ => false,
        };
        if branch.iter().any(rules_it_out) {
            return None;
        }
        let mut shared_fields = 0;
        for (name, id) in field_rules(&branch).into_iter().flat_map(|fields| &fields.listed) {
            let given = value.get(name);
            if tag(rules, *id).is_some_and(|tag| given != Some(tag)) {
                return None;
            }
            shared_fields += usize::from(given.is_some());
        }
        Some((shared_fields, id))
    };
    let mut likely: Vec<_> = branches.iter().copied().filter_map(likeness).collect();
    likely.sort_unstable();
    match likely.as_slice() {
        [.., (second, _), (first, _)] if first == second => None,
        likely => likely.last().map(|&(_, id)| id),
    }
}

/// The forms that a union allows, when `value` resembles none of them.
pub(super) fn no_branch(rules: &Rules, branches: &[Id], value: &Value) -> String {
    let forms = branches.iter().flat_map(|&id| forms(rules, id));
    format!("must be {}, not {}", either(forms), shown(value))
}

fn forms(rules: &Rules, id: Id) -> Vec<String> {
    let branch = rules.in_place(id, false);
    let mut marks = Vec::new();
    for fields in field_rules(&branch) {
        marks.extend(fields.required.iter().map(|name| {
            match fields.schema_of(name).and_then(|id| tag(rules, id)) {
                Some(tag) => format!("\"{name}\": {tag}"),
                None => format!("\"{name}\": …"),
            }
        }));
    }
    let values = branch
        .iter()
        .find_map(|rule| if let Rule::Enum(values) = rule { Some(values) } else { None });
    let types = branch
        .iter()
        .find_map(|rule| if let Rule::Type(types) = rule { Some(types) } else { None });
    match (values, types) {
        (Some(values), _) => values.iter().map(Value::to_string).collect(),
        _ if !marks.is_empty() => vec![format!("{{{}}}", marks.join(", "))],
        (_, Some(types)) => types.iter().map(|kind| with_article(kind)).collect(),
        _ => vec!["another form that the schema allows".into()],
    }
}

/// The only value that a schema allows.
pub(super) fn tag(rules: &Rules, id: Id) -> Option<&Value> {
    rules.of(id).iter().find_map(|rule| match rule {
        Rule::Enum(values) if values.len() == 1 => values.first(),
        _ => None,
    })
}

fn either(choices: impl IntoIterator<Item = String>) -> String {
    let mut listed = Vec::new();
    for choice in choices {
        if listed.len() == MAX_LISTED {
            listed.push("another that the schema lists".into());
            break;
        }
        if !listed.contains(&choice) {
            listed.push(choice);
        }
    }
    match listed.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} or {last}", rest.join(", ")),
        None => "left out".into(),
    }
}

fn amount(least: u64, most: u64, unit: &str) -> String {
    let counted = |count: u64| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    match (least, most) {
        _ if least == most => format!("exactly {}", counted(least)),
        (_, u64::MAX) => format!("at least {}", counted(least)),
        (0, _) => format!("at most {}", counted(most)),
        _ => format!("{least} to {}", counted(most)),
    }
}

fn with_article(kind: &str) -> String {
    match kind {
        "null" => kind.to_owned(),
        "integer" | "array" | "object" => format!("an {kind}"),
        _ => format!("a {kind}"),
    }
}

fn shown(value: &Value) -> String {
    shortened(&value.to_string())
}

fn shortened(text: &str) -> String {
    cut(text, MAX_QUOTED_CHARS)
}

/// At most `chars` characters of `text`: what a model wrote may be megabytes long.
pub(super) fn cut(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
