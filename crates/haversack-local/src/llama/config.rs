//! What a folder's `config.json` says of a model, and the same in GGUF's terms.

use crate::weights::read_json;
use candle_core::quantized::gguf_file::Value;
use candle_core::{Result, bail};
use serde::Deserialize;
use std::path::Path;

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub(super) enum Family {
    #[serde(rename = "llama")]
    Llama,
    /// Granite 4, where it has neither Mamba layers nor experts: a Llama with four multipliers.
    #[serde(rename = "granitemoehybrid")]
    Granite,
}

#[derive(Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "model_type")]
    pub(super) family: Family,
    hidden_size: u32,
    intermediate_size: u32,
    shared_intermediate_size: Option<u32>,
    pub(super) num_hidden_layers: u32,
    pub(super) num_attention_heads: u32,
    num_key_value_heads: Option<u32>,
    max_position_embeddings: u32,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    /// Where Transformers 5 keeps `rope_theta` and `rope_scaling`.
    #[serde(default)]
    rope_parameters: serde_json::Value,
    #[serde(default)]
    pub(super) tie_word_embeddings: bool,
    /// An id, or a list of them.
    #[serde(default)]
    eos_token_id: serde_json::Value,
    embedding_multiplier: Option<f32>,
    attention_multiplier: Option<f32>,
    residual_multiplier: Option<f32>,
    logits_scaling: Option<f32>,
}

impl Config {
    /// Reads the folder's configuration, and refuses a model that would not run.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let raw: serde_json::Value = read_json(&path)?;
        let kind = &raw["model_type"];
        let Ok(family) = Family::deserialize(kind) else {
            bail!("its `model_type` is {kind}, and only Llama and Granite 4 run in process");
        };
        if family == Family::Granite {
            let layers = raw["layer_types"].as_array();
            let attends = layers.is_some_and(|all| all.iter().all(|layer| layer == "attention"));
            if !attends || raw["position_embedding_type"] != "rope" || raw["num_local_experts"] != 0
            {
                bail!(
                    "it has Mamba layers, experts or no rotary positions, which is not supported"
                );
            }
        }
        let rope = raw["rope_parameters"]["rope_type"].as_str().unwrap_or("default");
        if rope != "default" || !raw["rope_scaling"].is_null() {
            bail!("it scales its rotary positions, which is not supported");
        }
        if raw["attention_bias"] == true || raw["mlp_bias"] == true {
            bail!("its layers have biases, which is not supported");
        }
        read_json(&path)
    }

    pub(crate) fn is_granite(&self) -> bool {
        self.family == Family::Granite
    }

    pub(super) fn kv_heads(&self) -> u32 {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(super) fn end_token(&self) -> Option<u32> {
        self.eos_token_id.get(0).unwrap_or(&self.eos_token_id).as_u64()?.try_into().ok()
    }

    pub(super) fn metadata(&self) -> Vec<(String, Value)> {
        let nested_theta = self.rope_parameters["rope_theta"].as_f64().map(|theta| theta as f32);
        let rope_base = self.rope_theta.or(nested_theta).unwrap_or(10_000.0);
        let feed_forward = self.shared_intermediate_size.unwrap_or(self.intermediate_size);
        let mut entries = vec![
            ("block_count", Value::U32(self.num_hidden_layers)),
            ("context_length", Value::U32(self.max_position_embeddings)),
            ("embedding_length", Value::U32(self.hidden_size)),
            ("feed_forward_length", Value::U32(feed_forward)),
            ("attention.head_count", Value::U32(self.num_attention_heads)),
            ("attention.head_count_kv", Value::U32(self.kv_heads())),
            ("attention.layer_norm_rms_epsilon", Value::F32(self.rms_norm_eps)),
            ("rope.freq_base", Value::F32(rope_base)),
        ];
        if self.is_granite() {
            let scales = [
                ("embedding_scale", self.embedding_multiplier),
                ("attention.scale", self.attention_multiplier),
                ("residual_scale", self.residual_multiplier),
                ("logit_scale", self.logits_scaling),
            ];
            entries.extend(scales.map(|(key, scale)| (key, Value::F32(scale.unwrap_or(1.0)))));
        }
        let architecture = if self.is_granite() { "granite" } else { "llama" };
        let named =
            entries.into_iter().map(|(key, value)| (format!("{architecture}.{key}"), value));
        let first = ("general.architecture".to_owned(), Value::String(architecture.into()));
        std::iter::once(first).chain(named).collect()
    }
}
