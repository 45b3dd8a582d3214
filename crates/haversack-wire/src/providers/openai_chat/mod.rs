//! OpenAI's Chat Completions, and the many servers that follow it.

mod calls;
mod decode;
mod echo;
mod encode;
mod finish;
mod media;
mod messages;
mod think_tags;
mod wire;
mod words;

use crate::codec::{Call, Codec, Decoder, JsonWriter, Route, WholeCharacters};
use crate::error::Result;
use crate::provider::Capabilities;

pub(super) struct OpenAiChat;

impl Codec for OpenAiChat {
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route> {
        encode::request(call, body).map(|()| Route::new("chat/completions"))
    }

    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a> {
        Box::new(WholeCharacters::new(decode::Reader::new(call)))
    }

    fn capabilities(&self, call: &Call<'_>) -> Capabilities {
        let quirks = call.quirks;
        let request = call.request;
        let family = call.family();
        let takes_format = quirks.format_with_tools || request.tools.is_empty();
        let takes_schema = quirks.json_schema
            && family.json_schema
            && (quirks.streamed_json_schema || !request.stream);
        Capabilities {
            native_output: takes_format
                && takes_schema
                && request.output_fits(encode::slot(call).dialect()),
            json_mode: takes_format,
            hides_output_schema: !quirks.strict_tools,
            forced_tool_choice: quirks.tool_choice
                && !call.is_thinking_deepseek()
                && family.can_be_forced(request.params.thinking),
            tool_search: false,
        }
    }
}
