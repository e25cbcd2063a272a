//! Spans, and the W3C `traceparent` that carries a trace from one process to the next.
//!
//! They are `tracing` spans, which `tracing-opentelemetry` exports. With no collector none is made
//! unless a caller has sent a trace. That is still passed along, so that log lines can be found by
//! its id.

use std::{
    collections::HashMap,
    fmt::Display,
    sync::atomic::{AtomicBool, Ordering},
};

use clew_protocol::{Code, Problem, Result};
use opentelemetry::{
    Context,
    global::BoxedTracer,
    propagation::TextMapPropagator,
    trace::{Status, TraceContextExt, noop::NoopTracer},
};
use opentelemetry_sdk::propagation::TraceContextPropagator;
use tracing::{Instrument, Level, Subscriber, info_span, instrument::Instrumented};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{Layer, filter::filter_fn, registry::LookupSpan};

/// The name of the header, and of the key in an MCP request's `_meta`.
pub const TRACEPARENT: &str = "traceparent";

static HAS_COLLECTOR: AtomicBool = AtomicBool::new(false);

/// It takes the spans of this file, and no log line, since one may quote what an agent wrote.
pub(super) fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(
    tracer: Option<BoxedTracer>,
) -> impl Layer<S> {
    HAS_COLLECTOR.store(tracer.is_some(), Ordering::Relaxed);
    let ours = filter_fn(|it| it.is_span() && it.target() == module_path!());
    tracing_opentelemetry::layer()
        .with_tracer(tracer.unwrap_or_else(|| BoxedTracer::new(Box::new(NoopTracer::new()))))
        .with_location(false)
        .with_target(false)
        .with_threads(false)
        .with_tracked_inactivity(false)
        .with_filter(ours.with_max_level_hint(Level::INFO))
}

/// A place in a trace, or in none. It ends when its last clone is dropped.
#[derive(Clone, Debug)]
pub struct Span(tracing::Span);

impl Span {
    /// The one that [covers](Self::cover) the running code.
    pub fn current() -> Self {
        Self(tracing::Span::current())
    }

    /// Work for a caller, in the trace of the first `traceparent` that is well formed, or else in a new one.
    pub fn serve<'a>(
        callers: impl IntoIterator<Item = &'a str>,
        name: impl FnOnce() -> String,
    ) -> Self {
        Self::begin("server", callers.into_iter().find_map(remote), name)
    }

    /// Work that a commit left in the outbox.
    pub fn consume(cause: Option<&str>, name: &str) -> Self {
        Self::begin("consumer", cause.and_then(remote), || name.into())
    }

    /// A call to another server, made by the running code. It begins no trace, or every poll of
    /// the database would be one.
    pub fn call(name: &'static str) -> Self {
        match Self::current() {
            parent if parent.0.is_disabled() => parent,
            _ => Self(info_span!("call", otel.name = name, otel.kind = "client")),
        }
    }

    fn begin(kind: &str, parent: Option<Context>, name: impl FnOnce() -> String) -> Self {
        if parent.is_none() && !HAS_COLLECTOR.load(Ordering::Relaxed) {
            return Self(tracing::Span::none());
        }
        let span = info_span!(parent: None, "serve", otel.name = name(), otel.kind = kind);
        // It fails only for a span that has started, or where no layer records it.
        let _ = span.set_parent(parent.unwrap_or_default());
        Self(span)
    }

    /// Makes this the current span while `work` runs.
    pub fn cover<F: Future>(&self, work: F) -> Instrumented<F> {
        work.instrument(self.0.clone())
    }

    pub fn cover_blocking<T>(self, work: impl FnOnce() -> T) -> T {
        self.0.in_scope(work)
    }

    /// For ids and codes. Nothing that an agent or a person wrote goes into a trace.
    pub fn set(&self, key: &'static str, value: impl Display) {
        if !self.0.is_disabled() {
            self.0.set_attribute(key, value.to_string());
        }
    }

    pub fn set_number(&self, key: &'static str, value: impl Into<i64>) {
        self.0.set_attribute(key, value.into());
    }

    pub fn fail(&self) {
        self.0.set_status(Status::error(""));
    }

    /// Notes a problem's code. Only the server's own faults mark the span as failed.
    pub fn conclude<T>(&self, result: &Result<T>) {
        let Err(Problem { code, .. }) = result else { return };
        self.set("error.type", code);
        if matches!(code, Code::Internal | Code::Unavailable | Code::Overloaded) {
            self.fail();
        }
    }

    /// `None` outside a trace.
    pub fn traceparent(&self) -> Option<String> {
        let mut headers = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.0.context(), &mut headers);
        headers.remove(TRACEPARENT)
    }
}

fn remote(traceparent: &str) -> Option<Context> {
    let headers = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &headers);
    context.has_active_span().then_some(context)
}

#[cfg(test)]
mod tests {
    use tracing_subscriber::layer::SubscriberExt;

    use super::*;

    const SAMPLE: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

    fn passed_on(sent: &str) -> Option<String> {
        tracing::subscriber::with_default(tracing_subscriber::registry().with(layer(None)), || {
            Span::serve([sent], || "call".into()).cover_blocking(|| Span::call("db").traceparent())
        })
    }

    #[test]
    fn with_no_collector_a_callers_trace_is_passed_on_and_none_is_begun() {
        assert_eq!(passed_on(SAMPLE).unwrap(), SAMPLE);
        assert_eq!(Span::serve([], || panic!("it was named")).traceparent(), None);
    }

    #[test]
    fn only_a_well_formed_traceparent_is_followed() {
        assert_eq!(passed_on(&format!("{}-more", SAMPLE.replacen("00", "01", 1))).unwrap(), SAMPLE);
        for text in [
            String::new(),
            SAMPLE.to_uppercase(),
            SAMPLE.replacen("00", "ff", 1),
            SAMPLE.replace("00f067aa0ba902b7", "0000000000000000"),
            SAMPLE.replace("4bf9", "4xf9"),
            format!("{SAMPLE}-more"),
        ] {
            assert_eq!(passed_on(&text), None, "{text}");
        }
    }
}
