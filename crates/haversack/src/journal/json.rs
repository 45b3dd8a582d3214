//! Writing and reading a journal's lines.

use std::io;

use haversack_wire::runtime::is_deeper_than;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Deserializer, Result};

/// Three times serde_json's own limit. It bounds the stack.
const MOST_LEVELS: usize = 384;

/// serde_json writes any depth, and a line holds a tool's data some levels down. One line that is
/// deeper than it reads by itself would end a session for good.
pub(super) fn from_str<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).or_else(|error| {
        if !error.to_string().starts_with("recursion limit") || is_deeper_than(json, MOST_LEVELS) {
            return Err(error);
        }
        let mut deserializer = Deserializer::from_str(json);
        deserializer.disable_recursion_limit();
        let read = T::deserialize(&mut deserializer)?;
        deserializer.end().map(|()| read)
    })
}

/// Shares its writer with [`within`], since serde compiles all facts anew for each type of writer.
pub(super) fn to_string(value: &impl Serialize) -> String {
    within(usize::MAX, value).expect("lines have only string keys")
}

/// Gives up on a value of more than `most` bytes, before it has cost much.
pub(super) fn within(most: usize, value: &impl Serialize) -> Option<String> {
    let mut json = Capped { bytes: Vec::with_capacity(128), most };
    serde_json::to_writer(&mut json, value).ok()?;
    String::from_utf8(json.bytes).ok()
}

struct Capped {
    bytes: Vec<u8>,
    most: usize,
}

impl io::Write for Capped {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + more.len() > self.most {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.bytes.write(more)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
