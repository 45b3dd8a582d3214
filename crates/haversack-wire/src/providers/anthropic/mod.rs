//! Anthropic's Messages API.

mod blocks;
mod clouds;
mod container;
#[cfg(feature = "bedrock")]
mod converse;
mod decode;
mod encode;
mod history;
mod model;
mod reply;
mod usage;

pub(crate) use container::is_container;
#[cfg(feature = "bedrock")]
pub(super) use converse::beside_converse;
pub(super) use model::default_max_tokens;
use serde_json::{Map, Value};

use crate::codec::{Call, Codec, Decoder, JsonWriter, Maker, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;
use crate::schema::Dialect;

pub(crate) struct Anthropic;

impl Codec for Anthropic {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body)
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let request = call.request;
        let family = call.family();
        Capabilities {
            // Citations cannot go with a format.
            native_output: family.json_schema
                && request.params.citations != Some(true)
                && request.output_fits(Dialect::Anthropic),
            json_mode: false,
            hides_output_schema: false,
            forced_tool_choice: family.can_be_forced(request.params.thinking),
            tool_search: call.has_tool_search(Maker::Anthropic),
        }
    }

    fn counting(
        &self,
        call: &Call<'_>,
        route: Route,
        mut body: Map<String, Value>,
    ) -> Option<(Route, Map<String, Value>)> {
        const TAKEN: [&str; 10] = [
            "anthropic_version",
            "model",
            "system",
            "messages",
            "tools",
            "tool_choice",
            "thinking",
            "output_config",
            "mcp_servers",
            "context_management",
        ];
        body.retain(|name, _| TAKEN.contains(&name.as_str()));
        let path = match clouds::is_vertex(call) {
            true => clouds::counting_on_vertex(call, &mut body),
            false => "messages/count_tokens",
        };
        Some((Route { path: path.into(), ..route }, body))
    }
}
