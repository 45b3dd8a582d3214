//! Reading the answer in a reply, and never a draft of it.
//!
//! Nothing tells a draft from an answer for certain: not its length, its place or a fence around it.
//! So a reply must make only one attempt, outside its thoughts.

use serde_json::Value;

use super::pieces::{self, Piece};
use super::read::within;
use super::{Schema, SchemaError, json};
use crate::limits::Limits;

/// More than any real answer has, and a bound on what a strange one makes us keep and parse.
const MAX_PIECES: usize = 1000;
/// How a sentence goes on when it takes back what it has just quoted.
const RETRACTIONS: [&str; 6] = ["but", "however", "though", "although", "yet", "until"];

/// What a reply holds.
pub(crate) enum Found {
    Answer(Value),
    /// One attempt, which does not fit.
    Invalid(SchemaError),
    /// No attempt, or none that is sure to be final.
    Nothing(&'static str),
}

impl Schema {
    /// Like [`Schema::read`], but takes thoughts, code fences and prose around the JSON, and a
    /// missing wrapper.
    ///
    /// # Errors
    /// What is wrong, in words that the model can act on.
    pub fn read_answer(&self, text: &str, limits: &Limits) -> Result<Value, SchemaError> {
        match self.find_answer(text, limits) {
            Found::Answer(value) => Ok(value),
            Found::Invalid(problem) => Err(problem),
            Found::Nothing(why) => Err(SchemaError(why.into())),
        }
    }

    pub(crate) fn find_answer(&self, text: &str, limits: &Limits) -> Found {
        const SEVERAL: Found =
            Found::Nothing("the answer holds more than one JSON value; give the final one alone");
        let read = |json: &str| self.accepted_answer(json::parse(json, limits)?.value, limits);
        let found =
            |read: Result<Value, SchemaError>| read.map_or_else(Found::Invalid, Found::Answer);
        if let Err(problem) = within(text, limits.reply_bytes) {
            return Found::Invalid(problem);
        }
        if let Ok(parsed) = json::parse(text, limits) {
            return found(self.accepted_answer(parsed.value, limits));
        }
        let Some(said) = pieces::scan(text, MAX_PIECES) else { return SEVERAL };
        let readings = said.pieces.iter().map(|piece| (piece, read(piece.json)));
        let mut attempts =
            readings.filter(|(piece, read)| read.is_ok() || self.is_attempt(piece.json));
        let Some((mut last, answer)) = attempts.next() else {
            return match (&said.pieces[..], said.end.trim()) {
                ([], end) if pieces::is_scalar(end) => found(read(end)),
                ([], _) => Found::Nothing("the answer holds no JSON"),
                ([first, ..], _) => found(read(first.json)),
            };
        };
        for (piece, other) in attempts {
            if other != answer {
                return SEVERAL;
            }
            last = piece;
        }
        if is_taken_back(last) {
            return Found::Nothing("the answer quotes JSON and goes on; give the final JSON alone");
        }
        match last_word(said.end).map(read) {
            Some(Ok(other)) if answer.as_ref() != Ok(&other) => SEVERAL,
            _ => found(answer),
        }
    }

    /// Whether `json`, which does not fit, was meant to. A stray `{}`, `[]` or `[1]` was not.
    fn is_attempt(&self, json: &str) -> bool {
        let inside = json[1..].trim_end_matches(['}', ']']).trim();
        let is_citation = inside.len() <= 2 && inside.bytes().all(|byte| byte.is_ascii_digit());
        match json.as_bytes()[0] {
            b'{' => json.len() < 2 || !inside.is_empty(),
            b'[' => json.contains('{') || self.is_wrapped() && !is_citation,
            _ => self.is_wrapped(),
        }
    }
}

fn is_taken_back(piece: &Piece<'_>) -> bool {
    let line = piece.after.lines().next().unwrap_or_default();
    let word = line.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
    word.is_some_and(|word| RETRACTIONS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

/// The scalar that `text` ends in, on a line of its own or after a colon.
fn last_word(text: &str) -> Option<&str> {
    let word = text.trim_end().rsplit(['\n', ':']).next()?;
    Some(word.trim_matches([' ', '*', '`']).trim_end_matches('.'))
        .filter(|word| pieces::is_scalar(word))
}
