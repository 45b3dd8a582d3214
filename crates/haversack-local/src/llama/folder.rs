//! A folder in the Transformers layout, seen as the GGUF file that it would make.

use super::config::{Config, Family};
use super::tokenizer;
use crate::weights::Weights;
use candle_core::quantized::QTensor;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::quantized::gguf_file::Value;
use candle_core::{Device, Result, bail};
use std::path::Path;

const EMBEDDING: &str = "model.embed_tokens";

pub(super) struct Folder {
    weights: Weights,
    origins: Vec<Origin>,
}

/// Where a tensor of the GGUF file comes from.
struct Origin {
    name: String,
    source: String,
    rows: Rows,
}

#[derive(Clone, Copy)]
enum Rows {
    All,
    FirstHalf,
    SecondHalf,
    /// Transformers rotates feature `i` of a head with `i + size / 2`; GGUF rotates neighbours.
    Interleaved {
        heads: u32,
    },
}

impl Folder {
    /// The folder's tensors, and its metadata.
    pub(super) fn open(path: &Path) -> Result<(Self, Vec<(String, Value)>)> {
        let config = Config::read(path)?;
        let weights = Weights::open(path)?;
        let mut metadata = config.metadata();
        let tokens = weights.rows(&format!("{EMBEDDING}.weight"))?;
        metadata.extend(tokenizer::metadata(path, &config, tokens)?);
        // The list of tensors is as long as the configuration says, so that must be true first.
        let last = config.num_hidden_layers.saturating_sub(1);
        weights.rows(&format!("model.layers.{last}.input_layernorm.weight"))?;
        Ok((Self { weights, origins: origins(&config) }, metadata))
    }

    pub(super) fn tensor_names(&self) -> Vec<&str> {
        self.origins.iter().map(|origin| origin.name.as_str()).collect()
    }

    /// The tensor, in the precision that it is stored in.
    pub(super) fn tensor(&self, name: &str) -> Result<QTensor> {
        let Some(origin) = self.origins.iter().find(|origin| origin.name == name) else {
            bail!("it lacks the tensor `{name}`");
        };
        let (kind, mut shape, bytes) = self.weights.raw(&format!("{}.weight", origin.source))?;
        let groups = match origin.rows {
            Rows::All => return qtensor_from_ggml(kind, &bytes, shape, &Device::Cpu),
            Rows::FirstHalf | Rows::SecondHalf => 1,
            Rows::Interleaved { heads } => heads as usize,
        };
        if shape.len() != 2 || !shape[0].is_multiple_of(2 * groups) {
            bail!("the shape of its tensor `{}` does not fit its configuration", origin.source);
        }
        let row = bytes.len() / shape[0];
        let mut chosen = Vec::with_capacity(bytes.len());
        for group in bytes.chunks(bytes.len() / groups) {
            let (first, second) = group.split_at(group.len() / 2);
            match origin.rows {
                Rows::FirstHalf => chosen.extend_from_slice(first),
                Rows::SecondHalf => chosen.extend_from_slice(second),
                _ => first.chunks(row).zip(second.chunks(row)).for_each(|(a, b)| {
                    chosen.extend_from_slice(a);
                    chosen.extend_from_slice(b);
                }),
            }
        }
        shape[0] = chosen.len() / row;
        qtensor_from_ggml(kind, &chosen, shape, &Device::Cpu)
    }
}

fn origins(config: &Config) -> Vec<Origin> {
    let attention = [
        ("attn_norm", "input_layernorm", Rows::All),
        ("attn_q", "self_attn.q_proj", Rows::Interleaved { heads: config.num_attention_heads }),
        ("attn_k", "self_attn.k_proj", Rows::Interleaved { heads: config.kv_heads() }),
        ("attn_v", "self_attn.v_proj", Rows::All),
        ("attn_output", "self_attn.o_proj", Rows::All),
        ("ffn_norm", "post_attention_layernorm", Rows::All),
    ];
    let feed_forward = match config.family {
        Family::Llama => [
            ("ffn_gate", "mlp.gate_proj", Rows::All),
            ("ffn_up", "mlp.up_proj", Rows::All),
            ("ffn_down", "mlp.down_proj", Rows::All),
        ],
        Family::Granite => [
            ("ffn_gate", "shared_mlp.input_linear", Rows::FirstHalf),
            ("ffn_up", "shared_mlp.input_linear", Rows::SecondHalf),
            ("ffn_down", "shared_mlp.output_linear", Rows::All),
        ],
    };
    let whole = |name: &str, source: &str| Origin {
        name: name.into(),
        source: source.into(),
        rows: Rows::All,
    };
    let mut origins = vec![whole("token_embd", EMBEDDING), whole("output_norm", "model.norm")];
    if !config.tie_word_embeddings {
        origins.push(whole("output", "lm_head"));
    }
    for n in 0..config.num_hidden_layers {
        origins.extend(attention.iter().chain(&feed_forward).map(|&(name, source, rows)| Origin {
            name: format!("blk.{n}.{name}"),
            source: format!("model.layers.{n}.{source}"),
            rows,
        }));
    }
    origins
}
