//! The BERT encoder.

use crate::weights::{Weights, read_json};
use candle_core::{Device, Module, Result, Tensor, bail};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{LayerNorm, Linear};
use serde::Deserialize;
use std::path::Path;

#[derive(Deserialize)]
struct Config {
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

pub(super) struct Bert {
    words: Tensor,
    /// Each position's embedding, plus that of the first segment, to which all tokens belong.
    positions: Tensor,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
}

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    attention_output: Linear,
    attention_norm: LayerNorm,
    up: Linear,
    down: Linear,
    output_norm: LayerNorm,
}

struct Loader {
    weights: Weights,
    epsilon: f64,
}

impl Loader {
    fn pair(&self, name: &str) -> Result<(Tensor, Tensor)> {
        let weight = self.weights.load(&format!("{name}.weight"))?;
        Ok((weight, self.weights.load(&format!("{name}.bias"))?))
    }

    fn linear(&self, name: &str) -> Result<Linear> {
        self.pair(name).map(|(weight, bias)| Linear::new(weight, Some(bias)))
    }

    fn norm(&self, name: &str) -> Result<LayerNorm> {
        let (weight, bias) = self.pair(&format!("{name}.LayerNorm"))?;
        Ok(LayerNorm::new(weight, bias, self.epsilon))
    }

    fn table(&self, name: &str) -> Result<Tensor> {
        self.weights.load(&format!("embeddings.{name}_embeddings.weight"))
    }

    fn layer(&self, n: usize) -> Result<Layer> {
        let name = |part: &str| format!("encoder.layer.{n}.{part}");
        Ok(Layer {
            query: self.linear(&name("attention.self.query"))?,
            key: self.linear(&name("attention.self.key"))?,
            value: self.linear(&name("attention.self.value"))?,
            attention_output: self.linear(&name("attention.output.dense"))?,
            attention_norm: self.norm(&name("attention.output"))?,
            up: self.linear(&name("intermediate.dense"))?,
            down: self.linear(&name("output.dense"))?,
            output_norm: self.norm(&name("output"))?,
        })
    }
}

impl Bert {
    /// Refuses a folder whose configuration is not of a model that runs here.
    pub(super) fn check(folder: &Path) -> Result<()> {
        let config: serde_json::Value = read_json(&folder.join("config.json"))?;
        if config["model_type"] != "bert" || config["hidden_act"] != "gelu" {
            bail!("only BERT models with GELU embed in process");
        }
        Ok(())
    }

    pub(super) fn load(folder: &Path) -> Result<Self> {
        Self::check(folder)?;
        let config: Config = read_json(&folder.join("config.json"))?;
        let loader = Loader { weights: Weights::open(folder)?, epsilon: config.layer_norm_eps };
        let layers = (0..config.num_hidden_layers).map(|n| loader.layer(n));
        Ok(Self {
            layers: layers.collect::<Result<_>>()?,
            words: loader.table("word")?,
            positions: loader
                .table("position")?
                .broadcast_add(&loader.table("token_type")?.get(0)?)?,
            norm: loader.norm("embeddings")?,
            heads: config.num_attention_heads,
        })
    }

    pub(super) fn max_tokens(&self) -> Result<usize> {
        self.positions.dim(0)
    }

    /// One row for each token.
    pub(super) fn forward(&self, tokens: &[u32]) -> Result<Tensor> {
        let words = self.words.index_select(&Tensor::new(tokens, &Device::Cpu)?, 0)?;
        let start = self.norm.forward(&(words + self.positions.narrow(0, 0, tokens.len())?)?)?;
        self.layers.iter().try_fold(start, |hidden, layer| layer.forward(&hidden, self.heads))
    }
}

impl Layer {
    fn forward(&self, input: &Tensor, heads: usize) -> Result<Tensor> {
        let (count, width) = input.dims2()?;
        let project = |linear: &Linear| {
            linear.forward(input)?.reshape((count, heads, ()))?.transpose(0, 1)?.contiguous()
        };
        let queries = project(&self.query)?;
        let scores =
            (queries.matmul(&project(&self.key)?.t()?)? / (queries.dim(2)? as f64).sqrt())?;
        let mixed = softmax_last_dim(&scores)?.matmul(&project(&self.value)?)?;
        let attended =
            self.attention_output.forward(&mixed.transpose(0, 1)?.reshape((count, width))?)?;
        let hidden = self.attention_norm.forward(&(attended + input)?)?;
        let expanded = self.up.forward(&hidden)?.gelu_erf()?;
        self.output_norm.forward(&(self.down.forward(&expanded)? + hidden)?)
    }
}
