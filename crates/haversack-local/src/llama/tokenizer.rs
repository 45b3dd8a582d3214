//! Turns a folder's tokenizer and chat template into the metadata of a GGUF file.

use super::config::Config;
use crate::weights::{read_json, read_text};
use candle_core::quantized::gguf_file::Value;
use candle_core::{Result, bail};
use serde::Deserialize;
use std::collections::HashMap;
use std::path::Path;

/// Where a chat template is, and where it was before Transformers gave it a file.
pub(crate) const TEMPLATE_FILE: &str = "chat_template.jinja";
pub(crate) const SETTINGS_FILE: &str = "tokenizer_config.json";

pub(crate) const CHATML_START: &str = "<|im_start|>";
pub(crate) const CHATML_END: &str = "<|im_end|>";

// GGUF's kinds of token.
pub(crate) const NORMAL: i32 = 1;
pub(crate) const CONTROL: i32 = 3;
pub(crate) const USER_DEFINED: i32 = 4;
const UNUSED: i32 = 5;

/// The words into which Granite's tokenizer splits text. GGUF calls this rule `dbrx`.
pub(crate) const GRANITE_WORDS: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";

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
    special: Option<bool>,
}

/// The tokenizer as GGUF holds it, padded to the `rows` of the embedding.
pub(super) fn metadata(
    folder: &Path,
    config: &Config,
    rows: usize,
) -> Result<Vec<(String, Value)>> {
    let file: TokenizerFile = read_json(&folder.join("tokenizer.json"))?;
    let steps = &file.pre_tokenizer["pretokenizers"];
    let splitter = if file.pre_tokenizer["type"] == "ByteLevel" {
        "gpt-2"
    } else if steps[0]["type"] == "Digits" && steps[1]["type"] == "ByteLevel" {
        "smollm"
    } else if steps[0]["pattern"]["Regex"] == GRANITE_WORDS && steps[1]["type"] == "ByteLevel" {
        "dbrx"
    } else {
        bail!("its tokenizer does not split text as Granite's, SmolLM's or GPT-2's does");
    };

    let mut tokens: Vec<_> = (0..rows).map(|id| (format!("[PAD{id}]"), UNUSED)).collect();
    let normal = file.model.vocab.into_iter().map(|(text, id)| (id, text, NORMAL));
    let added = file.added_tokens.into_iter().map(|token| {
        // llama.cpp leaves control tokens out of a reply, so there a call's tags must not be such.
        (token.id, token.content, if token.special == Some(false) { USER_DEFINED } else { CONTROL })
    });
    for (id, text, kind) in normal.chain(added) {
        let Some(slot) = tokens.get_mut(id) else {
            bail!("its tokenizer has more tokens than its embedding has rows");
        };
        *slot = (text, kind);
    }
    let id_of = |marker: &str| Some(tokens.iter().position(|(text, _)| text == marker)? as u32);
    let mut entries = Vec::new();
    let (start, end) = match (id_of(CHATML_START).zip(id_of(CHATML_END)), config.end_token()) {
        (Some(chatml), _) => chatml,
        (None, Some(end)) if config.is_granite() => {
            entries.push(("tokenizer.chat_template", Value::String(chat_template(folder)?)));
            (end, end)
        }
        _ if config.is_granite() => bail!("its configuration has no `eos_token_id`"),
        _ => {
            bail!("it has no `{CHATML_START}` token, and a Llama runs in process only with ChatML")
        }
    };
    let merges = file.model.merges.into_iter().map(|merge| match merge {
        Merge::Joined(pair) => Value::String(pair),
        Merge::Pair(left, right) => Value::String(format!("{left} {right}")),
    });
    let (texts, kinds) =
        tokens.into_iter().map(|(text, kind)| (Value::String(text), Value::I32(kind))).unzip();
    entries.extend([
        ("tokenizer.ggml.model", Value::String("gpt2".into())),
        ("tokenizer.ggml.pre", Value::String(splitter.into())),
        ("tokenizer.ggml.tokens", Value::Array(texts)),
        ("tokenizer.ggml.token_type", Value::Array(kinds)),
        ("tokenizer.ggml.merges", Value::Array(merges.collect())),
        ("tokenizer.ggml.bos_token_id", Value::U32(start)),
        ("tokenizer.ggml.eos_token_id", Value::U32(end)),
        ("tokenizer.ggml.add_bos_token", Value::Bool(false)),
    ]);
    Ok(entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
}

fn chat_template(folder: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Settings {
        chat_template: String,
    }
    if folder.join(TEMPLATE_FILE).exists() {
        return read_text(&folder.join(TEMPLATE_FILE));
    }
    let settings = read_json::<Settings>(&folder.join(SETTINGS_FILE));
    Ok(settings.map_err(|error| error.context(format!("it has no {TEMPLATE_FILE}")))?.chat_template)
}
