//! Gemini's `generateContent`.

mod decode;
mod encode;
mod grounding;
mod history;
mod reply;

use serde_json::{Map, Value};

use crate::codec::{Call, Cloud, Codec, Decoder, JsonWriter, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;
use crate::schema::Dialect;

/// How the echo of a segment's token begins. It is a field of the request for the next segment.
const TOKEN_FIELD: &str = "continuationToken";

pub(crate) struct Gemini;

impl Codec for Gemini {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body)
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let family = call.family();
        let json_mode = family.json_schema && (family.mixes_tools || !call.offers_tools());
        Capabilities {
            native_output: json_mode && call.request.output_fits(Dialect::Gemini),
            json_mode,
            hides_output_schema: false,
            forced_tool_choice: true,
            tool_search: false,
        }
    }

    fn counting(
        &self,
        call: &Call<'_>,
        route: Route,
        mut body: Map<String, Value>,
    ) -> Option<(Route, Map<String, Value>)> {
        let model = encode::resource(call.model);
        let path = format!("{model}:countTokens").into();
        if call.vendor.cloud == Some(Cloud::Google) {
            body.retain(|name, _| matches!(&**name, "contents" | "systemInstruction" | "tools"));
            return Some((Route { path, ..route }, body));
        }
        // Only a whole request may have tools and a system prompt.
        body.insert("model".into(), model.into());
        let body = Map::from_iter([("generateContentRequest".to_owned(), body.into())]);
        Some((Route { path, ..route }, body))
    }
}
