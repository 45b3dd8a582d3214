//! A loaded language model, and the loop that writes a reply with it.

use crate::chat::reader::Reader;
use crate::chat::{Event, Format, Task, grammar};
use crate::error::{cancelled, setup, unsupported, unusable};
use crate::llama::Llama;
use crate::llama::checkpoint::Checkpoint;
use crate::sampler::Sampler;
use crate::tokens;
use crate::vocabulary::Vocabulary;
use crate::worker::Wanted;
use haversack_wire::{Error, FinishReason, Result, Usage};
use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::TokEnv;
use llguidance::{Matcher, ParserFactory};
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

/// Tokens read in one step. More share the cost of going through the weights; fewer bound
/// attention's memory, and how long a dropped request runs on.
const BATCH: usize = 256;

pub(crate) struct Engine {
    name: String,
    model: Llama,
    vocabulary: Arc<Vocabulary>,
    format: Arc<Format>,
    parsers: ParserFactory,
}

impl Engine {
    pub(crate) fn load(name: &str, path: &Path) -> Result<Self> {
        let read = || {
            let mut checkpoint = Checkpoint::open(path)?;
            let vocabulary = Vocabulary::load(&checkpoint)?;
            let format = Format::of(&checkpoint, &vocabulary)?;
            Ok((Arc::new(vocabulary), Arc::new(format), Llama::load(&mut checkpoint)?))
        };
        let (vocabulary, format, model) =
            read().map_err(|e| unusable(&path.to_string_lossy(), &e))?;
        let mut parsers = ParserFactory::new_simple(&(vocabulary.clone() as TokEnv))
            .map_err(|error| setup(format!("cannot use the tokens of `{name}`: {error}")))?;
        // Its errors would otherwise quote the conversation.
        parsers.quiet().limits_mut().verbose_errors = false;
        Ok(Self { name: name.to_owned(), model, vocabulary, format, parsers })
    }

    pub(crate) fn context_length(&self) -> usize {
        self.model.context_length()
    }

    /// Answers `task` through `emit`, whose last event is [`Event::End`].
    pub(crate) fn run(
        &mut self,
        task: &Task,
        emit: &dyn Fn(Event),
        wanted: Wanted<'_>,
    ) -> Result<()> {
        let format = self.format.clone();
        let mut reader = Reader::new(task, &format, emit);
        let (mut reason, mut usage) = self.write(task, &mut reader, wanted)?;
        if reader.finish() && reason == FinishReason::Stop {
            // The model said that no tool fits, and nothing else. The user still needs an answer.
            let task = task.without_tools();
            let mut reader = Reader::new(&task, &format, emit);
            let second = self.write(&task, &mut reader, wanted)?;
            reader.finish();
            reason = second.0;
            usage += second.1;
        }
        emit(Event::End(reason, usage));
        Ok(())
    }

    fn write(
        &mut self,
        task: &Task,
        reader: &mut Reader<'_>,
        wanted: Wanted<'_>,
    ) -> Result<(FinishReason, Usage)> {
        let prompt = self.prompt(task)?;
        let mut matcher = self.matcher(task)?;
        let mut sampler = Sampler::new(&task.request.params);
        let room = task.max_tokens().min(self.model.context_length() - prompt.len());
        let reusable = if task.request.params.cache == Some(false) { &[] } else { &prompt[..] };
        let kept = self.model.rewind_to(reusable);

        let mut unread = prompt[kept..].to_vec();
        let mut written = 0;
        let reason = loop {
            if reader.stopped() || matcher.is_stopped() && !matcher.is_error() {
                break FinishReason::Stop;
            }
            if written == room {
                break FinishReason::MaxTokens;
            }
            // What the grammar leaves no choice about is read in one batch, not token by token.
            let mut tokens = matcher.compute_ff_tokens();
            if tokens.is_empty() {
                let allowed = matcher.compute_mask_or_eos().map_err(too_complex)?;
                let logits = self.logits_after(&std::mem::take(&mut unread), wanted)?;
                match sampler.pick(&logits, allowed.iter()) {
                    Some(token) if token == self.vocabulary.turn_end => break FinishReason::Stop,
                    Some(token) => tokens.push(token),
                    None => {
                        return Err(setup(format!("the weights of `{}` are damaged", self.name)));
                    }
                }
            }
            tokens.truncate(room - written);
            matcher.consume_tokens(&tokens).map_err(too_complex)?;
            tokens.iter().for_each(|&token| reader.push(token, self.vocabulary.spell(token)));
            written += tokens.len();
            unread.extend(tokens);
        };
        let mut usage = Usage::new(prompt.len() as u64, written as u64);
        usage.cache_read_tokens = kept as u64;
        Ok((reason, usage))
    }

    /// The task as tokens, with room left for at least one more token.
    fn prompt(&self, task: &Task) -> Result<Vec<u32>> {
        let limit = self.model.context_length();
        let prompt = tokens::prompt(&self.name, &self.vocabulary, &self.format, task, limit)?;
        if prompt.len() >= limit {
            return Err(tokens::too_long(&format!("{} tokens", prompt.len()), limit));
        }
        Ok(prompt)
    }

    pub(crate) fn count(&self, task: &Task) -> Result<usize> {
        let limit = self.model.context_length();
        Ok(tokens::prompt(&self.name, &self.vocabulary, &self.format, task, limit)?.len())
    }

    fn matcher(&self, task: &Task) -> Result<Matcher> {
        let grammar = TopLevelGrammar::from_lark(grammar::lark(task, &self.format));
        let parser = self.parsers.create_parser(grammar);
        let mut matcher = Matcher::new(Ok(parser.map_err(too_complex)?));
        for warning in matcher.grammar_warnings() {
            tracing::warn!("part of a schema is checked only after decoding: {warning}");
        }
        Ok(matcher)
    }

    fn logits_after(&mut self, tokens: &[u32], wanted: Wanted<'_>) -> Result<Vec<f32>> {
        let failed = |error| unusable(&self.name, &error);
        let mut hidden = None;
        for batch in tokens.chunks(BATCH) {
            if !wanted() {
                return Err(cancelled());
            }
            hidden = Some(self.model.read(batch).map_err(failed)?);
        }
        hidden.map_or(Ok(Vec::new()), |hidden| self.model.logits(&hidden).map_err(failed))
    }
}

fn too_complex(error: impl Display) -> Error {
    let error = error.to_string();
    // The lines after the first quote the grammar.
    let cause = error.lines().next().unwrap_or_default();
    unsupported(format!("decoding cannot be held to the request's schemas: {cause}; simplify them"))
}
