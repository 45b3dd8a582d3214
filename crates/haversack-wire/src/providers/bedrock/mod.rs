//! Amazon Bedrock's Converse and ConverseStream.

mod decode;
mod encode;
mod history;
mod makers;
mod media;
mod reply;

use serde_json::{Map, Value, json};

use crate::codec::{Call, Codec, Decoder, JsonWriter, Maker, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;
use crate::schema::Dialect;

pub(crate) struct Bedrock;

impl Codec for Bedrock {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        if !makers::served(call).long_cache {
            call.refuse_cache_ttl()?;
        }
        encode::request(call, body)?;
        let action = if call.request.stream { "converse-stream" } else { "converse" };
        Ok(Route::on_bedrock(&call.request.model, action))
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let request = call.request;
        let served = makers::served(call);
        // Held to a schema, other models stop calling tools.
        let can_mix = is_claude(call) || !call.offers_tools();
        let can_mix = can_mix && !cites(call);
        Capabilities {
            native_output: served.json_schema && can_mix && request.output_fits(Dialect::Anthropic),
            json_mode: false,
            hides_output_schema: !is_claude(call),
            forced_tool_choice: served.forced_tool
                && call.family().can_be_forced(request.params.thinking),
            ..Capabilities::default()
        }
    }

    fn counting(
        &self,
        call: &Call<'_>,
        _: Route,
        mut body: Map<String, Value>,
    ) -> Option<(Route, Map<String, Value>)> {
        const TAKEN: [&str; 4] =
            ["messages", "system", "toolConfig", "additionalModelRequestFields"];
        body.retain(|name, _| TAKEN.contains(&name.as_str()));
        // Only the model itself counts, and no inference profile such as `us.` or `global.`.
        let name = call.model.rsplit('/').next()?;
        let model = name.find("anthropic.").map_or(name, |start| &name[start..]);
        let body = Map::from_iter([("input".to_owned(), json!({"converse": body}))]);
        Some((Route::on_bedrock(model, "count-tokens"), body))
    }
}

fn is_claude(call: &Call<'_>) -> bool {
    call.family().maker == Maker::Anthropic
}

/// Whether documents go with citations, which only Claude gives, and never beside a format.
fn cites(call: &Call<'_>) -> bool {
    call.request.params.citations == Some(true) && is_claude(call)
}
