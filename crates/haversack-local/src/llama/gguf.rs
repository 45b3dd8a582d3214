//! Reads a GGUF file: its metadata, and its tensors by name.

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::{QMatMul, QTensor};
use candle_core::{Device, Error, Result, Tensor, bail};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

/// The sizes of a model.
pub(crate) struct Shape {
    pub(crate) blocks: usize,
    pub(crate) width: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) context_length: usize,
    pub(crate) rope_base: f32,
    pub(crate) norm_epsilon: f32,
}

impl Shape {
    pub(crate) fn head_size(&self) -> usize {
        self.width / self.heads
    }
}

pub(crate) struct Gguf {
    content: Content,
    reader: BufReader<File>,
}

impl Gguf {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let content = Content::read(&mut reader).map_err(|e| e.context("not a whole GGUF file"))?;
        let file = Self { content, reader };
        match file.text("general.architecture")? {
            "llama" => Ok(file),
            other => bail!("its architecture is `{other}`, and only `llama` runs in process"),
        }
    }

    pub(crate) fn find(&self, key: &str) -> Option<&Value> {
        self.content.metadata.get(key)
    }

    pub(crate) fn get(&self, key: &str) -> Result<&Value> {
        self.find(key).ok_or_else(|| Error::Msg(format!("its metadata lacks `{key}`")))
    }

    pub(crate) fn text(&self, key: &str) -> Result<&str> {
        Ok(self.get(key)?.to_string()?)
    }

    pub(crate) fn texts(&self, key: &str) -> Result<Vec<&str>> {
        self.get(key)?.to_vec()?.iter().map(|item| Ok(item.to_string()?.as_str())).collect()
    }

    pub(crate) fn shape(&self) -> Result<Shape> {
        let count = |key: &str| match self.get(&format!("llama.{key}"))?.to_u64()? {
            0 => bail!("its `llama.{key}` is 0"),
            count => Ok(count as usize),
        };
        let heads = count("attention.head_count")?;
        let shape = Shape {
            blocks: count("block_count")?,
            width: count("embedding_length")?,
            heads,
            kv_heads: count("attention.head_count_kv").unwrap_or(heads),
            context_length: count("context_length")?,
            rope_base: self.find("llama.rope.freq_base").map_or(Ok(10_000.0), Value::to_f32)?,
            norm_epsilon: self.get("llama.attention.layer_norm_rms_epsilon")?.to_f32()?,
        };
        if !shape.width.is_multiple_of(2 * heads) || !heads.is_multiple_of(shape.kv_heads) {
            bail!("its head counts do not divide its width");
        }
        if self.text("llama.rope.scaling.type").is_ok_and(|scaling| scaling != "none") {
            bail!("it scales its rotary positions, which is not supported");
        }
        Ok(shape)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.content.tensor_infos.contains_key(&format!("{name}.weight"))
    }

    pub(crate) fn matrix(&mut self, name: &str) -> Result<QMatMul> {
        QMatMul::from_qtensor(self.take(name)?)
    }

    pub(crate) fn vector(&mut self, name: &str) -> Result<Tensor> {
        self.take(name)?.dequantize(&Device::Cpu)
    }

    /// A tensor left over is a part of the model that would be skipped, and the output noise.
    pub(crate) fn check_all_read(&self) -> Result<()> {
        match self.content.tensor_infos.keys().min() {
            Some(name) => bail!("its tensor `{name}` is no part of a plain Llama model"),
            None => Ok(()),
        }
    }

    fn take(&mut self, name: &str) -> Result<QTensor> {
        let Some(info) = self.content.tensor_infos.remove(&format!("{name}.weight")) else {
            bail!("it lacks the tensor `{name}.weight`");
        };
        info.read(&mut self.reader, self.content.tensor_data_offset, &Device::Cpu)
    }
}
