//! Reads a GGUF file, or a folder as if it were one: its metadata, and its tensors by name.

use super::folder::Folder;
use super::matrix::Matrix;
use candle_core::quantized::QTensor;
use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::{Device, Error, Result, Tensor, bail};
use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io::BufReader;
use std::path::Path;

/// The sizes and constants of a model.
pub(crate) struct Shape {
    pub(crate) blocks: usize,
    pub(crate) width: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) context_length: usize,
    pub(crate) rope_base: f32,
    pub(crate) norm_epsilon: f32,
    pub(crate) embedding_scale: f64,
    pub(crate) attention_scale: f64,
    pub(crate) residual_scale: f64,
    pub(crate) logit_divisor: f64,
}

impl Shape {
    pub(crate) fn head_size(&self) -> usize {
        self.width / self.heads
    }
}

pub(crate) struct Checkpoint {
    metadata: HashMap<String, Value>,
    tensors: Tensors,
    /// The names of the tensors that have not been taken yet.
    unread: BTreeSet<String>,
}

enum Tensors {
    File(Content, BufReader<File>),
    Folder(Folder),
}

impl Checkpoint {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let checkpoint =
            if path.is_dir() { Self::from_folder(path)? } else { Self::from_file(path)? };
        match checkpoint.text("general.architecture")? {
            "llama" | "granite" => Ok(checkpoint),
            other => bail!(
                "its architecture is `{other}`, and only `llama` and `granite` run in process"
            ),
        }
    }

    fn from_file(path: &Path) -> Result<Self> {
        let mut reader = BufReader::new(File::open(path)?);
        let mut content =
            Content::read(&mut reader).map_err(|e| e.context("not a whole GGUF file"))?;
        Ok(Self {
            metadata: std::mem::take(&mut content.metadata),
            unread: content.tensor_infos.keys().cloned().collect(),
            tensors: Tensors::File(content, reader),
        })
    }

    fn from_folder(path: &Path) -> Result<Self> {
        let (folder, metadata) = Folder::open(path)?;
        Ok(Self {
            metadata: metadata.into_iter().collect(),
            unread: folder.tensor_names().iter().map(|name| format!("{name}.weight")).collect(),
            tensors: Tensors::Folder(folder),
        })
    }

    pub(crate) fn is_granite(&self) -> bool {
        self.text("general.architecture").is_ok_and(|architecture| architecture == "granite")
    }

    pub(crate) fn find(&self, key: &str) -> Option<&Value> {
        self.metadata.get(key)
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
        let architecture = self.text("general.architecture")?;
        let full = |key: &str| format!("{architecture}.{key}");
        let count = |key: &str| match as_count(self.get(&full(key))?) {
            Some(count) => Ok(count),
            None => bail!("its `{}` is not one number above 0", full(key)),
        };
        let real = |key: &str, unset: f32| self.find(&full(key)).map_or(Ok(unset), Value::to_f32);
        let heads = count("attention.head_count")?;
        let grouped = self.find(&full("attention.head_count_kv")).is_some();
        let width = count("embedding_length")?;
        let shape = Shape {
            blocks: count("block_count")?,
            width,
            heads,
            kv_heads: if grouped { count("attention.head_count_kv")? } else { heads },
            context_length: count("context_length")?,
            rope_base: real("rope.freq_base", 10_000.0)?,
            norm_epsilon: self.get(&full("attention.layer_norm_rms_epsilon"))?.to_f32()?,
            embedding_scale: real("embedding_scale", 1.0)?.into(),
            attention_scale: real("attention.scale", ((width / heads) as f32).sqrt().recip())?
                .into(),
            residual_scale: real("residual_scale", 1.0)?.into(),
            logit_divisor: real("logit_scale", 1.0)?.into(),
        };
        if !width.is_multiple_of(2 * heads) || !heads.is_multiple_of(shape.kv_heads) {
            bail!("its head counts do not divide its width");
        }
        if self.text(&full("rope.scaling.type")).is_ok_and(|scaling| scaling != "none") {
            bail!("it scales its rotary positions, which is not supported");
        }
        // So llama.cpp marks a Granite that does without them.
        if matches!(self.find("granite.rope.scaling.finetuned"), Some(Value::Bool(false))) {
            bail!("it has no rotary positions, which is not supported");
        }
        Ok(shape)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.unread.contains(&format!("{name}.weight"))
    }

    pub(crate) fn matrix(&mut self, name: &str) -> Result<Matrix> {
        Matrix::new(self.take(name)?)
    }

    pub(crate) fn vector(&mut self, name: &str) -> Result<Tensor> {
        self.take(name)?.dequantize(&Device::Cpu)
    }

    /// A tensor left over is a part of the model that would be skipped, and the output noise.
    pub(crate) fn check_all_read(&self) -> Result<()> {
        match self.unread.first() {
            Some(name) => bail!("its tensor `{name}` is no part of a plain Llama or Granite model"),
            None => Ok(()),
        }
    }

    fn take(&mut self, name: &str) -> Result<QTensor> {
        let full = format!("{name}.weight");
        if !self.unread.remove(&full) {
            bail!("it lacks the tensor `{full}`");
        }
        match &mut self.tensors {
            Tensors::File(content, reader) => content.tensor(reader, &full, &Device::Cpu),
            Tensors::Folder(folder) => folder.tensor(name),
        }
    }
}

/// A number above 0. A file may give one for each block, and then they must all be the same.
fn as_count(value: &Value) -> Option<usize> {
    let count = match value {
        Value::Array(each) => {
            let first = as_count(each.first()?)?;
            return each.iter().all(|item| as_count(item) == Some(first)).then_some(first);
        }
        Value::I32(count) => u32::try_from(*count).ok()?,
        other => u32::try_from(other.to_u64().ok()?).ok()?,
    };
    (count > 0).then_some(count as usize)
}
