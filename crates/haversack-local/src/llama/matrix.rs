//! A matrix of weights, multiplied in the quickest way for its precision.

use candle_core::quantized::{GgmlDType, QMatMul, QTensor};
use candle_core::{Device, Module, Result, Tensor, bail};
use rayon::iter::{IndexedParallelIterator, ParallelIterator};
use rayon::slice::{ParallelSlice, ParallelSliceMut};
use std::sync::Arc;

/// From this many tokens on, widening a matrix for candle's blocked `f32` kernel pays.
const WIDEN_FROM: usize = 12;
/// Products that are summed side by side, so that the compiler uses vector instructions.
const LANES: usize = 32;
/// Rows that a thread takes at a time.
const ROWS_AT_ONCE: usize = 64;

#[derive(Clone)]
pub(crate) enum Matrix {
    /// Kept at 16 bits. Writing a token takes as long as reading the weights does, so widening them
    /// for good, as candle would, doubles that time as well as the memory.
    Bf16(Arc<QTensor>),
    Other(QMatMul),
}

impl Matrix {
    pub(super) fn new(weights: QTensor) -> Result<Self> {
        let (_, columns) = weights.shape().dims2()?;
        if weights.dtype() == GgmlDType::BF16 && columns.is_multiple_of(LANES) {
            Ok(Self::Bf16(Arc::new(weights)))
        } else {
            QMatMul::from_qtensor(weights).map(Self::Other)
        }
    }

    /// Multiplies each row of `x`.
    pub(super) fn forward(&self, x: &Tensor) -> Result<Tensor> {
        match self {
            Self::Bf16(weights) if x.dim(0)? < WIDEN_FROM => multiply_bf16(weights, x),
            Self::Bf16(weights) => x.matmul(&weights.dequantize(&Device::Cpu)?.t()?),
            Self::Other(matrix) => matrix.forward(x),
        }
    }

    pub(super) fn rows(&self, tokens: &[u32]) -> Result<Tensor> {
        let tokens = Tensor::new(tokens, &Device::Cpu)?;
        match self {
            Self::Bf16(weights) => weights.embedding(&tokens),
            Self::Other(matrix) => matrix.embedding(&tokens),
        }
    }
}

/// candle's own kernel for this calls a function for each eight weights, and is slower than `f32`.
fn multiply_bf16(weights: &QTensor, x: &Tensor) -> Result<Tensor> {
    let (rows, columns) = weights.shape().dims2()?;
    let (tokens, width) = x.dims2()?;
    if width != columns {
        bail!("a matrix of {columns} columns is given {width} numbers");
    }
    let inputs = x.to_vec2::<f32>()?;
    let bytes = weights.data()?;
    let row_bytes = 2 * columns;
    let mut products = vec![0f32; rows * tokens];
    let blocks = bytes.par_chunks(ROWS_AT_ONCE * row_bytes);
    products.par_chunks_mut(ROWS_AT_ONCE * tokens).zip(blocks).for_each(|(products, block)| {
        for (products, row) in products.chunks_mut(tokens).zip(block.chunks(row_bytes)) {
            for (product, input) in products.iter_mut().zip(&inputs) {
                *product = dot(row, input);
            }
        }
    });
    Tensor::from_vec(products, (rows, tokens), &Device::Cpu)?.t()?.contiguous()
}

fn dot(row: &[u8], input: &[f32]) -> f32 {
    let weights = row.as_chunks::<2>().0.as_chunks::<LANES>().0;
    let mut sums = [0f32; LANES];
    for (weights, input) in weights.iter().zip(input.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            // A `bf16` is the upper half of an `f32`.
            let weight = f32::from_bits(u32::from(u16::from_le_bytes(weights[lane])) << 16);
            sums[lane] += weight * input[lane];
        }
    }
    sums.iter().sum()
}
