//! Reads a model folder's safetensors one tensor at a time, so the whole is never in memory.

use candle_core::quantized::GgmlDType;
use candle_core::quantized::ggml_file::qtensor_from_ggml;
use candle_core::{Device, Error, Result, Tensor, bail};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

/// The file of a model that is in one piece.
pub(crate) const SINGLE_FILE: &str = "model.safetensors";
/// The file that lists the pieces of one that is not.
pub(crate) const INDEX_FILE: &str = "model.safetensors.index.json";

pub(crate) fn read_text(path: &Path) -> Result<String> {
    let text = fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_text(path)?).map_err(|error| unreadable(path, error))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Msg(format!("cannot read {}: {cause}", path.display()))
}

/// The names of the files that hold the folder's weights.
pub(crate) fn files(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    if folder.join(SINGLE_FILE).exists() || !folder.join(INDEX_FILE).exists() {
        return Ok([SINGLE_FILE.to_owned()].into());
    }
    Ok(read_json::<Index>(&folder.join(INDEX_FILE))?.weight_map.into_values().collect())
}

#[derive(Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<usize>,
    data_offsets: (u64, u64),
}

struct Shard {
    file: File,
    data_start: u64,
    entries: HashMap<String, Entry>,
}

impl Shard {
    fn open(path: &Path) -> std::io::Result<Self> {
        let cut = || std::io::Error::other("it is cut short, or is not in the safetensors format");
        let mut file = File::open(path)?;
        let length = file.metadata()?.len();
        let mut prefix = [0; 8];
        file.read_exact(&mut prefix).map_err(|_| cut())?;
        let header_length = u64::from_le_bytes(prefix);
        let data_start = header_length.saturating_add(8);
        let data_length = length.checked_sub(data_start).ok_or_else(cut)?;
        let header = std::io::BufReader::new((&file).take(header_length));
        let mut header: serde_json::Map<_, _> = serde_json::from_reader(header)?;
        header.remove("__metadata__");
        let entries: HashMap<String, Entry> = serde_json::from_value(header.into())?;
        if entries.values().any(|entry| entry.data_offsets.1 > data_length) {
            return Err(cut());
        }
        Ok(Self { file, data_start, entries })
    }
}

pub(crate) struct Weights(Vec<Shard>);

impl Weights {
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let paths = files(folder)?.into_iter().map(|name| folder.join(name));
        let shards = paths.map(|path| Shard::open(&path).map_err(|e| unreadable(&path, e)));
        shards.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn rows(&self, name: &str) -> Result<usize> {
        Ok(self.find(name)?.1.shape.first().copied().unwrap_or(0))
    }

    /// The tensor `name`, as `f32`.
    pub(crate) fn load(&self, name: &str) -> Result<Tensor> {
        let (kind, shape, bytes) = self.raw(name)?;
        qtensor_from_ggml(kind, &bytes, shape, &Device::Cpu)?.dequantize(&Device::Cpu)
    }

    /// The type, shape and bytes of the tensor `name`.
    pub(crate) fn raw(&self, name: &str) -> Result<(GgmlDType, Vec<usize>, Vec<u8>)> {
        let (shard, entry) = self.find(name)?;
        let (start, end) = entry.data_offsets;
        let mut bytes = vec![0; end.saturating_sub(start) as usize];
        let mut file = &shard.file;
        file.seek(SeekFrom::Start(shard.data_start + start))?;
        file.read_exact(&mut bytes)?;
        Ok((entry.dtype()?, entry.shape.clone(), bytes))
    }

    fn find(&self, name: &str) -> Result<(&Shard, &Entry)> {
        let found = self.0.iter().find_map(|shard| Some((shard, shard.entries.get(name)?)));
        let Some((shard, entry)) = found else { bail!("it lacks the tensor `{name}`") };
        let (start, end) = entry.data_offsets;
        let item = entry.dtype()?.type_size() as u64;
        let size = entry.shape.iter().try_fold(item, |size, &dim| size.checked_mul(dim as u64));
        if size.is_none_or(|size| size == 0) || size != end.checked_sub(start) {
            bail!("the size of its tensor `{name}` does not match its shape");
        }
        Ok((shard, entry))
    }
}

impl Entry {
    fn dtype(&self) -> Result<GgmlDType> {
        match self.dtype.as_str() {
            "F32" => Ok(GgmlDType::F32),
            "F16" => Ok(GgmlDType::F16),
            "BF16" => Ok(GgmlDType::BF16),
            other => bail!("its weights are {other}, and only F32, F16 and BF16 can be read"),
        }
    }
}
