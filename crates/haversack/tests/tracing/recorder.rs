//! The SDK, with an exporter that keeps spans in memory.

use std::sync::{Mutex, MutexGuard, PoisonError};

use opentelemetry::Value;
use opentelemetry::trace::{SpanId, TracerProvider};
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::{InMemoryMetricExporter, SdkMeterProvider};
use opentelemetry_sdk::trace::{InMemorySpanExporter, SdkTracerProvider, SpanData};
use tracing::level_filters::LevelFilter;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::layer::SubscriberExt;

/// The subscriber of one test's thread. It is not global, so other threads must be given it.
pub(crate) struct Recorder {
    exporter: InMemorySpanExporter,
    measurements: InMemoryMetricExporter,
    meters: SdkMeterProvider,
    _provider: SdkTracerProvider,
    _default: DefaultGuard,
    _turn: MutexGuard<'static, ()>,
}

impl Recorder {
    pub(crate) fn new() -> Self {
        Self::up_to(LevelFilter::INFO)
    }

    pub(crate) fn up_to(level: LevelFilter) -> Self {
        // `tracing` caches interest for the whole process, and subscribers that come and go race on it.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let exporter = InMemorySpanExporter::default();
        let provider = SdkTracerProvider::builder().with_simple_exporter(exporter.clone()).build();
        let layer = tracing_opentelemetry::layer().with_tracer(provider.tracer("tests"));
        let measurements = InMemoryMetricExporter::default();
        let meters =
            SdkMeterProvider::builder().with_periodic_exporter(measurements.clone()).build();
        let metrics = tracing_opentelemetry::MetricsLayer::new(meters.clone());
        let subscriber = tracing_subscriber::registry().with(level).with(layer).with(metrics);
        let _default = tracing::subscriber::set_default(subscriber);
        Self { exporter, measurements, meters, _provider: provider, _default, _turn }
    }

    pub(crate) fn metrics(&self) -> ResourceMetrics {
        self.meters.force_flush().unwrap();
        self.measurements.get_finished_metrics().unwrap().pop().expect("something was measured")
    }

    /// The spans that have ended since this was last asked, in the order in which they began.
    pub(crate) fn take(&self) -> Vec<SpanData> {
        let mut spans = self.exporter.get_finished_spans().unwrap();
        self.exporter.reset();
        spans.sort_by_key(|span| span.start_time);
        spans
    }
}

/// The spans' names, each indented under its parent.
pub(crate) fn tree(spans: &[SpanData]) -> Vec<String> {
    fn under(parent: SpanId, spans: &[SpanData]) -> Vec<String> {
        let children = spans.iter().filter(|span| span.parent_span_id == parent);
        let lines = children.flat_map(|span| {
            let inner = under(span.span_context.span_id(), spans).into_iter();
            [span.name.to_string()].into_iter().chain(inner.map(|line| format!("  {line}")))
        });
        lines.collect()
    }
    let lines = under(SpanId::INVALID, spans);
    assert_eq!(lines.len(), spans.len(), "a parent has not ended: {lines:#?}");
    lines
}

pub(crate) fn attribute(span: &SpanData, key: &str) -> Option<Value> {
    let mut values = span.attributes.iter().filter(|pair| pair.key.as_str() == key);
    let value = values.next().map(|pair| pair.value.clone());
    assert!(values.next().is_none(), "`{key}` was recorded twice");
    value
}

/// Checks the values, and so the types, of a span's attributes.
macro_rules! assert_attributes {
    ($span:expr, {$($key:literal: $value:expr),* $(,)?}) => {{$(
        assert_eq!($crate::recorder::attribute(&$span, $key), Some($value.into()), $key);
    )*}};
}
pub(crate) use assert_attributes;
