//! The Llama architecture, and Granite's, which scales it in four places.

mod attention;
pub(crate) mod checkpoint;
pub(crate) mod config;
pub(crate) mod convert;
mod folder;
mod matrix;
pub(crate) mod tokenizer;

use self::attention::{Attention, Positions};
use self::checkpoint::{Checkpoint, Shape};
use self::matrix::Matrix;
use candle_core::{Result, Tensor};
use candle_nn::ops::rms_norm;

/// A model, and what it remembers of the tokens that it has read.
pub(crate) struct Llama {
    shape: Shape,
    embedding: Matrix,
    blocks: Vec<Block>,
    output_norm: Tensor,
    output: Matrix,
    /// The tokens whose keys and values are in the blocks' caches.
    seen: Vec<u32>,
}

struct Block {
    attention_norm: Tensor,
    attention: Attention,
    feed_forward_norm: Tensor,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
}

impl Llama {
    pub(crate) fn load(file: &mut Checkpoint) -> Result<Self> {
        let shape = file.shape()?;
        let blocks = (0..shape.blocks).map(|n| Block::load(file, n)).collect::<Result<_>>()?;
        let embedding = file.matrix("token_embd")?;
        let output = if file.has("output") { file.matrix("output")? } else { embedding.clone() };
        let output_norm = file.vector("output_norm")?;
        file.check_all_read()?;
        Ok(Self { shape, embedding, blocks, output_norm, output, seen: Vec::new() })
    }

    pub(crate) fn context_length(&self) -> usize {
        self.shape.context_length
    }

    /// Forgets all but what `prompt` starts with, and returns how many tokens are kept.
    /// The prompt's last token is never kept: reading it is what gives the next one's logits.
    pub(crate) fn rewind_to(&mut self, prompt: &[u32]) -> usize {
        let shared = self.seen.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        self.seen.truncate(shared.min(prompt.len().saturating_sub(1)));
        self.seen.len()
    }

    /// Reads `tokens`, which must not be empty, and returns the last one's hidden state.
    pub(crate) fn read(&mut self, tokens: &[u32]) -> Result<Tensor> {
        let positions = Positions::new(&self.shape, self.seen.len(), tokens.len())?;
        let mut hidden = (self.embedding.rows(tokens)? * self.shape.embedding_scale)?;
        for block in &mut self.blocks {
            hidden = block.forward(&hidden, &self.shape, &positions)?;
        }
        self.seen.extend_from_slice(tokens);
        hidden.narrow(0, tokens.len() - 1, 1)?.force_contiguous()
    }

    /// The score of each token to follow a hidden state.
    pub(crate) fn logits(&self, hidden: &Tensor) -> Result<Vec<f32>> {
        let normed = rms_norm(hidden, &self.output_norm, self.shape.norm_epsilon)?;
        (self.output.forward(&normed)? / self.shape.logit_divisor)?.flatten_all()?.to_vec1()
    }
}

impl Block {
    fn load(file: &mut Checkpoint, n: usize) -> Result<Self> {
        Ok(Self {
            attention_norm: file.vector(&format!("blk.{n}.attn_norm"))?,
            attention: Attention::load(file, n)?,
            feed_forward_norm: file.vector(&format!("blk.{n}.ffn_norm"))?,
            gate: file.matrix(&format!("blk.{n}.ffn_gate"))?,
            up: file.matrix(&format!("blk.{n}.ffn_up"))?,
            down: file.matrix(&format!("blk.{n}.ffn_down"))?,
        })
    }

    fn forward(&mut self, input: &Tensor, shape: &Shape, positions: &Positions) -> Result<Tensor> {
        let normed = rms_norm(input, &self.attention_norm, shape.norm_epsilon)?;
        let attended = self.attention.forward(&normed, shape, positions)?;
        let hidden = (input + (attended * shape.residual_scale)?)?;
        let normed = rms_norm(&hidden, &self.feed_forward_norm, shape.norm_epsilon)?;
        let gated = (self.gate.forward(&normed)?.silu()? * self.up.forward(&normed)?)?;
        hidden + (self.down.forward(&gated)? * shape.residual_scale)?
    }
}
