//! Writing the conversation. The API joins neighbouring messages of one role, so each message is
//! written by itself, and earlier bytes never change.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::is_container;
use crate::codec::{Call, GO_ON, IdRule, JsonWriter, has_content, media_in, said, wire_name};
use crate::error::Result;
use crate::message::{Media, MediaSource, Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::request::{Search, ToolSpec};

/// What this request's model takes.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    /// Its earlier thinking.
    pub(super) thinking: bool,
    /// A history that ends in its own words.
    pub(super) prefill: bool,
}

/// Writes `messages`, and says whether any thinking is among them.
pub(super) fn write(call: &Call<'_>, rules: Rules, body: &mut JsonWriter<'_>) -> Result<bool> {
    let server_calls = &complete_server_calls(call);
    let search = Search::of(call.request);
    let search = search.as_ref();
    let messages = |body: &mut JsonWriter<'_>, written, so_far: &mut SoFar| {
        let mut writer =
            Writer { call, rules, body, server_calls, search, open_ids: Vec::new(), so_far };
        let paused = writer.messages(written)?;
        Ok((paused, so_far.last_role, so_far.has_thinking))
    };
    body.key("messages").begin_array();
    // Whether a server tool's block is written depends on later messages, what a search has found
    // on the tools, and a document on the parameters.
    let is_fixed = server_calls.is_empty() && search.is_none() && !cites(call);
    let (paused, last_role, has_thinking) = if is_fixed {
        body.conversation(call, rules.thinking, messages)?
    } else {
        messages(body, 0, &mut SoFar::default())?
    };
    let ends_open = paused || rules.prefill;
    if last_role.is_none_or(|role| role == Role::Assistant && !ends_open) {
        go_on(body);
    }
    body.end_array();
    Ok(has_thinking)
}

fn cites(call: &Call<'_>) -> bool {
    call.request.params.citations == Some(true)
}

