//! Causal attention with rotary positions, grouped queries and a cache of keys and values.

use super::checkpoint::{Checkpoint, Shape};
use super::matrix::Matrix;
use candle_core::{DType, Device, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::rotary_emb::rope_i;

/// Tokens by which a cache grows, so that a short conversation does not pay for a full context.
const CACHE_STEP: usize = 256;

/// What every block needs to know of where a run of tokens stands.
pub(super) struct Positions {
    start: usize,
    count: usize,
    cos: Tensor,
    sin: Tensor,
    /// Hides each token's successors. A single token has none.
    mask: Option<Tensor>,
}

impl Positions {
    pub(super) fn new(shape: &Shape, start: usize, count: usize) -> Result<Self> {
        let end = start + count;
        let pairs = shape.head_size() / 2;
        let angle = |position: usize, pair: usize| {
            position as f32 * shape.rope_base.powf(-(pair as f32) / pairs as f32)
        };
        let angles = (start..end).flat_map(|at| (0..pairs).map(move |pair| angle(at, pair)));
        let angles = Tensor::from_vec(angles.collect(), (count, pairs), &Device::Cpu)?;
        let mask = (count > 1).then(|| {
            let bias = |query, key| if key > query { f32::NEG_INFINITY } else { 0.0 };
            let rows = (start..end).flat_map(|query| (0..end).map(move |key| bias(query, key)));
            Tensor::from_vec(rows.collect(), (count, end), &Device::Cpu)
        });
        Ok(Self { start, count, cos: angles.cos()?, sin: angles.sin()?, mask: mask.transpose()? })
    }

    fn rotate(&self, heads: &Tensor) -> Result<Tensor> {
        rope_i(&heads.unsqueeze(0)?, &self.cos, &self.sin)?.squeeze(0)
    }
}

pub(super) struct Attention {
    query: Matrix,
    key: Matrix,
    value: Matrix,
    output: Matrix,
    keys: Cache,
    values: Cache,
}

impl Attention {
    pub(super) fn load(file: &mut Checkpoint, block: usize) -> Result<Self> {
        let mut matrix = |name: &str| file.matrix(&format!("blk.{block}.attn_{name}"));
        Ok(Self {
            query: matrix("q")?,
            key: matrix("k")?,
            value: matrix("v")?,
            output: matrix("output")?,
            keys: Cache(None),
            values: Cache(None),
        })
    }

    pub(super) fn forward(&mut self, x: &Tensor, shape: &Shape, at: &Positions) -> Result<Tensor> {
        let count = at.count;
        let size = shape.head_size();
        let project = |matrix: &Matrix, heads: usize| {
            matrix.forward(x)?.reshape((count, heads, size))?.transpose(0, 1)?.contiguous()
        };
        let queries = (at.rotate(&project(&self.query, shape.heads)?)? * shape.attention_scale)?;
        let keys = self.keys.put(&at.rotate(&project(&self.key, shape.kv_heads)?)?, at.start)?;
        let values = self.values.put(&project(&self.value, shape.kv_heads)?, at.start)?;

        // Queries that share a key head are stacked, so the cache is never copied.
        let rows = shape.heads / shape.kv_heads * count;
        let end = at.start + count;
        let mut scores = queries.reshape((shape.kv_heads, rows, size))?.matmul(&keys.t()?)?;
        if let Some(mask) = &at.mask {
            scores = scores.reshape((shape.heads, count, end))?.broadcast_add(mask)?;
        }
        let weights = softmax_last_dim(&scores)?.reshape((shape.kv_heads, rows, end))?;
        let mixed = weights.matmul(&values)?.reshape((shape.heads, count, size))?;
        self.output.forward(&mixed.transpose(0, 1)?.reshape((count, shape.width))?)
    }
}

/// Keys or values, as `(head, position, feature)`.
struct Cache(Option<Tensor>);

impl Cache {
    /// Writes `new` from position `start`, and returns everything up to its end.
    fn put(&mut self, new: &Tensor, start: usize) -> Result<Tensor> {
        let (heads, count, size) = new.dims3()?;
        let end = start + count;
        let buffer = match &self.0 {
            Some(buffer) if buffer.dim(1)? >= end => buffer.clone(),
            old => {
                let room = (heads, end.next_multiple_of(CACHE_STEP), size);
                let grown = Tensor::zeros(room, DType::F32, &Device::Cpu)?;
                if let Some(old) = old {
                    grown.slice_set(old, 1, 0)?;
                }
                self.0.insert(grown).clone()
            }
        };
        buffer.slice_set(new, 1, start)?;
        buffer.narrow(1, 0, end)
    }
}
