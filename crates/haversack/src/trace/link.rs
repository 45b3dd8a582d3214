//! Linking the trace of a run that goes on to the trace in which it began.
//!
//! `tracing` does not know a span's ids, so this needs the bridge to OpenTelemetry.

/// If the current span is in another trace than `earlier`, gives it as a W3C `traceparent`, and
/// links it to `earlier` if the run `goes_on` from there.
#[cfg(feature = "tracing-opentelemetry-0-34")]
pub(crate) fn follow(earlier: Option<&str>, goes_on: bool) -> Option<String> {
    use opentelemetry::trace::{SpanContext, TraceContextExt, TraceState};
    use opentelemetry::{SpanId, TraceFlags, TraceId};
    use tracing_opentelemetry::OpenTelemetrySpanExt;

    let read = |traceparent: &str| {
        let mut parts = traceparent.strip_prefix("00-")?.split('-');
        let trace = TraceId::from_hex(parts.next()?).ok()?;
        let span = SpanId::from_hex(parts.next()?).ok()?;
        let flags = TraceFlags::new(u8::from_str_radix(parts.next()?, 16).ok()?);
        Some(SpanContext::new(trace, span, flags, true, TraceState::NONE))
    };
    let span = Some(tracing::Span::current()).filter(|span| !span.is_disabled())?;
    let here = span.context().span().span_context().clone();
    let earlier = earlier.and_then(read);
    if !here.is_valid() || earlier.as_ref().is_some_and(|it| it.trace_id() == here.trace_id()) {
        return None;
    }
    if let Some(earlier) = earlier.filter(|_| goes_on) {
        span.add_link(earlier);
    }
    Some(format!("00-{}-{}-{:02x}", here.trace_id(), here.span_id(), here.trace_flags()))
}

#[cfg(not(feature = "tracing-opentelemetry-0-34"))]
pub(crate) fn follow(_earlier: Option<&str>, _goes_on: bool) -> Option<String> {
    None
}
