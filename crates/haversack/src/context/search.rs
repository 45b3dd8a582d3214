//! The tool with which a model finds deferred tools.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, OnceLock};

use haversack_wire::{Content, Schema, ToolSpec, Visibility};
use serde_json::{Value, json};

use super::Context;
use super::definition::ToolDefinition;
use super::tool::{AnyTool, Arguments, Tool};
use super::tool_error::ToolError;
use crate::machine::SEARCH_TOOLS;
use crate::store::ranking::{query_terms, rarity, weighted_terms};

const DESCRIPTION: &str = "Finds tools that are not loaded yet, and loads the best matches so \
    that you can call them. Search once for each thing that you need to do.";
const BEST: usize = 5;
const MOST_BY_NAME: usize = 10;

#[derive(Clone)]
pub(super) struct SearchTool {
    name: String,
    index: Arc<Index>,
    /// What the request offered, if it is known. A hook may have left some tools out.
    offered: Option<Arc<[ToolSpec]>>,
}

impl SearchTool {
    /// `None` if none of `tools` is deferred.
    pub(super) fn over(tools: &[AnyTool]) -> Option<Self> {
        let deferred = tools.iter().map(AnyTool::definition).filter(|it| it.is_deferred());
        let specs: Vec<ToolSpec> = deferred.map(|it| it.spec().clone()).collect();
        if specs.is_empty() {
            return None;
        }
        let mut name = SEARCH_TOOLS.to_owned();
        while tools.iter().any(|tool| tool.name() == name) {
            name.push('_');
        }
        Some(Self { name, index: Arc::new(Index { specs, terms: OnceLock::new() }), offered: None })
    }

    pub(super) fn among(&self, offered: Arc<[ToolSpec]>) -> Self {
        Self { offered: Some(offered), ..self.clone() }
    }

    fn find(&self, query: &str) -> Vec<&str> {
        let offered: Option<HashSet<&str>> =
            self.offered.as_ref().map(|specs| specs.iter().map(ToolSpec::name).collect());
        let is_offered = |name: &&str| offered.as_ref().is_none_or(|names| names.contains(name));
        let mut ranked = self.index.ranked(query);
        ranked.retain(is_offered);

        // A word such as `add` may be a tool's name by chance, so a name only adds to the matches.
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
        let words: HashSet<&str> = query.split(|c| !is_in_name(c)).collect();
        let names = self.index.specs.iter().map(ToolSpec::name).filter(is_offered);
        let mut found: Vec<&str> = names.filter(|name| words.contains(name)).collect();
        found.truncate(MOST_BY_NAME);
        ranked.retain(|name| !found.contains(name));
        let room = BEST.saturating_sub(found.len());
        found.extend(ranked.into_iter().take(room));
        found
    }
}

impl Tool for SearchTool {
    fn definition(&self) -> ToolDefinition {
        static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
            let about = "Keywords for what the tool must do, or the exact names of tools.";
            let query = json!({"type": "string", "description": about});
            let schema =
                json!({"type": "object", "properties": {"query": query}, "required": ["query"]});
            Schema::new(schema).expect("it is a valid schema")
        });
        let definition = ToolDefinition::new(&self.name, DESCRIPTION, SCHEMA.clone());
        definition.with_idempotent(true).with_visibility(Visibility::Search)
    }

    async fn call(&self, _: Context, arguments: Arguments) -> Result<Content, ToolError> {
        let found = self.find(arguments.as_value()["query"].as_str().unwrap_or_default());
        let mut result = json!({"loaded": found});
        if found.is_empty() {
            result["note"] = "No tool matches. Try other words.".into();
        }
        Ok(result.to_string().into())
    }
}

struct Index {
    specs: Vec<ToolSpec>,
    /// Made at the first search: the tools that have each term, with its weight there.
    terms: OnceLock<HashMap<String, Vec<(usize, f64)>>>,
}

impl Index {
    /// The names of the tools that match `query` at all, best first, by BM25.
    fn ranked(&self, query: &str) -> Vec<&str> {
        let terms = self.terms.get_or_init(|| {
            let mut terms: HashMap<String, Vec<_>> = HashMap::new();
            for (tool, spec) in self.specs.iter().enumerate() {
                for (term, weight) in weighted_terms(&text_of(spec)) {
                    terms.entry(term).or_default().push((tool, weight));
                }
            }
            terms
        });
        let mut scores = vec![0.0; self.specs.len()];
        for holders in query_terms(&spaced(query)).iter().filter_map(|term| terms.get(term)) {
            let rarity = rarity(holders.len() as u64, self.specs.len() as u64);
            holders.iter().for_each(|(tool, weight)| scores[*tool] += rarity * weight);
        }
        let scored = self.specs.iter().map(ToolSpec::name).zip(scores);
        let mut ranked: Vec<_> = scored.filter(|(_, score)| *score > 0.0).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(name, _)| name).collect()
    }
}

/// All the words of a tool: its name and description, and those of its parameters.
fn text_of(spec: &ToolSpec) -> String {
    let mut words = vec![spec.name(), spec.description()];
    let mut unread = vec![spec.schema().as_value()];
    while let Some(schema) = unread.pop() {
        words.extend(schema["description"].as_str());
        words.extend(schema["const"].as_str());
        words.extend(schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str));
        for (name, inner) in
            ["properties", "$defs"].iter().flat_map(|it| schema[it].as_object()).flatten()
        {
            words.push(name);
            unread.push(inner);
        }
        let choices = ["anyOf", "oneOf", "allOf"].iter().flat_map(|it| schema[it].as_array());
        unread.extend(choices.flatten().chain(schema.get("items")));
    }
    spaced(&words.join(" "))
}

/// `text`, followed by the pieces of its words in camel case: `GitHub` is found by "github", and
/// `listIssues` by "issues".
fn spaced(text: &str) -> String {
    let mut all = text.to_owned();
    for word in text.split(|c: char| !c.is_alphanumeric()) {
        let pairs = word.char_indices().skip(1).zip(word.chars());
        let humps = pairs.filter(|((_, next), last)| last.is_lowercase() && next.is_uppercase());
        let mut start = 0;
        for ((hump, _), _) in humps {
            all.extend([" ", &word[start..hump]]);
            start = hump;
        }
        if start > 0 {
            all.extend([" ", &word[start..]]);
        }
    }
    all
}
