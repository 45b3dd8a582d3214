//! Changes to an input that keep its JSON well formed, as few changes of bytes do.

use std::sync::OnceLock;

use rand::rngs::SmallRng;
use rand::{RngExt as _, SeedableRng as _};
use serde_json::{Value, json};

/// Changes one line of JSON with a piece of the input or of `target`'s seeds. One time in three it
/// leaves the change to libFuzzer.
pub fn mutate(target: &str, data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = Random(SmallRng::seed_from_u64(seed.into()));
    let changed = (random.below(3) > 0).then(|| with_change(target, &data[..size], &mut random));
    match changed.flatten().filter(|changed| changed.len() <= max_size) {
        Some(changed) => {
            data[..changed.len()].copy_from_slice(changed.as_bytes());
            changed.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

struct Random(SmallRng);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound.max(1))
    }
}

/// A value, and the key that it stood under.
type Piece = (String, Value);

fn with_change(target: &str, input: &[u8], random: &mut Random) -> Option<String> {
    let mut lines: Vec<_> = str::from_utf8(input).ok()?.split('\n').map(str::to_owned).collect();
    let with_json: Vec<_> = (0..lines.len()).filter(|&at| lines[at].contains(['{', '['])).collect();
    let line = &mut lines[*with_json.get(random.below(with_json.len()))?];
    let (prefix, mut root) = json_of(line)?;
    let own = if random.below(3) == 0 { pieces_of(&root) } else { Vec::new() };
    let pieces = if own.is_empty() { pieces_of_seeds(target) } else { &own };
    let (key, piece) = pieces[random.below(pieces.len())].clone();

    match (random.below(8), some_node(&mut root, random)) {
        (0, node) => *node = json!({key: node.take()}),
        (1, node) => *node = json!({key: [node.take(), piece]}),
        (2, Value::Object(fields)) => fields.retain(|_, _| random.below(3) > 0),
        (2, Value::Array(items)) => items.retain(|_| random.below(3) > 0),
        (3..7, Value::Object(fields)) => drop(fields.insert(key, piece)),
        (3..7, Value::Array(items)) => items.insert(random.below(items.len() + 1), piece),
        (_, node) => *node = piece,
    }
    *line = format!("{prefix}{root}");
    Some(lines.join("\n"))
}

/// What comes before a line's JSON, such as `data: `, and the JSON.
fn json_of(line: &str) -> Option<(&str, Value)> {
    let (prefix, json) = line.split_at(line.find(['{', '['])?);
    Some((prefix, serde_json::from_str(json).ok()?))
}

fn some_node<'a>(value: &'a mut Value, random: &mut Random) -> &'a mut Value {
    let children = value.as_object().map(|fields| fields.len()).or(value.as_array().map(Vec::len));
    let children = children.unwrap_or(0);
    if children == 0 || random.below(4) == 0 {
        return value;
    }
    let child = match value {
        Value::Object(fields) => fields.values_mut().nth(random.below(children)),
        list => list.get_mut(random.below(children)),
    };
    some_node(child.unwrap(), random)
}

fn pieces_of(root: &Value) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut pending = vec![("a", root)];
    while let Some((key, value)) = pending.pop() {
        pieces.push((key.to_owned(), value.clone()));
        pending.extend(value.as_object().into_iter().flatten().map(|(key, v)| (key.as_str(), v)));
        pending.extend(value.as_array().into_iter().flatten().map(|item| ("a", item)));
    }
    pieces
}

fn pieces_of_seeds(target: &str) -> &'static [Piece] {
    static PIECES: OnceLock<Vec<Piece>> = OnceLock::new();
    PIECES.get_or_init(|| {
        let seeds = std::fs::read_dir(format!("{}/seeds/{target}", env!("CARGO_MANIFEST_DIR")));
        let read = |seed: std::fs::DirEntry| std::fs::read_to_string(seed.path()).unwrap();
        let text: String = seeds.unwrap().flatten().map(read).collect();
        text.lines().filter_map(json_of).flat_map(|(_, root)| pieces_of(&root)).collect()
    })
}
