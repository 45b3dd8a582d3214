//! Gemini's `generateContent`.

mod decode;
mod encode;
mod history;
mod model;
mod reply;

use crate::codec::{Call, Codec, Decoder, JsonWriter, Route};
use crate::error::Result;
use crate::provider::Capabilities;
use crate::schema::Dialect;

pub(crate) struct Gemini;

impl Codec for Gemini {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body)
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(decode::Reader::new(call))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let json_mode = model::Model::new(call.model).has_json_output(call.offers_tools());
        Capabilities {
            native_output: json_mode && call.request.output_fits(Dialect::Gemini),
            json_mode,
            hides_output_schema: false,
            forced_tool_choice: true,
        }
    }
}
