//! Spans, as the OpenTelemetry SDK exports them.

mod attributes;
mod content;
mod nesting;
mod recorder;
