//! The request after a tool call must hand back all that the recorded one did.

use std::collections::{BTreeMap, BTreeSet};

use haversack_testkit::server::Received;
use serde_json::Value;

use crate::Verdict;
use crate::recording::{Exchange, leaves};

/// The fields that only the provider understands, or that it checks on their return. Names are
/// without case and underscores, since Gemini takes both spellings.
const OPAQUE: &str = "id callid tooluseid toolid signature thoughtsignature encryptedcontent \
    encryptedindex data phase namespace format thinking reasoning reasoningcontent reasoningopaque \
    redactedcontent";

pub(crate) fn check(exchange: &Exchange, next: &Exchange, sent: &Received) -> Verdict {
    let events = exchange.events();
    let mut given = opaque(&events);
    // A stream cuts long values into pieces.
    given.values_mut().for_each(|pieces| pieces.push(pieces.concat()));
    let theirs = conversation(&next.request["body"]);
    let ours = conversation(&sent.json());
    let theirs = opaque(&theirs);
    let ours = opaque(&ours);

    let mut missing = BTreeSet::new();
    for (name, values) in &theirs {
        let holds =
            |fields: &Fields, value| fields.get(name).is_some_and(|all| all.contains(value));
        let lost = values.iter().filter(|value| holds(&given, value) && !holds(&ours, value));
        missing.extend(lost.map(|value| format!("{name} {value:.40}")));
    }
    if missing.is_empty() { Ok(()) } else { Err(format!("not echoed: {missing:?}")) }
}

type Fields = BTreeMap<String, Vec<String>>;

fn opaque(values: &[Value]) -> Fields {
    let mut fields = Fields::new();
    for (name, value) in leaves(values) {
        let name = name.replace('_', "").to_lowercase();
        if let Some(text) = value.as_str().filter(|text| !text.is_empty())
            && OPAQUE.split(' ').any(|opaque| opaque == name)
        {
            // Google's SDK sends base64 back in its URL-safe alphabet.
            let text = match &*name {
                "thoughtsignature" => text.replace('-', "+").replace('_', "/"),
                _ => text.to_owned(),
            };
            fields.entry(name).or_default().push(text);
        }
    }
    fields
}

fn conversation(request: &Value) -> [Value; 3] {
    ["messages", "input", "contents"].map(|field| request[field].clone())
}
