//! Turns a `tokenizer.json` into the metadata of a GGUF file.

use crate::weights::read_json;
use candle_core::quantized::gguf_file::Value;
use candle_core::{Result, bail};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::Path;

#[derive(Deserialize)]
struct TokenizerFile {
    model: Bpe,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    pre_tokenizer: serde_json::Value,
}

#[derive(Deserialize)]
struct Bpe {
    vocab: HashMap<String, usize>,
    merges: Vec<Merge>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct AddedToken {
    id: usize,
    content: String,
}

/// The tokenizer as GGUF holds it, padded to the `rows` of the embedding.
pub(super) fn metadata(folder: &Path, rows: usize) -> Result<Vec<(&'static str, Value)>> {
    const NORMAL: i32 = 1;
    const CONTROL: i32 = 3;
    const UNUSED: i32 = 5;

    let file: TokenizerFile = read_json(&folder.join("tokenizer.json"))?;
    let steps = &file.pre_tokenizer["pretokenizers"];
    let splitter = if file.pre_tokenizer["type"] == "ByteLevel" {
        "gpt-2"
    } else if steps[0]["type"] == "Digits" && steps[1]["type"] == "ByteLevel" {
        "smollm"
    } else {
        bail!("its tokenizer splits text neither as SmolLM's nor as GPT-2's does");
    };

    let mut tokens: Vec<_> = (0..rows).map(|id| (format!("[PAD{id}]"), UNUSED)).collect();
    let normal = file.model.vocab.into_iter().map(|(text, id)| (id, text, NORMAL));
    let added = file.added_tokens.into_iter().map(|token| (token.id, token.content, CONTROL));
    for (id, text, kind) in normal.chain(added) {
        let Some(slot) = tokens.get_mut(id) else {
            bail!("its tokenizer has more tokens than its embedding has rows");
        };
        *slot = (text, kind);
    }
    let id_of = |marker: &str| match tokens.iter().position(|(text, _)| text == marker) {
        Some(id) => Ok(Value::U32(id as u32)),
        None => bail!("it has no `{marker}` token, and only ChatML models run in process"),
    };
    let (start, end) = (id_of("<|im_start|>")?, id_of("<|im_end|>")?);
    let merges = file.model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(pair) => Value::String(pair),
        Merge::Pair(left, right) => Value::String(format!("{left} {right}")),
    });
    let (texts, kinds) =
        tokens.into_iter().map(|(text, kind)| (Value::String(text), Value::I32(kind))).unzip();
    Ok(vec![
        ("tokenizer.ggml.model", Value::String("gpt2".into())),
        ("tokenizer.ggml.pre", Value::String(splitter.into())),
        ("tokenizer.ggml.tokens", Value::Array(texts)),
        ("tokenizer.ggml.token_type", Value::Array(kinds)),
        ("tokenizer.ggml.merges", Value::Array(merges.collect())),
        ("tokenizer.ggml.bos_token_id", start),
        ("tokenizer.ggml.eos_token_id", end),
        ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
    ])
}
