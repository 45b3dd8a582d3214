//! The two ways in which a model is prompted and writes its calls.

use super::chatml;
use super::prompt::Piece;
use super::task::Task;
use super::template::Template;
use crate::error::unsupported;
use crate::llama::checkpoint::Checkpoint;
use crate::vocabulary::Vocabulary;
use candle_core::{Error, bail};

pub(crate) enum Format {
    /// SmolLM2's: turns between two special tokens, and one list of calls after a marker in text.
    ChatMl { turn_start: u32, turn_end: u32 },
    /// Granite's: the model's own template, and each call between two special tokens.
    Templated { template: Box<Template>, call_start: u32, call_end: u32 },
}

impl Format {
    pub(crate) fn of(model: &Checkpoint, vocabulary: &Vocabulary) -> candle_core::Result<Self> {
        if let Some(turn_start) = vocabulary.turn_start {
            return Ok(Self::ChatMl { turn_start, turn_end: vocabulary.turn_end });
        }
        let token = |text: &str| match vocabulary.special_token(text) {
            Some(token) => Ok(token),
            None => bail!("it has no `{text}` token, and its turns are not ChatML"),
        };
        let call_start = token("<tool_call>")?;
        let call_end = token("</tool_call>")?;
        let template = Template::new(model.text("tokenizer.chat_template")?, vocabulary)
            .map_err(|error| Error::Msg(format!("its chat template cannot be read: {error}")))?;
        Ok(Self::Templated { template: Box::new(template), call_start, call_end })
    }

    /// The prompt, up to where the model's reply begins.
    pub(crate) fn render(&self, task: &Task) -> haversack_wire::Result<Vec<Piece>> {
        match self {
            Self::ChatMl { turn_start, turn_end } => {
                Ok(chatml::render(task, *turn_start, *turn_end))
            }
            Self::Templated { template, .. } => template.render(task).map_err(|error| {
                unsupported(format!("the model's chat template fails on this request: {error}"))
            }),
        }
    }
}
