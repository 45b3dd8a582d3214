//! The regular expressions of `pattern` and `patternProperties`.
//!
//! Schemas come from strangers and texts from models. The engines that have lookaround backtrack,
//! with no bound on the time of a match, and those that do not spell `\p{L}{1,255}` out in
//! megabytes. So regex-syntax parses a pattern, and its tree is walked within an [`Effort`].

mod search;
mod spelling;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use regex_syntax::hir::Hir;

use super::effort::{Effort, Exhausted};

/// What the patterns of one schema may weigh together. A Unicode class is short to write, and takes
/// kilobytes; one that ignores case takes milliseconds.
const MAX_WEIGHT: usize = 1_000_000;
const UNICODE_CLASS_WEIGHT: usize = 200;
const CASELESS_CLASS_WEIGHT: usize = 2_000;

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    tree: Hir,
}

impl Pattern {
    /// Whether it matches anywhere in `text`.
    pub(super) fn is_match(&self, text: &str, effort: &Effort) -> Result<bool, Exhausted> {
        search::is_match(&self.tree, text, effort)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

/// The patterns of one schema, each parsed once.
#[derive(Default)]
pub(super) struct Patterns {
    parsed: HashMap<String, Arc<Pattern>>,
    weight: usize,
}

impl Patterns {
    /// Fails with the reason why `source` cannot be enforced.
    pub(super) fn parse(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(pattern) = self.parsed.get(source) {
            return Ok(pattern.clone());
        }
        self.weight += weight(source);
        if self.weight > MAX_WEIGHT {
            return Err("the schema's patterns are too large together".into());
        }
        let tree =
            regex_syntax::parse(&spelling::respelt(source)?).map_err(|error| match error {
                regex_syntax::Error::Parse(error) => error.kind().to_string(),
                regex_syntax::Error::Translate(error) => error.kind().to_string(),
                other => other.to_string(),
            })?;
        let pattern = Arc::new(Pattern { source: source.to_owned(), tree });
        self.parsed.insert(source.to_owned(), pattern.clone());
        Ok(pattern)
    }
}

fn weight(source: &str) -> usize {
    let unicode_classes = source.matches(r"\p").count() + source.matches(r"\P").count();
    let sets_caseless =
        |group: &str| group.chars().take_while(char::is_ascii_alphabetic).any(|c| c == 'i');
    let caseless_classes = match source.split("(?").skip(1).any(sets_caseless) {
        true => source.matches(['[', '\\', '.']).count(),
        false => 0,
    };
    source.len() + unicode_classes * UNICODE_CLASS_WEIGHT + caseless_classes * CASELESS_CLASS_WEIGHT
}
