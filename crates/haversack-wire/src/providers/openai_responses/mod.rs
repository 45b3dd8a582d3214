//! OpenAI's Responses API.

mod decode;
mod encode;
mod history;
mod items;
mod model;
mod reply;
mod slot;

use serde_json::{Map, Value};

use crate::codec::{Call, Codec, Decoder, JsonWriter, Maker, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;

pub(crate) struct OpenAiResponses;

impl Codec for OpenAiResponses {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body)
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let request = call.request;
        let quirks = call.quirks;
        let has_format = quirks.format_with_tools || request.tools.is_empty();
        let has_schemas = quirks.json_schema && model::has_native_output(call);
        Capabilities {
            native_output: has_format
                && has_schemas
                && request.output_fits(model::slot(call).dialect()),
            json_mode: has_format && !call.offers_providers_tools(),
            hides_output_schema: !quirks.strict_tools,
            forced_tool_choice: quirks.tool_choice
                && call.family().can_be_forced(request.params.thinking),
            tool_search: call.has_tool_search(Maker::OpenAi),
        }
    }

    fn counting(
        &self,
        _: &Call<'_>,
        route: Route,
        mut body: Map<String, Value>,
    ) -> Option<(Route, Map<String, Value>)> {
        const TAKEN: [&str; 11] = [
            "model",
            "instructions",
            "input",
            "tools",
            "tool_choice",
            "parallel_tool_calls",
            "reasoning",
            "text",
            "conversation",
            "previous_response_id",
            "truncation",
        ];
        body.retain(|name, _| TAKEN.contains(&name.as_str()));
        Some((Route { path: "responses/input_tokens".into(), ..route }, body))
    }
}
