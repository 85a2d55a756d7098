//! JSON logs on standard error, and optional OTLP traces.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Context;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Span;
use tracing::level_filters::LevelFilter;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::prelude::*;

use super::options::Options;

/// The W3C Trace Context header.
pub const TRACEPARENT: &str = "traceparent";

/// The start of every one of our crates' names, and so of their log targets.
const CRATE_PREFIX: &str = "tidegate";
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

/// Sends the last spans when dropped, so keep it until the process ends.
#[must_use]
pub struct Telemetry {
    traces: Option<SdkTracerProvider>,
}

/// Starts logs and traces for the process named `service`.
pub fn start(service: &'static str, options: &Options) -> anyhow::Result<Telemetry> {
    // Libraries log request bodies, Secrets included, at their finer levels.
    let levels = Targets::new()
        .with_default(options.log_level.min(LevelFilter::WARN))
        .with_target(CRATE_PREFIX, options.log_level);
    // No layer wants spans unless traces are on, which makes them free.
    let logs = tracing_subscriber::fmt::layer()
        .json()
        .flatten_event(true)
        .with_current_span(false)
        .with_span_list(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_filter(levels.and(filter_fn(|metadata| metadata.is_event())));
    let mut layers = vec![logs.boxed()];

    let endpoint = options.otlp_endpoint.as_ref();
    let traces = endpoint.map(|url| exporter(service, url)).transpose()?;
    if let Some(provider) = &traces {
        let spans = tracing_opentelemetry::layer()
            .with_tracer(provider.tracer(CRATE_PREFIX))
            .with_location(false)
            .with_threads(false)
            .with_filter(Targets::new().with_target(CRATE_PREFIX, LevelFilter::INFO));
        layers.push(spans.boxed());
    }
    tracing_subscriber::registry().with(layers).try_init()?;
    tracing::info!(service, version = env!("CARGO_PKG_VERSION"), "starting");
    Ok(Telemetry { traces })
}

fn exporter(service: &'static str, collector: &url::Url) -> anyhow::Result<SdkTracerProvider> {
    anyhow::ensure!(
        matches!(collector.scheme(), "http" | "https"),
        "--otlp-endpoint must start with http:// or https://"
    );
    let mut endpoint = collector.clone();
    let base = collector.path().trim_end_matches('/');
    endpoint.set_path(&format!(
        "{}/v1/traces",
        base.trim_end_matches("/v1/traces")
    ));
    let exporter = opentelemetry_otlp::SpanExporter::builder()
        .with_http()
        .with_endpoint(endpoint)
        .build()
        .context("cannot start the OTLP exporter")?;
    Ok(SdkTracerProvider::builder()
        .with_batch_exporter(exporter)
        .with_resource(Resource::builder().with_service_name(service).build())
        .build())
}

impl Drop for Telemetry {
    fn drop(&mut self) {
        if let Some(traces) = &self.traces
            && let Err(error) = traces.shutdown_with_timeout(FLUSH_LIMIT)
        {
            tracing::warn!(%error, "the last traces were not sent");
        }
    }
}

/// Makes `span` a child of the span that another process named in `traceparent`.
pub fn set_parent(span: &Span, traceparent: &str) {
    if span.is_disabled() || traceparent.is_empty() {
        return;
    }
    let carrier = HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]);
    // A span that cannot take a parent starts a trace of its own.
    let _ = span.set_parent(TraceContextPropagator::new().extract(&carrier));
}

/// Names the current span for another process. Empty when traces are off.
pub fn traceparent() -> String {
    let span = Span::current();
    if span.is_disabled() {
        return String::new();
    }
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACEPARENT).unwrap_or_default()
}
