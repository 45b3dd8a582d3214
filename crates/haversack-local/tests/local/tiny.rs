//! Models of a few kilobytes, in the layout of real ones. Each byte is a token.

use candle_core::{Device, Tensor};
use haversack_local::{Hub, Local};
use haversack_wire::Request;
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub(crate) const CONTEXT: usize = 4096;
const WIDTH: usize = 32;
const TURN_END: usize = 2;

/// A chat template in Granite's manner.
const TEMPLATE: &str = r#"
{%- for tool in tools %}{{ tool | tojson }}{% endfor %}
{%- for message in messages %}
<|start_of_role|>{{ message.role }}<|end_of_role|>{{ message.content.strip() }}
    {%- for call in message.tool_calls %}
<tool_call>{{ call.function.name + call.function.arguments }}</tool_call>
    {%- endfor %}
{{ eos_token }}
{%- endfor %}
<|start_of_role|>assistant<|end_of_role|>"#;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Family {
    Llama,
    Granite,
}

impl Family {
    pub(crate) const ALL: [Self; 2] = [Self::Llama, Self::Granite];

    pub(crate) fn special_tokens(self) -> &'static [&'static str] {
        match self {
            Self::Llama => &["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
            Self::Granite => &[
                "<|start_of_role|>",
                "<|end_of_role|>",
                "<|end_of_text|>",
                "<tool_call>",
                "</tool_call>",
            ],
        }
    }

    /// The last token of every prompt.
    fn cue(self) -> usize {
        match self {
            Self::Llama => self.special_tokens().len() + usize::from(b'\n'),
            Self::Granite => 1,
        }
    }

    fn pre_tokenizer(self) -> Value {
        let words = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
        let bytes = json!({"type": "ByteLevel"});
        match self {
            Self::Llama => bytes,
            Self::Granite => json!({"pretokenizers": [{"pattern": {"Regex": words}}, bytes]}),
        }
    }

    fn config(self) -> Value {
        let mut config = json!({
            "model_type": "llama", "hidden_size": WIDTH, "intermediate_size": WIDTH,
            "num_hidden_layers": 2, "num_attention_heads": 2, "num_key_value_heads": 1,
            "max_position_embeddings": CONTEXT, "rms_norm_eps": 1e-5,
        });
        if self == Self::Granite {
            let own = json!({
                "model_type": "granitemoehybrid", "layer_types": ["attention", "attention"],
                "position_embedding_type": "rope", "num_local_experts": 0, "eos_token_id": TURN_END,
                "embedding_multiplier": 2, "attention_multiplier": 0.5,
                "residual_multiplier": 0.5, "logits_scaling": 2,
            });
            config.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        }
        config
    }
}

pub(crate) struct Tiny {
    root: TempDir,
    pub(crate) local: Local,
}

impl Tiny {
    /// Random weights, so only the grammar gives its replies any form.
    pub(crate) fn random_of(family: Family) -> Self {
        Self::new(family, &[], |_| {})
    }

    pub(crate) fn random() -> Self {
        Self::random_of(Family::Llama)
    }

    pub(crate) fn scripted(pieces: &[&[u8]]) -> Self {
        Self::scripted_of(Family::Llama, pieces)
    }

    /// Weights under which every reply is `pieces`, one token each, where the grammar allows it.
    /// A piece that spells a special token is that token.
    pub(crate) fn scripted_of(family: Family, pieces: &[&[u8]]) -> Self {
        let special = family.special_tokens();
        let special_id = |piece: &[u8]| special.iter().position(|text| text.as_bytes() == piece);
        let ordinary: Vec<_> =
            pieces.iter().copied().filter(|piece| special_id(piece).is_none()).collect();
        Self::new(family, &ordinary, |tensors| {
            let first = special.len() + 256;
            let last = first + ordinary.len();
            let mut ordinary_ids = first..last;
            let ids = pieces
                .iter()
                .map(|piece| special_id(piece).or_else(|| ordinary_ids.next()).unwrap());
            let chain: Vec<_> = [family.cue()].into_iter().chain(ids).chain([TURN_END]).collect();
            let mut embedding = vec![0f32; last * WIDTH];
            let mut head = embedding.clone();
            for (feature, pair) in chain.windows(2).enumerate() {
                embedding[pair[0] * WIDTH + feature] = 1.0;
                head[pair[1] * WIDTH + feature] = 10.0;
            }
            for (name, tensor) in tensors.iter_mut() {
                let table = |values| Tensor::from_slice(values, (last, WIDTH), &Device::Cpu);
                *tensor = match name.as_str() {
                    "model.embed_tokens.weight" => table(&embedding),
                    "lm_head.weight" => table(&head),
                    "model.norm.weight" => tensor.ones_like(),
                    _ => tensor.zeros_like(),
                }
                .unwrap();
            }
        })
    }

