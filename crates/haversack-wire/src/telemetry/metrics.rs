//! The duration and the tokens of each operation.
//!
//! A metric is an event whose field begins with `histogram.`, as tracing-opentelemetry reads them.

use std::fmt;
use std::time::Instant;

use super::conventional_name;
use crate::reply::Usage;

/// Finds the host and the port, once a subscriber wants them.
type Server<'a> = &'a (dyn Fn() -> Option<(String, u16)> + Sync);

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
