//! Asking for a summary, in such a way that no failure of it stops a conversation for good.

use haversack_wire::{
    Error, ErrorKind, FinishReason, History, Params, Reply, Request, Result, Thinking, ToolChoice,
    Usd,
};

use super::work::Driver;
use crate::compaction::{Digest, Pressure, Room};
use crate::machine::Fact;
use crate::model::Model;
use crate::money::outcome_of;
use crate::sync::lock;

/// In a smaller window, a summary that runs on would not fit beside its piece.
const SMALL_WINDOW: u64 = 16_000;

impl Driver {
    /// Takes `digest` to its end, unless the provider will not have that and `asked` may fit as it is.
    pub(super) async fn summarize(
        &mut self,
        digest: &mut Digest,
        room: &Room,
        asked: &Request,
        model: &Model,
    ) -> Result<()> {
        // With the address and the key that hooks may have put on the request.
        let mut request = Request::new(asked.model.clone(), History::new());
        request.connection = asked.connection.clone();
        request.limits = asked.limits;
        let window = room.window.unwrap_or(room.size);

        let compaction = self.conversation.options.compaction.as_ref();
        if let Some(named) = compaction.and_then(|it| it.model.clone()) {
            let writer = named.after(Some(&model.with_connection_of(asked)));
            let mut request = request.clone();
            writer.address(&mut request);
            let providers = self.ctx.env.providers.clone().unwrap_or_default();
            let window = writer.window(&providers).unwrap_or(window);
            digest.fit(window);
            match self.write(digest, &writer, &mut request, window).await {
                Ok(()) => return Ok(()),
                Err(error) if outcome_of(&error).is_some() => return Err(error),
                Err(error) => tracing::warn!(
                    kind = ?error.kind(),
                    "the model for summaries failed; the run's own takes over"
                ),
            }
        }

        digest.fit(window);
        while let Err(error) = self.write(digest, model, &mut request, window).await {
            if !is_about_the_request(&error) {
                return Err(error);
            }
            // Nothing is left out while the request may still fit.
            if room.pressure != Pressure::Refused {
                tracing::warn!(kind = ?error.kind(), "the request for a summary was refused");
                return Ok(());
            }
            digest.skip();
        }
        Ok(())
    }

    /// Has `writer` take `digest` to its end.
    async fn write(
        &mut self,
        digest: &mut Digest,
        writer: &Model,
        request: &mut Request,
        window: u64,
    ) -> Result<()> {
        let providers = self.ctx.env.providers.clone().unwrap_or_default();
        let site = self.conversation.site(&self.ctx.env);
        request.params =
            summary_params(&writer.own_params().to_params(), digest.most_tokens(), window);
        while let Some(history) = digest.next_request() {
            request.history = history;
            let has_reserved = self.note_worst_case(writer, &providers, request);
            if has_reserved {
                self.publish()?;
                self.flush().await?;
            }
            let meter = self.meter(request);
            let reply = writer.send(request, &providers, &site, None).await;
            let lowered_by = lock(&meter.draft).lowered_by.take();
            self.note_unanswered_cost();
            if has_reserved {
                self.conversation.note(Fact::Reserved(Usd::ZERO));
            }
            // Half a summary would stand for those messages for good.
            let is_cut = reply.as_ref().is_ok_and(|it| it.finish_reason == FinishReason::MaxTokens);
            if let Some(shortfall) = lowered_by.filter(|_| is_cut) {
                let error = Error::new(ErrorKind::CostLimit, "a budget has cut the summary short");
                return Err(error.with_source(*shortfall));
            }
            match reply {
                Ok(reply) if is_summary(&reply) => digest.take(&reply.message.text()),
                Ok(_) => digest.skip(),
                Err(error) if error.kind() == ErrorKind::Refusal => digest.skip(),
                Err(error) if error.kind() == ErrorKind::ContextLength => digest.halve(),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// Whether it would come again in every later turn, though the model works.
fn is_about_the_request(error: &Error) -> bool {
    use ErrorKind::{BadRequest, LimitExceeded, Unsupported};
    matches!(error.kind(), BadRequest | LimitExceeded | Unsupported)
        && !error.is_retryable()
        && outcome_of(error).is_none()
}

fn is_summary(reply: &Reply) -> bool {
    reply.finish_reason != FinishReason::Refusal && !reply.message.text().trim().is_empty()
}

/// The model's own, but for those that are meant for its work.
fn summary_params(own: &Params, most_tokens: u32, window: u64) -> Params {
    let mut params = own.clone().cache(false);
    // Nor may the provider run tools of its own on what is being summarized.
    params.tool_choice = Some(ToolChoice::None);
    params.parallel_tool_calls = None;
    params.web_search = None;
    params.stop = None;
    params.cache_ttl = None;
    params.max_tokens.take_if(|own| *own < most_tokens);
    // The limit holds for reasoning too.
    if window < SMALL_WINDOW && matches!(params.thinking, None | Some(Thinking::Off)) {
        params.max_tokens = Some(most_tokens);
    }
    params
}
