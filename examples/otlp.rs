//! Runs an agent and sends its spans to an OpenTelemetry collector, as OTLP over HTTP.
//!
//! `cargo run --example otlp`, with a provider's key or `HAVERSACK_MODEL` set. The collector is at
//! `OTEL_EXPORTER_OTLP_ENDPOINT`, or else at `http://localhost:4318`.

use haversack::{BoxError, Context, Model, agent, tool};
use opentelemetry::trace::TracerProvider;
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

/// Get the author of a book.
#[tool]
fn get_author(title: &str) -> &'static str {
    if title.eq_ignore_ascii_case("dune") { "Frank Herbert" } else { "Book not found" }
}

#[agent("openai/gpt-6-luna", tools = [get_author])]
fn librarian(_ctx: Context) -> String {
    "You are a librarian. Look authors up before you answer.".into()
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    // Without the exporter's feature `reqwest-rustls`, its HTTP client may need a crypto provider.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    let provider = SdkTracerProvider::builder()
        .with_resource(Resource::builder().with_service_name("librarian").build())
        .with_batch_exporter(exporter)
        .build();
    tracing_subscriber::registry()
        .with(Targets::new().with_target("haversack", Level::INFO))
        .with(tracing_opentelemetry::layer().with_tracer(provider.tracer("librarian")))
        .init();

    let ctx = Context::new(()).with_model(Model::from_env()?).with_trace_content(true);
    let run = librarian().run(&ctx, "Who wrote Dune?").await;
    // The spans of a failed run are sent too.
    let exported = provider.shutdown();
    println!("{}", run?.text());
    Ok(exported?)
}
