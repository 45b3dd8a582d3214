//! Spans, as the OpenTelemetry SDK exports them.

mod attributes;
mod compaction;
mod content;
mod nesting;
mod operations;
mod recorder;