fn go_on(body: &mut JsonWriter<'_>) {
    body.begin_object().raw(r#""role":"user""#).key("content").begin_array();
    body.begin_object().raw(r#""type":"text""#).key("text").string(GO_ON).end_object();
    body.end_array().end_object();
}

/// The id of a server tool's call or result, and whether it is the result. The decoder puts it first.
fn server_id(echo: &str) -> Option<(&str, bool)> {
    let result = echo.strip_prefix(r#""tool_use_id":""#);
    let (id, _) = result.or_else(|| echo.strip_prefix(r#""id":""#))?.split_once('"')?;
    Some((id, result.is_some()))
}

/// The server tools' calls that have their result, or may still get it. A call and its result can
/// stand in different replies, so a trim or a new prompt may have parted them.
fn complete_server_calls<'a>(call: &Call<'a>) -> HashSet<&'a str> {
    let mut complete = HashSet::new();
    let mut waiting = HashSet::new();
    let mut replies_since = 0;
    for message in call.request.conversation() {
        replies_since += usize::from(message.role() == Role::Assistant);
        if matches!(message.role(), Role::User | Role::System) {
            waiting.clear();
        }
        let opaque = message.parts().iter().filter(|part| matches!(part.kind(), PartKind::Opaque));
        for (id, is_result) in opaque.filter_map(|part| server_id(call.model_echo(part)?)) {
            if !is_result {
                waiting.insert(id);
                replies_since = 0;
            } else if waiting.remove(id) {
                complete.insert(id);
            }
        }
    }
    if replies_since == 0 {
        complete.extend(waiting);
    }
    complete
}

fn is_text(media: &Media) -> bool {
    media.mime_type().starts_with("text/") || media.mime_type() == "application/json"
}

/// The type of block that can hold `media`.
fn block_of(media: &Media) -> Option<&'static str> {
    match (media.mime_type(), media.source()) {
        ("image/png" | "image/jpeg" | "image/gif" | "image/webp", _) => Some("image"),
        ("application/pdf", _) => Some("document"),
        ("text/plain", MediaSource::Uploaded { .. }) => Some("document"),
        (_, MediaSource::Base64(_)) if is_text(media) => Some("document"),
        _ => None,
    }
}

/// What the earlier messages mean for the next.
#[derive(Default)]
struct SoFar {
    /// How often each call id has been used. The API takes each once in a whole request.
    uses: HashMap<String, u32>,
    last_role: Option<Role>,
    has_thinking: bool,
    has_server_result: bool,
}

struct Writer<'w, 'a, 'b> {
    call: &'w Call<'a>,
    rules: Rules,
    body: &'w mut JsonWriter<'b>,
    server_calls: &'w HashSet<&'a str>,
    search: Option<&'w Search<'a>>,
    /// The calls that the next message answers, and the ids that were sent for them.
    open_ids: Vec<(&'a ToolCall, Cow<'a, str>)>,
    so_far: &'w mut SoFar,
}

impl<'a> Writer<'_, 'a, '_> {
    /// Writes all but the first `written`, and says whether the last is a reply that was paused.
    fn messages(&mut self, written: usize) -> Result<bool> {
        let mut paused = false;
        let mut messages = self.call.request.conversation().skip(written).peekable();
        while let Some(message) = messages.next() {
            match message.role() {
                Role::Assistant if messages.peek().is_none() => {
                    paused = message.parts().iter().any(|part| self.server_block(part).is_some());
                    self.assistant(message, paused || self.rules.prefill);
                }
                Role::Assistant => self.assistant(message, false),
                Role::Tool => self.results(message)?,
                Role::User | Role::System => self.user(message)?,
            }
        }
        Ok(paused)
    }

    fn user(&mut self, message: &Message) -> Result<()> {
        if has_content(message.parts()) {
            self.begin(Role::User);
            self.blocks(message.role(), message.parts())?;
            self.end();
        }
        Ok(())
    }

    /// With `ends_request`, the model goes on from this message, which may not end in white space.
    fn assistant(&mut self, message: &'a Message, ends_request: bool) {
        // Thinking cannot end a message: what it led to was cut off or withheld.
        let Some(last) = message.parts().iter().rposition(|part| self.has_substance(part)) else {
            return;
        };
        if self.so_far.last_role.is_none() {
            go_on(self.body);
        }
        self.begin(Role::Assistant);
        for (index, part) in message.parts()[..=last].iter().enumerate() {
            match part.kind() {
                PartKind::Text(_) | PartKind::Refusal(_) => {
                    self.text(part, ends_request && index == last);
                }
                PartKind::Thought(_) => self.thought(part),
                PartKind::ToolCall(call) => self.tool_use(call, part),
                PartKind::Media(media) => drop(self.begin_text().media_note(media).end_object()),
                PartKind::Opaque => {
                    if let Some(block) = self.server_block(part) {
                        self.so_far.has_server_result |=
                            server_id(block).is_some_and(|(_, done)| done);
                        self.body.begin_object().raw(block).end_object();
                    }
                }
                PartKind::ToolResult(_) | PartKind::Source(_) | PartKind::Citation(_) => {}
            }
        }
        self.end();
    }

    fn has_substance(&self, part: &Part) -> bool {
        matches!(part.kind(), PartKind::ToolCall(_) | PartKind::Media(_))
            || said(part).is_some()
            || self.server_block(part).is_some()
    }

    fn server_block<'p>(&self, part: &'p Part) -> Option<&'p str> {
        let is_block = matches!(part.kind(), PartKind::Opaque) && !is_container(part);
        let echo = self.call.model_echo(part).filter(|_| is_block)?;
        server_id(echo).is_none_or(|(id, _)| self.server_calls.contains(id)).then_some(echo)
    }

    fn text(&mut self, part: &Part, trim: bool) {
        let Some(text) = said(part) else { return };
        let body = self.begin_text();
        if trim {
            body.string(text.trim_end())
        } else {
            body.text(text)
        };
        // Citations point into the results of a search.
        if let Some(citations) =
            self.call.model_echo(part).filter(|_| self.so_far.has_server_result)
        {
            self.body.raw(citations);
        }
        self.body.end_object();
    }

    fn thought(&mut self, part: &Part) {
        let echo = self.call.model_echo(part).filter(|_| self.rules.thinking);
        let (Some(echo), PartKind::Thought(text)) = (echo, part.kind()) else { return };
        self.so_far.has_thinking = true;
        self.body.begin_object();
        if echo.starts_with(r#""signature""#) {
            self.body.raw(r#""type":"thinking""#).key("thinking").text(text);
        }
        self.body.raw(echo).end_object();
    }

    fn tool_use(&mut self, call: &'a ToolCall, part: &Part) {
        let uses = self.so_far.uses.entry(call.provider_id().to_owned()).or_default();
        *uses += 1;
        let id = IdRule::Word.id(call);
        let id = if *uses == 1 { id } else { format!("{id}-use{uses}").into() };
        self.body.begin_object().raw(r#""type":"tool_use""#).key("id").string(&id);
        self.body.key("name").string(&wire_name(call)).key("input").arguments_object(call);
        if let Some(caller) = self.call.model_echo(part) {
            self.body.raw(caller);
        }
        self.body.end_object();
        self.open_ids.push((call, id));
    }

    fn results(&mut self, message: &Message) -> Result<()> {
        self.begin(Role::User);
        let mut ids = std::mem::take(&mut self.open_ids);
        for ((call, id), result) in ids.drain(..).zip(message.results()) {
            match self.search.and_then(|search| search.found(call, result)) {
                Some(found) if !found.is_empty() => self.references(&id, &found),
                _ => self.result(&id, result)?,
            }
        }
        self.open_ids = ids;
        self.end();
        Ok(())
    }

    /// The result of a search, in which the API puts each tool's definition. It may hold nothing else.
    fn references(&mut self, id: &str, found: &[&ToolSpec]) {
        self.body.begin_object().raw(r#""type":"tool_result""#).key("tool_use_id").string(id);
        self.body.key("content").begin_array();
        for tool in found {
            self.body.begin_object().raw(r#""type":"tool_reference""#);
            self.body.key("tool_name").string(tool.name()).end_object();
        }
        self.body.end_array().end_object();
    }

    fn result(&mut self, id: &str, result: &ToolResult) -> Result<()> {
        let content = &*self.call.fit_media(result.content(), |media| block_of(media).is_some());
        self.body.begin_object().raw(r#""type":"tool_result""#).key("tool_use_id").string(id);
        if media_in(content).next().is_some() {
            self.body.key("content").begin_array();
            self.blocks(Role::Tool, content)?;
            self.body.end_array();
        } else if has_content(content) {
            self.body.key("content").begin_string().push_texts(content).end_string();
        } else if result.is_error() {
            self.body.key("content").string("The call failed.");
        }
        if result.is_error() {
            self.body.raw(r#""is_error":true"#);
        }
        self.body.end_object();
        Ok(())
    }

    fn blocks(&mut self, role: Role, parts: &[Part]) -> Result<()> {
        for part in parts {
            if let PartKind::Media(media) = part.kind() {
                self.media(media)?;
            } else if let Some(text) = said(part) {
                self.begin_text().user_text(role, text).end_object();
            }
        }
        Ok(())
    }

    fn media(&mut self, media: &Media) -> Result<()> {
        let mime_type = media.mime_type();
        let is_text = is_text(media);
        self.call.check_reach(media)?;
        let Some(kind) = block_of(media) else {
            if let MediaSource::Uploaded { id, .. } = media.source() {
                self.body.begin_object().raw(r#""type":"container_upload""#);
                self.body.key("file_id").text(id).end_object();
                return Ok(());
            }
            let advice = "it takes PNG, JPEG, GIF, WebP, PDF and inline text";
            return Err(self.call.unsupported(&format!("this `{mime_type}` media"), advice));
        };
        let body = self.body.begin_object().key("type").string(kind).key("source").begin_object();
        match media.source() {
            MediaSource::Url(url) => body.raw(r#""type":"url""#).key("url").text(url),
            MediaSource::Uploaded { id, .. } => {
                body.raw(r#""type":"file""#).key("file_id").text(id)
            }
            MediaSource::Base64(_) if is_text => {
                let bytes = media.to_bytes().unwrap_or_default();
                body.raw(r#""type":"text","media_type":"text/plain""#);
                body.key("data").string(&String::from_utf8_lossy(&bytes))
            }
            MediaSource::Base64(data) => {
                body.raw(r#""type":"base64""#).key("media_type").string(mime_type);
                body.key("data").text(data)
            }
        };
        body.end_object().optional("title", &media.name().filter(|_| kind == "document"));
        if kind == "document" && cites(self.call) {
            body.raw(r#""citations":{"enabled":true}"#);
        }
        body.end_object();
        Ok(())
    }

    fn begin(&mut self, role: Role) {
        self.so_far.last_role = Some(role);
        let role = if role == Role::User { r#""role":"user""# } else { r#""role":"assistant""# };
        self.body.begin_object().raw(role).key("content").begin_array();
    }

    fn end(&mut self) {
        self.body.end_array().end_object();
    }
}

impl<'b> Writer<'_, '_, 'b> {
    fn begin_text(&mut self) -> &mut JsonWriter<'b> {
        self.body.begin_object().raw(r#""type":"text""#).key("text")
    }
}
