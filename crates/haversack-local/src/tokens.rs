//! A task as the tokens that a model reads.

use crate::chat::{Format, Piece, Task};
use crate::error::{unsupported, unusable};
use crate::llama::checkpoint::Checkpoint;
use crate::vocabulary::Vocabulary;
use haversack_wire::{Error, ErrorKind, Result};
use std::path::Path;

/// Fails on a prompt that cannot have fewer than `limit` tokens, but may give more.
pub(crate) fn prompt(
    name: &str,
    vocabulary: &Vocabulary,
    format: &Format,
    task: &Task,
    limit: usize,
) -> Result<Vec<u32>> {
    let pieces = format.render(task)?;
    // Tokenising takes far more memory than the text, so a hopeless one is refused first.
    let length = |piece: &Piece| if let Piece::Text(text) = piece { text.len() } else { 0 };
    let bytes = pieces.iter().map(length).sum::<usize>();
    if bytes > vocabulary.most_bytes(limit) {
        return Err(too_long(&format!("{bytes} bytes"), limit));
    }
    let encode = |text: &str| vocabulary.encode(text).map_err(|e| unusable(name, &e));
    let mut tokens = Vec::from_iter(vocabulary.opening);
    for piece in &pieces {
        match piece {
            Piece::Token(token) => tokens.push(*token),
            Piece::Text(text) => tokens.extend(encode(text)?),
        }
    }
    if tokens.is_empty() {
        return Err(unsupported(
            "the model's chat template gives an empty prompt for this request",
        ));
    }
    Ok(tokens)
}

pub(crate) fn too_long(size: &str, limit: usize) -> Error {
    let advice = "shorten it, trim the history, or offer fewer tools";
    let message =
        format!("the prompt has {size}, and the model's context is {limit} tokens; {advice}");
    Error::new(ErrorKind::ContextLength, message)
}

/// Counts for a model that is not loaded, without reading its weights.
pub(crate) fn count_at(name: &str, path: &Path, task: &Task) -> Result<usize> {
    let read = || {
        let checkpoint = Checkpoint::open(path)?;
        let vocabulary = Vocabulary::load(&checkpoint)?;
        Ok((Format::of(&checkpoint, &vocabulary)?, vocabulary, checkpoint.shape()?.context_length))
    };
    let (format, vocabulary, limit) = read().map_err(|e| unusable(&path.to_string_lossy(), &e))?;
    Ok(prompt(name, &vocabulary, &format, task, limit)?.len())
}
