//! The metrics of OpenTelemetry's GenAI conventions, and the span `embeddings`.
//!
//! A metric is an event whose field begins with `histogram.`, as tracing-opentelemetry reads them.

use std::fmt;
use std::time::Instant;

use tracing::Instrument;
use tracing::field::Empty;

use crate::embedding_model::Embeddings;
use crate::error::Result;
use crate::money::current_payer;
use crate::reply::Usage;

/// Finds the host and the port, once a subscriber wants them.
type Server<'a> = &'a (dyn Fn() -> Option<(String, u16)> + Sync);

/// The conventions' name for a provider.
pub fn conventional_name(provider: &str) -> &str {
    match provider {
        "google" => "gcp.gemini",
        "vertex" => "gcp.vertex_ai",
        "bedrock" => "aws.bedrock",
        "azure" => "azure.ai.openai",
        "foundry" => "azure.ai.inference",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        same => same,
    }
}

/// One operation with its retries. Dropped before its end, it is recorded as cancelled.
pub(crate) struct Stopwatch<'a> {
    operation: &'static str,
    provider: &'a str,
    model: &'a str,
    server: Server<'a>,
    /// Until it is recorded.
    start: Option<Instant>,
}

/// Records one measurement. Its arguments are worked out only for a subscriber that wants it.
macro_rules! measure {
    ($watch:expr, $answering:expr, $($fields:tt)*) => {
        tracing::event!(
            target: "haversack::metrics",
            parent: None,
            tracing::Level::DEBUG,
            {
                gen_ai.operation.name = $watch.operation,
                gen_ai.provider.name = conventional_name($watch.provider),
                gen_ai.request.model = $watch.model,
                gen_ai.response.model = $answering,
                server.address = ($watch.server)().map(|(host, _)| host),
                server.port = ($watch.server)().map(|(_, port)| i64::from(port)),
                $($fields)*
            }
        )
    };
}

impl<'a> Stopwatch<'a> {
    pub(crate) fn start(
        operation: &'static str,
        provider: &'a str,
        model: &'a str,
        server: Server<'a>,
    ) -> Self {
        Self { operation, provider, model, server, start: Some(Instant::now()) }
    }

    pub(crate) fn succeed(mut self, usage: &Usage, answering: Option<&str>) {
        self.stop(answering, None);
        for (kind, tokens) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
            // A count of 0 was not reported.
            if tokens > 0 {
                measure!(
                    self,
                    answering,
                    "gen_ai.token.type" = kind,
                    histogram.gen_ai.client.token.usage = tokens
                );
            }
        }
    }

    pub(crate) fn fail(mut self, kind: impl fmt::Debug) {
        self.stop(None, Some(&kind));
    }

    fn stop(&mut self, answering: Option<&str>, error: Option<&dyn fmt::Debug>) {
        let Some(start) = self.start.take() else { return };
        measure!(
            self,
            answering,
            "error.type" = error.map(tracing::field::debug),
            histogram.gen_ai.client.operation.duration = start.elapsed().as_secs_f64()
        );
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        self.stop(None, Some(&format_args!("Cancelled")));
    }
}

/// Does `work`, which embeds with `model` on `server`, in its span and with its metrics.
pub async fn traced_embedding(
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
