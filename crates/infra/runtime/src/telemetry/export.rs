//! Exports spans over OTLP, as the standard `OTEL_` variables say.
//!
//! A thread of its own sends them, from a bounded queue that drops what does not fit. So no call
//! waits for the collector.

use std::{
    env,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use opentelemetry::{KeyValue, global::BoxedTracer, trace::TracerProvider};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    trace::{SdkTracerProvider, SpanData, SpanExporter},
};

/// How long a process that is about to exit waits for its last spans to be taken.
const LAST_EXPORT: Duration = Duration::from_secs(2);

/// Dropping it sends the spans that are still queued.
pub struct TraceExport(SdkTracerProvider);

impl TraceExport {
    /// `None` if no collector is set.
    pub fn start(program: &'static str) -> Result<Option<Self>> {
        let is_off = variable("SDK_DISABLED").is_some_and(|flag| flag.eq_ignore_ascii_case("true"))
            || variable("TRACES_EXPORTER").is_some_and(|exporter| exporter == "none");
        if is_off || exporter_variable("ENDPOINT").is_none() {
            return Ok(None);
        }
        ensure!(
            exporter_variable("PROTOCOL").is_none_or(|protocol| protocol == "http/protobuf"),
            "OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf, which collectors take on port 4318"
        );
        #[expect(deprecated, reason = "ring is the one provider that Clew is built with")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let otlp = opentelemetry_otlp::SpanExporter::builder().with_http().build();
        let otlp = otlp.context("cannot export traces; check the OTEL_EXPORTER_OTLP_ variables")?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource(program))
            .with_batch_exporter(Watched { otlp, is_failing: AtomicBool::new(false) })
            .build();
        Ok(Some(Self(provider)))
    }

    pub(crate) fn tracer(&self) -> BoxedTracer {
        BoxedTracer::new(Box::new(self.0.tracer("clew")))
    }
}

impl Drop for TraceExport {
    fn drop(&mut self) {
        let _ = self.0.shutdown_with_timeout(LAST_EXPORT);
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(format!("OTEL_{name}")).ok().filter(|value| !value.is_empty())
}

fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_TRACES_{name}"))
        .or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

fn resource(program: &'static str) -> Resource {
    let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
    let resource = Resource::builder().with_attribute(version);
    let is_named = variable("SERVICE_NAME").is_some()
        || variable("RESOURCE_ATTRIBUTES").is_some_and(|list| list.contains("service.name="));
    if is_named { resource } else { resource.with_service_name(program) }.build()
}

/// Logs an outage of the collector once, and not for each batch.
#[derive(Debug)]
struct Watched {
    otlp: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let result = self.otlp.export(batch).await;
        match (&result, self.is_failing.swap(result.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => {
                tracing::warn!(%error, "spans are being lost; check OTEL_EXPORTER_OTLP_ENDPOINT");
            }
            (Ok(()), true) => tracing::info!("spans reach the collector again"),
            _ => {}
        }
        result
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.otlp.set_resource(resource);
    }
}
