//! Anthropic's Messages API.

mod blocks;
mod decode;
mod encode;
mod history;
mod model;
mod reply;
mod usage;

pub(super) use model::default_max_tokens;

use crate::codec::{Call, Codec, Decoder, JsonWriter, Route, WholeCharacters};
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
            native_output: family.json_schema && request.output_fits(Dialect::Anthropic),
            json_mode: false,
            hides_output_schema: false,
            forced_tool_choice: family.can_be_forced(request.params.thinking),
        }
    }
}
