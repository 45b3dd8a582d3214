//! Getting past a tool's result that the provider will not take, such as a broken image or a page
//! that its filter blocks. In a stored session it would fail every later turn.

use std::sync::Arc;

use haversack_wire::{
    Error, ErrorKind, History, Message, PartKind, Reply, Request, Result, Role, ToolResult,
};

use super::send::ReplySource;
use super::work::Driver;
use crate::compaction::handle_of;
use crate::machine::{Compacted, Fact, Replaced, with_results};

const LEFT_OUT: &str = "[The call has run. Its result is left out, since the provider refused it.]";

impl Driver {
    /// Sends a request that failed with `error` again, without the results that an earlier turn left
    /// unanswered. They leave the view only if that helps, which shows that they were the cause.
    pub(super) async fn send_without_results(
        &mut self,
        mut error: Error,
        source: &ReplySource,
        request: &mut Request,
    ) -> Result<Box<Reply>> {
        if self.conversation.outlet.cursor().is_none() {
            return Err(error);
        }
        for results in suspects_in(self.conversation.state().history()) {
            if !is_about_the_request(&error) || self.salvage.has_shown_text() {
                break;
            }
            self.note_unanswered_cost();
            request.history = request.history.iter().map(|it| without(it, &results)).collect();
            match self.send(source, request).await {
                Ok(reply) => {
                    tracing::warn!(kind = ?error.kind(), "left out results that the provider refused");
                    let compacted = Compacted {
                        results,
                        is_stored: true,
                        is_carried: true,
                        ..Compacted::default()
                    };
                    self.conversation.note(Fact::Compacted(Arc::new(compacted)));
                    return Ok(reply);
                }
                Err(next) => error = next,
            }
        }
        Err(error)
    }
}

fn is_about_the_request(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::Refusal | ErrorKind::Unsupported)
        && !error.is_models_fault()
}

/// What to try without, in turn: those of the results that hold media, and all.
fn suspects_in(history: &History) -> Vec<Vec<Replaced>> {
    let reply_at = history.iter().rposition(|message| message.role() == Role::Assistant);
    let Some(reply_at) = reply_at.filter(|at| at + 2 < history.len()) else { return Vec::new() };
    let at = reply_at + 1;
    let calls = history.get(reply_at).into_iter().flat_map(Message::tool_calls);
    let results = history.get(at).into_iter().flat_map(Message::results);
    let mut with_media = Vec::new();
    let mut all = Vec::new();
    for (call, result) in calls.zip(results) {
        let stand_in = match result.is_error() {
            true => ToolResult::failed(call, LEFT_OUT),
            false => ToolResult::new(call, LEFT_OUT),
        };
        let replaced = Replaced { at, handle: handle_of(result), stand_in };
        if result.content().iter().any(|part| matches!(part.kind(), PartKind::Media(_))) {
            with_media.push(replaced.clone());
        }
        all.push(replaced);
    }
    let mut tries = vec![with_media, all];
    tries.retain(|results| !results.is_empty());
    tries.dedup();
    tries
}

fn without(message: &Message, replaced: &[Replaced]) -> Message {
    with_results(message, |result| {
        let found = replaced.iter().find(|it| it.stand_in.call_id() == result.call_id());
        found.map(|it| it.stand_in.clone())
    })
}
