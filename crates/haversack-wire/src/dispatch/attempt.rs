//! One request to a provider, and paying for it.

use std::borrow::Cow;

use tokio::time::Instant;

use crate::error::{Error, ErrorKind, Result};
use crate::money::{Cost, Ending, Payer, Quote, Reservation, Tariff, Usd};
use crate::output::Lowered;
use crate::provider::Provider;
use crate::reply::{ChunkSink, Reply, ReplyBuilder};
use crate::request::Request;

/// What is set aside for an attempt.
pub(super) struct Reserved {
    reservation: Box<dyn Reservation>,
    quote: Quote,
    since: Instant,
}

/// Adds what it costs to `spent`, however it ends.
pub(super) async fn attempt(
    provider: &dyn Provider,
    request: &Request,
    sink: Option<ChunkSink>,
    spent: &mut Cost,
    reserved: Option<&mut Reserved>,
) -> Result<Reply> {
    let with_found = request.with_found_tools(provider);
    let request = with_found.as_deref().unwrap_or(request);
    let lower = |output| Lowered::new(provider, request, output, sink.clone()).map(Box::new);
    let lowered = request.output.as_ref().map(lower).transpose()?;
    let (request, sink) = match &lowered {
        Some(lowered) => (&lowered.request, lowered.sink.clone()),
        None => (request, sink),
    };
    let mut reply = ReplyBuilder::with_sink(request, sink);
    let mut metered =
        Metered { provider, request, spent, reserved, reply: &mut reply, ending: None };
    let outcome = provider.send(request, metered.reply).await;
    let outcome = outcome.and_then(|()| metered.reply.check_arguments());
    metered.ending = Some(match &outcome {
        Ok(()) => Ending::Replied,
        Err(error) => Ending::within(metered.reply, error),
    });
    drop(metered);
    outcome?;
    let reply = reply.build();
    Ok(match lowered {
        Some(lowered) => lowered.finish(reply),
        None => reply,
    })
}

/// An [`attempt`] that first reserves its worst case. The outer error is the budget's, which no
/// retry mends.
pub(super) async fn attempt_within_budget(
    payer: &dyn Payer,
    provider: &dyn Provider,
    request: &Request,
    sink: Option<ChunkSink>,
    spent: &mut Cost,
) -> Result<Result<Reply>> {
    let (mut quote, measure) = Quote::of(provider, request, payer.token_count())?;
    let mut request = Cow::Borrowed(request);
    let is_ours = request.params.max_tokens.is_none();
    loop {
        let reservation = payer.reserve(&mut quote).await?;
        if let Some(max_tokens) = quote.lowered() {
            request.to_mut().params.max_tokens = Some(max_tokens);
        }
        let mut reserved = Reserved { reservation, quote: quote.clone(), since: Instant::now() };
        let outcome = attempt(provider, &request, sink.clone(), spent, Some(&mut reserved)).await;
        reserved.reservation.stored().await;
        match &outcome {
            Ok(reply) => {
                measure.counted(&reply.usage).into_iter().for_each(|it| payer.keep_token_count(it))
            }
            Err(error) if is_ours && refuses_max_tokens(error) && quote.halve() => continue,
            Err(_) => {}
        }
        return Ok(outcome);
    }
}

fn refuses_max_tokens(error: &Error) -> bool {
    let words = error.message().to_ascii_lowercase().replace(['_', ' '], "");
    let names = ["maxtokens", "maxoutputtokens", "maxcompletiontokens", "completiontokens"];
    matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::ContextLength)
        && names.iter().any(|name| words.contains(name))
}

/// A reply whose cost is counted even if it fails, or its future is dropped.
struct Metered<'a> {
    provider: &'a dyn Provider,
    request: &'a Request,
    spent: &'a mut Cost,
    reserved: Option<&'a mut Reserved>,
    reply: &'a mut ReplyBuilder,
    /// `None` until the provider has returned.
    ending: Option<Ending>,
}

impl Drop for Metered<'_> {
    fn drop(&mut self) {
        let is_dropped = self.ending.is_none();
        let ending = self.ending.unwrap_or(Ending::Cut);
        let usage = *self.reply.usage_mut();
        let reply = &*self.reply;
        let tariff = Tariff::of(self.provider, self.request, Some(reply));
        let reserved = match &self.reserved {
            Some(it) if is_dropped && Quote::ends_on_hang_up(self.provider, self.request) => {
                let bytes = reply.bytes() as u64;
                it.quote.until_hang_up(tariff.of_counted(&usage), bytes, it.since.elapsed())
            }
            Some(it) => it.quote.most(),
            None => Usd::ZERO,
        };
        if let Some(charge) = tariff.charge(usage, reply.model(), ending, reserved) {
            *self.spent += charge.cost();
            if let Some(reserved) = &mut self.reserved {
                reserved.reservation.settle(charge.cost().budgeted());
            }
            if let Some(payer) = &self.request.payer {
                payer.pay(&charge);
            }
        }
    }
}
