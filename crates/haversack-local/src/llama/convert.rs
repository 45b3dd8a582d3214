//! Turns a folder in the Transformers layout into a quantised GGUF file.

use super::tokenizer;
use crate::weights::{Weights, read_json};
use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{Result, Tensor, bail};
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use serde::Deserialize;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

/// candle quantises a tensor on one core. Two blocks' worth keeps several busy in bounded memory.
const TENSORS_AT_ONCE: usize = 18;

/// How finely the weights of a model that comes as safetensors are kept.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Quantization {
    /// About 4.5 bits a weight (`Q4_K`): the smallest, and the fastest on a CPU.
    #[default]
    Q4,
    /// About 8.5 bits a weight (`Q8_0`): closer to the original, and several times slower.
    Q8,
}

/// The part of `config.json` that says what a model is.
#[derive(Deserialize)]
pub(crate) struct Config {
    hidden_size: u32,
    intermediate_size: u32,
    num_hidden_layers: u32,
    num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    /// Where Transformers 5 keeps `rope_theta` and `rope_scaling`.
    #[serde(default)]
    rope_parameters: serde_json::Value,
    #[serde(default)]
    tie_word_embeddings: bool,
}

impl Config {
    /// Reads the folder's configuration, and refuses a model that would not run.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let raw: serde_json::Value = read_json(&folder.join("config.json"))?;
        if raw["model_type"] != "llama" {
            bail!("its `model_type` is {}, and only \"llama\" runs in process", raw["model_type"]);
        }
        let rope = raw["rope_parameters"]["rope_type"].as_str().unwrap_or("default");
        if rope != "default" || !raw["rope_scaling"].is_null() {
            bail!("it scales its rotary positions, which is not supported");
        }
        if raw["attention_bias"] == true || raw["mlp_bias"] == true {
            bail!("its layers have biases, which is not supported");
        }
        read_json(&folder.join("config.json"))
    }

    fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    fn metadata(&self) -> Vec<(&'static str, Value)> {
        let nested_theta = self.rope_parameters["rope_theta"].as_f64().map(|theta| theta as f32);
        let rope_base = self.rope_theta.or(nested_theta).unwrap_or(10_000.0);
        vec![
            ("general.architecture", Value::String("llama".into())),
            ("llama.block_count", Value::U32(self.num_hidden_layers)),
            ("llama.context_length", Value::U32(self.max_position_embeddings)),
            ("llama.embedding_length", Value::U32(self.hidden_size)),
            ("llama.feed_forward_length", Value::U32(self.intermediate_size)),
            ("llama.attention.head_count", Value::U32(self.num_attention_heads)),
            ("llama.attention.head_count_kv", Value::U32(self.kv_heads())),
            ("llama.attention.layer_norm_rms_epsilon", Value::F32(self.rms_norm_eps)),
            ("llama.rope.freq_base", Value::F32(rope_base)),
        ]
    }

    /// Each tensor's name in the folder and in GGUF.
    fn tensor_names(&self) -> Vec<(String, String)> {
        const BLOCK: [(&str, &str); 9] = [
            ("input_layernorm", "attn_norm"),
            ("self_attn.q_proj", "attn_q"),
            ("self_attn.k_proj", "attn_k"),
            ("self_attn.v_proj", "attn_v"),
            ("self_attn.o_proj", "attn_output"),
            ("post_attention_layernorm", "ffn_norm"),
            ("mlp.gate_proj", "ffn_gate"),
            ("mlp.up_proj", "ffn_up"),
            ("mlp.down_proj", "ffn_down"),
        ];
        let ends = [("model.embed_tokens", "token_embd"), ("model.norm", "output_norm")];
        let head = (!self.tie_word_embeddings).then_some(("lm_head", "output"));
        let ends = ends.into_iter().chain(head).map(|(from, to)| (from.into(), to.into()));
        let blocks = (0..self.num_hidden_layers).flat_map(|n| {
            BLOCK.map(|(from, to)| (format!("model.layers.{n}.{from}"), format!("blk.{n}.{to}")))
        });
        ends.chain(blocks).collect()
    }
}

/// Writes the model in `folder` to `target`, telling `progress` the tensors done and in all.
pub(crate) fn convert(
    folder: &Path,
    target: File,
    quantization: Quantization,
    progress: impl Fn(u64, u64),
) -> Result<()> {
    let config = Config::read(folder)?;
    let weights = Weights::open(folder)?;
    let mut metadata = config.metadata();
    metadata.extend(tokenizer::metadata(folder, weights.rows("model.embed_tokens.weight")?)?);

    let names = config.tensor_names();
    let mut tensors = Vec::new();
    for batch in names.chunks(TENSORS_AT_ONCE) {
        progress(tensors.len() as u64, names.len() as u64);
        let loaded =
            batch.iter().map(|(from, to)| Ok((to, weights.load(&format!("{from}.weight"))?)));
        let quantized = loaded.collect::<Result<Vec<_>>>()?.into_par_iter().map(|(to, tensor)| {
            Ok((format!("{to}.weight"), quantize(to, tensor, &config, quantization)?))
        });
        tensors.extend(quantized.collect::<Result<Vec<_>>>()?);
    }

    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (*key, value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut writer = BufWriter::new(target);
    gguf_file::write(&mut writer, &metadata, &tensors)?;
    writer.flush()?;
    progress(names.len() as u64, names.len() as u64);
    Ok(())
}

fn quantize(
    name: &str,
    mut tensor: Tensor,
    config: &Config,
    quantization: Quantization,
) -> Result<QTensor> {
    if name.ends_with("attn_q") {
        tensor = interleave(&tensor, config.num_attention_heads)?;
    } else if name.ends_with("attn_k") {
        tensor = interleave(&tensor, config.kv_heads())?;
    }
    // The embedding and the output lose most by rounding, so they always keep eight bits.
    let wanted = if name.starts_with("blk.") { quantization } else { Quantization::Q8 };
    QTensor::quantize(&tensor, storage(tensor.dims(), wanted))
}

/// The wanted type, or the next finer one whose blocks divide a row.
fn storage(dims: &[usize], wanted: Quantization) -> GgmlDType {
    let fits = |kind: GgmlDType| matches!(dims, [_, row] if row.is_multiple_of(kind.block_size()));
    match wanted {
        Quantization::Q4 if fits(GgmlDType::Q4K) => GgmlDType::Q4K,
        _ if fits(GgmlDType::Q8_0) => GgmlDType::Q8_0,
        _ => GgmlDType::F32,
    }
}

/// Transformers rotates feature `i` of a head with `i + size / 2`; GGUF rotates neighbours.
fn interleave(matrix: &Tensor, heads: u32) -> Result<Tensor> {
    let (rows, columns) = matrix.dims2()?;
    matrix.reshape((heads as usize, 2, (), columns))?.transpose(1, 2)?.reshape((rows, columns))
}
