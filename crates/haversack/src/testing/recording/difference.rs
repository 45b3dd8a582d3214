//! Saying where two requests part ways.

use serde_json::Value;

const MOST_SHOWN: usize = 5;
/// Characters shown of a value, and how many of those come before the first that differs.
const WINDOW: usize = 120;
const LEAD: usize = 40;

pub(super) struct Difference<'a> {
    path: String,
    recorded: &'a Value,
    now: &'a Value,
}

pub(super) fn differences<'a>(recorded: &'a Value, now: &'a Value) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    compare(String::new(), recorded, now, &mut found);
    found
}

fn compare<'a>(path: String, recorded: &'a Value, now: &'a Value, found: &mut Vec<Difference<'a>>) {
    match (recorded, now) {
        _ if recorded == now => {}
        (Value::Object(old), Value::Object(new)) => {
            for name in old.keys().chain(new.keys().filter(|name| !old.contains_key(*name))) {
                compare(format!("{path}.{name}"), &recorded[name], &now[name], found);
            }
        }
        (Value::Array(old), Value::Array(new)) => {
            for index in 0..old.len().max(new.len()) {
                compare(format!("{path}[{index}]"), &recorded[index], &now[index], found);
            }
        }
        _ => found.push(Difference { path, recorded, now }),
    }
}

/// A few lines for each of the first differences.
pub(super) fn report(differences: &[Difference<'_>]) -> String {
    let mut lines = String::new();
    for Difference { path, recorded, now } in differences.iter().take(MOST_SHOWN) {
        let recorded = shown(recorded);
        let now = shown(now);
        let same = recorded.chars().zip(now.chars()).take_while(|(old, new)| old == new).count();
        let start = same.saturating_sub(LEAD);
        let recorded = window(&recorded, start);
        let now = window(&now, start);
        let path = path.trim_start_matches('.');
        lines += &format!("  {path}\n    recorded: {recorded}\n    now:      {now}\n");
    }
    if differences.len() > MOST_SHOWN {
        lines += &format!("  and {} more\n", differences.len() - MOST_SHOWN);
    }
    lines
}

fn shown(value: &Value) -> String {
    if value.is_null() { "(nothing)".to_owned() } else { value.to_string() }
}

fn window(text: &str, start: usize) -> String {
    let mut rest = text.chars().skip(start);
    let middle: String = rest.by_ref().take(WINDOW).collect();
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{middle}{}", dots(start > 0), dots(rest.next().is_some()))
}
