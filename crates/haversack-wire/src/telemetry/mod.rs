//! Metrics and spans in OpenTelemetry's GenAI conventions.

mod embedding;
mod metrics;

pub(crate) use embedding::traced_embedding;
pub(crate) use metrics::Stopwatch;

/// What OpenTelemetry's conventions call a provider, for `gen_ai.provider.name` in a span of your own.
///
/// ```
/// assert_eq!(haversack_wire::conventional_name("bedrock"), "aws.bedrock");
/// ```
pub fn conventional_name(provider: &str) -> &str {
    match provider {
        "google" => "gcp.gemini",
        "vertex" => "gcp.vertex_ai",
        "bedrock" => "aws.bedrock",
        "azure" => "azure.ai.openai",
        "foundry" => "azure.ai.inference",
        "mistral" => "mistral_ai",
        "xai" => "x_ai",
        same => same,
    }
}
