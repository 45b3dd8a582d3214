//! What differs when Claude is reached through a cloud.

use serde_json::{Map, Value};

use crate::codec::{Call, Cloud, JsonWriter, Route, path_segment};

/// The version that Anthropic's SDK sends to Vertex. It has no sampling parameters.
const VERTEX_VERSION: &str = "2026-10-21";
/// The one under which Vertex began to serve all the models that take those.
const VERTEX_SAMPLING_VERSION: &str = "vertex-2023-10-16";

pub(super) fn is_vertex(call: &Call<'_>) -> bool {
    call.vendor.cloud == Some(Cloud::Google)
}

/// Vertex has the version in the body and the model in the path, the reverse of Anthropic.
pub(super) fn on_vertex(call: &Call<'_>, body: &mut JsonWriter<'_>) -> Route {
    let params = &call.request.params;
    let samples = params.temperature.or(params.top_p).is_some()
        || params.top_k.is_some()
        || ["temperature", "top_p", "top_k"].into_iter().any(|name| call.extra(name).is_some());
    let version = if samples { VERTEX_SAMPLING_VERSION } else { VERTEX_VERSION };
    body.key("anthropic_version").string(version);
    let verb = if call.request.stream { "streamRawPredict" } else { "rawPredict" };
    Route::new(format!("models/{}:{verb}", path_segment(call.model)))
}

/// The path at which Vertex counts the tokens of `body`.
pub(super) fn counting_on_vertex(call: &Call<'_>, body: &mut Map<String, Value>) -> &'static str {
    body.insert("model".into(), call.model.into());
    "models/count-tokens:rawPredict"
}
