//! Text to tokens and back.
//!
//! The tokenizer is not told of the special tokens, so no text can turn into one. They enter a
//! prompt by id alone.

use crate::llama::checkpoint::Checkpoint;
use crate::llama::tokenizer::{
    CHATML_END, CHATML_START, CONTROL, GRANITE_WORDS, NORMAL, USER_DEFINED,
};
use candle_core::{Error, Result, bail};
use llguidance::toktrie::{TokRxInfo, TokTrie, TokenizerEnv};
use std::collections::HashMap;
use tokenizers::models::bpe::{BPE, Vocab};
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::pre_tokenizers::{byte_level::ByteLevel, digits::Digits, sequence::Sequence};
use tokenizers::{SplitDelimiterBehavior, Tokenizer};

pub(crate) struct Vocabulary {
    tokenizer: Tokenizer,
    trie: TokTrie,
    special: Vec<(String, u32)>,
    /// The token that starts a turn, if turns are ChatML.
    pub(crate) turn_start: Option<u32>,
    pub(crate) turn_end: u32,
    /// The token that must open a prompt, for a model that has one.
    pub(crate) opening: Option<u32>,
}

impl Vocabulary {
    pub(crate) fn load(file: &Checkpoint) -> Result<Self> {
        if file.text("tokenizer.ggml.model")? != "gpt2" {
            bail!("its tokenizer is not byte-level BPE, the only kind that runs in process");
        }
        let texts = file.texts("tokenizer.ggml.tokens")?;
        let kinds = file.get("tokenizer.ggml.token_type")?.to_vec()?;
        let id_of = |marker: &str| Some(texts.iter().position(|text| *text == marker)? as u32);
        let (turn_start, turn_end) = match id_of(CHATML_START).zip(id_of(CHATML_END)) {
            Some((start, end)) => (Some(start), end),
            None => (None, file.get("tokenizer.ggml.eos_token_id")?.to_u32()?),
        };
        if turn_end as usize >= texts.len() {
            bail!("the token that ends its turn is not in its vocabulary");
        }
        let opening = match file.find("tokenizer.ggml.add_bos_token") {
            Some(add) if add.to_bool()? => Some(file.get("tokenizer.ggml.bos_token_id")?.to_u32()?),
            _ => None,
        };

        let alphabet = alphabet();
        let mut ordinary = Vocab::default();
        let mut special = Vec::new();
        let mut spellings: Vec<Vec<u8>> = Vec::with_capacity(texts.len());
        for (id, text) in (0..).zip(&texts) {
            let kind = match kinds.get(id as usize) {
                _ if Some(id) == turn_start || id == turn_end => Some(CONTROL),
                kind => kind.and_then(|kind| kind.to_i32().ok()),
            };
            if matches!(kind, Some(CONTROL | USER_DEFINED)) && !text.is_empty() {
                special.push(((*text).to_owned(), id));
            }
            match text.chars().map(|c| alphabet.get(&c).copied()).collect() {
                Some(bytes) if kind == Some(NORMAL) => {
                    ordinary.insert((*text).to_owned(), id);
                    spellings.push(bytes);
                }
                _ => spellings.push([&[TokTrie::SPECIAL_TOKEN_MARKER], text.as_bytes()].concat()),
            }
        }
        let merges = file.texts("tokenizer.ggml.merges")?;
        let merges = merges.iter().filter_map(|merge| merge.split_once(' '));
        let merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
        let bpe = BPE::builder().vocab_and_merges(ordinary, merges).build().map_err(Error::msg)?;

        let bytes = ByteLevel::new(false, false, true).into();
        let steps = match file.text("tokenizer.ggml.pre").unwrap_or("gpt-2") {
            "smollm" => vec![Digits::new(true).into(), bytes],
            "gpt-2" => vec![bytes],
            "dbrx" => {
                let words = SplitPattern::Regex(GRANITE_WORDS.into());
                // `Removed`, as the model's own file has it, would lose text on which the regex gives up.
                let words = Split::new(words, SplitDelimiterBehavior::Isolated, false);
                vec![words.map_err(Error::msg)?.into(), ByteLevel::new(false, false, false).into()]
            }
            other => {
                bail!("its tokenizer splits text as `{other}`, not as `smollm`, `gpt-2` or `dbrx`")
            }
        };
        let mut tokenizer = Tokenizer::new(bpe);
        tokenizer.with_pre_tokenizer(Some(Sequence::new(steps)));
        let trie = TokTrie::from(&TokRxInfo::new(texts.len() as u32, turn_end), &spellings);
        Ok(Self { tokenizer, trie, special, turn_start, turn_end, opening })
    }

    /// Each special token's text and id.
    pub(crate) fn special_tokens(&self) -> impl Iterator<Item = (&str, u32)> {
        self.special.iter().map(|(text, id)| (text.as_str(), *id))
    }

    pub(crate) fn special_token(&self, text: &str) -> Option<u32> {
        self.special_tokens().find(|(known, _)| *known == text).map(|(_, id)| id)
    }

    pub(crate) fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.tokenizer.encode_fast(text, false).map_err(Error::msg)?.get_ids().to_vec())
    }

    pub(crate) fn spell(&self, token: u32) -> &[u8] {
        self.trie.token(token)
    }

    /// The most bytes that `tokens` tokens can spell.
    pub(crate) fn most_bytes(&self, tokens: usize) -> usize {
        tokens.saturating_mul(self.trie.max_token_len())
    }
}

impl TokenizerEnv for Vocabulary {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.trie.tokenize_with_greedy_fallback(bytes, |text| {
            self.encode(text).unwrap_or_else(|_| self.trie.greedy_tokenize(text.as_bytes()))
        })
    }
}

/// Byte-level BPE writes a printable byte as itself, and the others as U+0100 and onward.
fn alphabet() -> HashMap<char, u8> {
    let printable = |byte: &u8| matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF);
    let itself = (0..=u8::MAX).filter(printable).map(|byte| (char::from(byte), byte));
    itself.chain(('\u{100}'..).zip((0..=u8::MAX).filter(|byte| !printable(byte)))).collect()
}