    fn new(
        family: Family,
        pieces: &[&[u8]],
        edit: impl FnOnce(&mut HashMap<String, Tensor>),
    ) -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("model");
        let bytes = (0..=u8::MAX).map(|byte| spell(&[byte]));
        let tokens = family.special_tokens().iter().map(|text| text.to_string()).chain(bytes);
        let tokens: Vec<_> = tokens.chain(pieces.iter().map(|piece| spell(piece))).collect();
        let added =
            (0..).zip(family.special_tokens()).map(|(id, text)| json!({"id": id, "content": text}));
        write_json(
            &folder.join("tokenizer.json"),
            &json!({
                "added_tokens": added.collect::<Vec<_>>(),
                "pre_tokenizer": family.pre_tokenizer(),
                "model": {"vocab": tokens.iter().zip(0..).collect::<HashMap<_, u32>>(), "merges": []},
            }),
        );
        write_json(&folder.join("config.json"), &family.config());
        if family == Family::Granite {
            fs::write(folder.join("chat_template.jinja"), TEMPLATE).unwrap();
        }

        let mut shapes = vec![("model.norm".to_owned(), vec![WIDTH])];
        shapes.extend(
            ["model.embed_tokens", "lm_head"].map(|n| (n.into(), vec![tokens.len(), WIDTH])),
        );
        for layer in 0..2 {
            let mut add = |names: &[&str], shape: &[usize]| {
                let named = names.iter().map(|name| format!("model.layers.{layer}.{name}"));
                shapes.extend(named.map(|name| (name, shape.to_vec())));
            };
            add(&["input_layernorm", "post_attention_layernorm"], &[WIDTH]);
            add(&["self_attn.k_proj", "self_attn.v_proj"], &[WIDTH / 2, WIDTH]);
            add(&["self_attn.q_proj", "self_attn.o_proj"], &[WIDTH, WIDTH]);
            if family == Family::Granite {
                add(&["shared_mlp.input_linear"], &[2 * WIDTH, WIDTH]);
                add(&["shared_mlp.output_linear"], &[WIDTH, WIDTH]);
            } else {
                add(&["mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"], &[WIDTH, WIDTH]);
            }
        }
        let mut tensors = noise(shapes.into_iter().map(|(name, shape)| (name + ".weight", shape)));
        edit(&mut tensors);
        candle_core::safetensors::save(&tensors, folder.join("model.safetensors")).unwrap();

        let local = Local::from_hub(offline_hub(&root.path().join("home")));
        Self { root, local }
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.root.path().join("model")
    }

    pub(crate) fn name(&self) -> String {
        self.folder().to_str().unwrap().to_owned()
    }

    pub(crate) fn request(&self, question: &str) -> Request {
        crate::request(&self.name(), question)
    }
}

pub(crate) fn offline_hub(home: &Path) -> Hub {
    Hub::from_env().home(home).offline(true).on_progress(|_| {})
}

pub(crate) fn noise(
    shapes: impl IntoIterator<Item = (String, Vec<usize>)>,
) -> HashMap<String, Tensor> {
    let mut random = StdRng::seed_from_u64(7);
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let values = (0..shape.iter().product()).map(|_| random.random_range(-0.7..0.7f32));
        (name, Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap())
    });
    tensors.collect()
}

pub(crate) fn write_json(path: &Path, value: &Value) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, value.to_string()).unwrap();
}

/// Bytes as GPT-2's vocabulary writes them.
fn spell(bytes: &[u8]) -> String {
    let code = |byte: u32| match byte {
        0..=0x20 => byte + 0x100,
        0x7F..=0xA0 => byte + 0xA2,
        0xAD => 0x143,
        _ => byte,
    };
    bytes.iter().map(|&byte| char::from_u32(code(byte.into())).unwrap()).collect()
}
