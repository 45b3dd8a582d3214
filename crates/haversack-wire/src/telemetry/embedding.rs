//! The span `embeddings`.

use tracing::Instrument;
use tracing::field::Empty;

use super::{Stopwatch, conventional_name};
use crate::embedding_model::Embeddings;
use crate::error::Result;
use crate::money::current_payer;

/// Does `work`, which embeds with `model` on `server`, in its span and with its metrics.
pub(crate) async fn traced_embedding(
    provider: &str,
    model: &str,
    server: impl Fn() -> Option<(String, u16)> + Sync,
    work: impl Future<Output = Result<Embeddings>>,
) -> Result<Embeddings> {
    let payer = current_payer();
    let span = tracing::info_span!(
        target: "haversack",
        "embeddings",
        "otel.name" = format!("embeddings {model}"),
        "otel.kind" = "client",
        "gen_ai.operation.name" = "embeddings",
        "gen_ai.conversation.id" = payer.as_deref().and_then(|payer| payer.conversation_id()),
        "gen_ai.provider.name" = conventional_name(provider),
        "gen_ai.request.model" = model,
        "server.address" = server().map(|(host, _)| host),
        "server.port" = server().map(|(_, port)| i64::from(port)),
        "gen_ai.embeddings.dimension.count" = Empty,
        "gen_ai.usage.input_tokens" = Empty,
        "gen_ai.usage.cost" = Empty,
        "otel.status_code" = Empty,
        "error.type" = Empty,
    );
    let watch = Stopwatch::start("embeddings", provider, model, &server);
    let mut failure = Failure { span: &span, kind: Some("Cancelled".into()) };
    let outcome = work.instrument(span.clone()).await;
    failure.kind = outcome.as_ref().err().map(|error| format!("{:?}", error.kind()));
    match &outcome {
        Ok(Embeddings { vectors, usage, cost }) => {
            let tokens = i64::try_from(usage.input_tokens).ok().filter(|&tokens| tokens > 0);
            span.record(
                "gen_ai.embeddings.dimension.count",
                vectors.first().map(|it| it.len() as i64),
            );
            span.record("gen_ai.usage.input_tokens", tokens);
            span.record("gen_ai.usage.cost", cost.total().map(|total| total.to_f64()));
            watch.succeed(usage, None);
        }
        Err(error) => watch.fail(error.kind()),
    }
    outcome
}

/// Marks a span as failed, also if its work is dropped.
struct Failure<'a> {
    span: &'a tracing::Span,
    kind: Option<String>,
}

impl Drop for Failure<'_> {
    fn drop(&mut self) {
        if let Some(kind) = &self.kind {
            self.span.record("error.type", kind).record("otel.status_code", "ERROR");
        }
    }
}
