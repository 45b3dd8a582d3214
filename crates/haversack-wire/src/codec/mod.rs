//! What a wire protocol must do, and the parts that all protocols share. Nothing here does I/O.

mod attachment;
mod body;
mod cache;
mod call;
mod call_id;
mod citations;
mod echo;
mod ending;
mod failure;
mod family;
mod json;
mod object;
mod path;
mod pieces;
mod quirks;
mod repeat;
mod sources;
mod surrogates;
mod turn;
mod vendor;
mod version;
mod written;

use std::borrow::Cow;

use serde_json::{Map, Value};

pub(crate) use body::JsonWriter;
pub(crate) use call::Call;
pub use call_id::IdRule;
pub(crate) use call_id::wire_name;
pub(crate) use citations::{Anchor, between};
pub(crate) use echo::{Echoes, Fields, Object, attach, compact, detail};
pub(crate) use ending::{broken_off, lost_call};
pub(crate) use failure::{classify, cut_stream, not_a_reply, seconds, unreadable};
pub(crate) use family::{Maker, Think};
pub(crate) use json::{Count, List, Text, parse, parse_array};
pub(crate) use object::{Fill, Filler, next_value, objects};
pub(crate) use path::path_segment;
pub(crate) use pieces::Body;
pub use quirks::{Documents, Param, Quirks, Reasoning};
pub(crate) use repeat::Repeat;
pub(crate) use sources::Sources;
pub(crate) use surrogates::WholeCharacters;
pub(crate) use turn::{GO_ON, has_content, is_blank, media_in, said};
pub use vendor::Protocol;
pub(crate) use vendor::{Auth, Cloud, Vendor};

use crate::error::Result;
use crate::provider::Capabilities;
use crate::reply::ReplyBuilder;

/// One wire protocol.
pub(crate) trait Codec: Sync {
    /// Writes the request's fields into `body`, whose outer object is already open. The user's
    /// extra fields are merged in afterwards.
    fn encode(&self, call: &Call<'_>, body: &mut JsonWriter<'_>) -> Result<Route>;

    /// A reader for one reply.
    fn decoder<'a>(&self, call: Call<'a>) -> Box<dyn Decoder + 'a>;

    fn capabilities(&self, call: &Call<'_>) -> Capabilities;

    /// Turns the request for a reply into one that counts its tokens, if the protocol has that.
    fn counting(
        &self,
        call: &Call<'_>,
        route: Route,
        body: Map<String, Value>,
    ) -> Option<(Route, Map<String, Value>)> {
        let _ = (call, route, body);
        None
    }
}

/// Where a request goes. The transport adds the key and the content type.
pub(crate) struct Route {
    /// What follows the API's version, with any query: `messages`, `models/x:generateContent`.
    pub(crate) path: Cow<'static, str>,
    /// A header of the user's replaces one of these; `anthropic-beta` values are joined.
    pub(crate) headers: Vec<(&'static str, Cow<'static, str>)>,
}

impl Route {
    pub(crate) fn new(path: impl Into<Cow<'static, str>>) -> Self {
        Self { path: path.into(), headers: Vec::new() }
    }

    /// `name` is a model's id or an ARN, or the first, an `@` and the second.
    pub(crate) fn on_bedrock(name: &str, action: &str) -> Self {
        let id = name.split_once('@').map_or(name, |(_, arn)| arn);
        Self::new(format!("model/{}/{action}", path_segment(id)))
    }

    pub(crate) fn header(
        mut self,
        name: &'static str,
        value: impl Into<Cow<'static, str>>,
    ) -> Self {
        self.headers.push((name, value.into()));
        self
    }
}

/// Reads one successful reply. The body's own form decides which methods are called, since a server
/// may stream unasked or ignore the wish for a stream.
///
/// The transport adds the provider, status and request id to errors, and removes keys from them.
pub(crate) trait Decoder: Send {
    /// Reads a whole JSON body. No other method is called.
    fn plain(&mut self, body: &str, reply: &mut ReplyBuilder) -> Result<()>;

    /// Reads one server-sent event. Comments and events without data never get here.
    fn event(&mut self, event: Event<'_>, reply: &mut ReplyBuilder) -> Result<Flow>;

    /// Roughly the bytes that it keeps beside the reply, which must not grow without end either.
    fn held(&self) -> usize;

    /// Called once, after [`Flow::Done`] or at the end of the stream. It must fail with
    /// [`cut_stream`] unless the protocol said that the reply is complete, and must pass
    /// [`Call::check_ending`].
    fn finish(&mut self, reply: &mut ReplyBuilder) -> Result<()>;
}

/// One server-sent event, borrowed from the network buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Event<'a> {
    /// The `event:` field; empty if there is none.
    pub(crate) name: &'a str,
    pub(crate) data: &'a str,
}

/// Whether a stream has more to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    More,
    /// The reply is complete, even if the server keeps the connection open.
    Done,
}
