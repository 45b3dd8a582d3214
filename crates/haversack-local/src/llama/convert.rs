//! Turns a folder in the Transformers layout into a GGUF file.

use super::folder::Folder;
use candle_core::quantized::{GgmlDType, QTensor, gguf_file};
use candle_core::{Device, Result};
use rayon::iter::{IntoParallelIterator, ParallelIterator};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

/// candle quantises a tensor on one core. Two blocks' worth keeps several busy in bounded memory.
const TENSORS_AT_ONCE: usize = 18;

/// How finely the weights of a model that comes as safetensors are kept.
#[derive(Clone, Copy, Debug, Default, Eq, Hash, PartialEq)]
#[non_exhaustive]
pub enum Quantization {
    /// [`Off`](Self::Off) for Granite, the default model's family, and [`Q4`](Self::Q4) for Llama.
    #[default]
    Auto,
    /// As they were published. The model runs straight from its safetensors.
    Off,
    /// About 4.5 bits a weight (`Q4_K`): the smallest, and the fastest on a CPU.
    Q4,
    /// About 8.5 bits a weight (`Q8_0`): closer to the original, and slow on a CPU without VNNI.
    Q8,
}

impl Quantization {
    pub(crate) fn for_family(self, is_granite: bool) -> Self {
        match self {
            Self::Auto if is_granite => Self::Off,
            Self::Auto => Self::Q4,
            chosen => chosen,
        }
    }
}

/// Writes the model in `folder` to `target`, telling `progress` the tensors done and in all.
pub(crate) fn convert(
    folder: &Path,
    target: File,
    quantization: Quantization,
    progress: impl Fn(u64, u64),
) -> Result<()> {
    let (folder, metadata) = Folder::open(folder)?;
    let names = folder.tensor_names();
    let total = names.len() as u64;
    let mut tensors = Vec::new();
    for batch in names.chunks(TENSORS_AT_ONCE) {
        progress(tensors.len() as u64, total);
        let loaded = batch.iter().map(|name| Ok((*name, folder.tensor(name)?)));
        let quantized =
            loaded.collect::<Result<Vec<_>>>()?.into_par_iter().map(|(name, tensor)| {
                Ok((format!("{name}.weight"), quantize(name, tensor, quantization)?))
            });
        tensors.extend(quantized.collect::<Result<Vec<_>>>()?);
    }

    let metadata: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), value)).collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let mut writer = BufWriter::new(target);
    gguf_file::write(&mut writer, &metadata, &tensors)?;
    writer.flush()?;
    progress(total, total);
    Ok(())
}

fn quantize(name: &str, tensor: QTensor, quantization: Quantization) -> Result<QTensor> {
    let dims = tensor.shape().dims();
    let fits = |kind: GgmlDType| matches!(dims, [_, row] if row.is_multiple_of(kind.block_size()));
    // Where a row does not divide into the wanted type's blocks, the next finer type is taken.
    let kind = match quantization {
        Quantization::Off if dims.len() == 2 => return Ok(tensor),
        // The embedding and the output lose most by rounding, so they always keep eight bits.
        Quantization::Q4 if name.starts_with("blk.") && fits(GgmlDType::Q4K) => GgmlDType::Q4K,
        _ if fits(GgmlDType::Q8_0) => GgmlDType::Q8_0,
        _ => GgmlDType::F32,
    };
    QTensor::quantize(&tensor.dequantize(&Device::Cpu)?, kind)
}
