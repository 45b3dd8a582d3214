//! Ollama's own `/api/chat`. Its OpenAI-compatible API cuts a prompt that is too long and answers the
//! rest; only this one can be told not to.

mod decode;
mod encode;
mod messages;
mod truncation;

pub(crate) use truncation::check_prompt_was_read;

use crate::codec::{Call, Codec, Decoder, JsonWriter, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;
use crate::request::Slot;
use crate::schema::Dialect;

pub(super) struct Ollama;

fn dialect() -> Dialect {
    Slot::CompatibleChat.dialect()
}

impl Codec for Ollama {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body).map(|()| Route::new("chat"))
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        // A format binds all that the model writes, and so leaves no way to call a tool.
        let takes_format = call.request.tools.is_empty();
        Capabilities {
            native_output: takes_format && call.request.output_fits(dialect()),
            json_mode: takes_format,
            hides_output_schema: true,
            forced_tool_choice: false,
            tool_search: false,
        }
    }
}
