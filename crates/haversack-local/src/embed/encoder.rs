//! A loaded embedding model: tokenizer, network and pooling.

use super::bert::Bert;
use crate::error::{setup, unusable};
use crate::hub::Hub;
use crate::hub::repo::Repo;
use crate::source::{Source, fetch_weights};
use crate::weights::read_json;
use crate::worker::Wanted;
use candle_core::{Error, Tensor, bail};
use haversack_wire::Result;
use serde_json::Value;
use std::path::{Path, PathBuf};
use tokenizers::{Encoding, PostProcessor as _, Tokenizer, TruncationDirection};

const POOLING_FILE: &str = "1_Pooling/config.json";
const LENGTH_FILE: &str = "sentence_bert_config.json";

pub(super) struct Encoder {
    name: String,
    tokenizer: Tokenizer,
    bert: Bert,
    /// How many tokens of a text the model reads at once.
    window: usize,
    /// Whether the first token's vector stands for the text, rather than the mean of all.
    first_token: bool,
}

impl Encoder {
    pub(super) fn load(name: &str, hub: &Hub, wanted: Wanted<'_>) -> Result<Self> {
        Self::read(name, &folder(name, hub, wanted)?).map_err(|error| unusable(name, &error))
    }

    fn read(name: &str, folder: &Path) -> candle_core::Result<Self> {
        let bert = Bert::load(folder)?;
        let pooling: Value = read_json(&folder.join(POOLING_FILE))?;
        let uses = |mode: &str| pooling[format!("pooling_mode_{mode}")] == true;
        let first_token = uses("cls_token") || pooling["pooling_mode"] == "cls";
        if first_token == (uses("mean_tokens") || pooling["pooling_mode"] == "mean") {
            bail!("it pools neither by the mean nor by the first token");
        }
        let lengths: Value = read_json(&folder.join(LENGTH_FILE))?;
        let stated = lengths["max_seq_length"].as_u64().map_or(usize::MAX, |n| n as usize);
        let max_length = stated.min(bert.max_tokens()?);

        let mut tokenizer: Tokenizer = read_json(&folder.join("tokenizer.json"))?;
        tokenizer.with_padding(None).with_truncation(None).map_err(Error::msg)?;
        let added = tokenizer.get_post_processor().map_or(0, |it| it.added_tokens(false));
        let window = max_length.saturating_sub(added);
        // Despite its name, this is what keeps `[SEP]` in a text from becoming that token.
        tokenizer.set_encode_special_tokens(true);
        Ok(Self { name: name.to_owned(), tokenizer, bert, window, first_token })
    }

    pub(super) fn embed(&self, text: &str) -> Result<Vec<f32>> {
        let embed = || {
            let mut first = self.tokenizer.encode_fast(text, false).map_err(Error::msg)?;
            first.truncate(self.window, 0, TruncationDirection::Right);
            let mut rest = first.take_overflowing().into_iter();
            let sum =
                rest.try_fold(self.weighted(first)?, |sum, next| sum + self.weighted(next)?)?;
            sum.broadcast_div(&sum.sqr()?.sum_all()?.sqrt()?)?.to_vec1()
        };
        embed().map_err(|error| unusable(&self.name, &error))
    }

    /// The vector of one window, times the number of its tokens.
    fn weighted(&self, window: Encoding) -> candle_core::Result<Tensor> {
        let tokens = self.tokenizer.post_process(window, None, true).map_err(Error::msg)?;
        let states = self.bert.forward(tokens.get_ids())?;
        if self.first_token { states.get(0)? * tokens.len() as f64 } else { states.sum(0) }
    }
}

fn folder(name: &str, hub: &Hub, wanted: Wanted<'_>) -> Result<PathBuf> {
    match Source::parse(name)? {
        Source::Path(folder) if folder.is_dir() => Ok(folder),
        Source::Hub { repo, file: None, revision } => {
            let repo = Repo::open(hub, repo, revision, "config.json", wanted)?;
            repo.fetch("config.json")?;
            Bert::check(&repo.folder()).map_err(|error| unusable(name, &error))?;
            for file in [POOLING_FILE, LENGTH_FILE, "tokenizer.json"] {
                repo.fetch(file)?;
            }
            fetch_weights(&repo, name)
        }
        _ => Err(setup(format!("`{name}` is a file; an embedder is a folder or a repository"))),
    }
}
