//! Spans, as the OpenTelemetry SDK exports them.

#[path = "tracing/attributes.rs"]
mod attributes;
#[path = "tracing/content.rs"]
mod content;
#[path = "tracing/nesting.rs"]
mod nesting;
#[path = "tracing/recorder.rs"]
mod recorder;
