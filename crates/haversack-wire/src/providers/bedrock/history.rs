//! Writing the conversation, whose turns must alternate, from the user's to the user's.

use std::collections::HashSet;

use super::encode::cache_point;
use super::makers::{Cache, Kind, Served};
use super::media::{self, Attachments, Form};
use super::{cites, is_claude};
use crate::codec::{Call, GO_ON, IdRule, JsonWriter, has_content, media_in, said, wire_name};
use crate::error::Result;
use crate::message::{Media, Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::request::Thinking;

/// The assistant's turn between tools' results and what cannot share their message.
const NOD: &str = "Noted.";
/// A message with a document must have a text.
const CAPTION: &str = "See the attachment.";
const LONGEST_ID: usize = 64;

/// Writes `messages`, and says whether any thinking is among them. Converse refuses calls and
/// results in a request without tools, so unless it `has_tools` they are told in words.
pub(super) fn write(
    call: &Call<'_>,
    served: &Served,
    has_tools: bool,
    body: &mut JsonWriter<'_>,
) -> Result<bool> {
    body.key("messages").begin_array();
    let mut writer = Writer {
        call,
        served,
        has_tools,
        body,
        turn: Turn::default(),
        attachments: Attachments::new(cites(call)),
        used_ids: HashSet::new(),
        open_ids: Vec::new(),
        has_thinking: false,
    };
    let thinks = call.request.params.thinking.is_some_and(|level| level != Thinking::Off);
    let prefill =
        is_claude(call) && call.family().prefill && !thinks && call.request.output.is_none();
    let mut turns = call.turns().peekable();
    while let Some((message, answers)) = turns.next() {
        match message.role() {
            Role::Assistant => writer.assistant(message, prefill && turns.peek().is_none()),
            Role::Tool => writer.results(answers),
            Role::User | Role::System => writer.user(message)?,
        }
    }
    if writer.turn.role.is_none_or(|role| role == Role::Assistant && !prefill) {
        writer.text(Role::User).string(GO_ON).end_object();
    }
    writer.close(call.request.params.cache != Some(false));
    writer.body.end_array();
    Ok(writer.has_thinking)
}

/// The message that is open.
#[derive(Default)]
struct Turn {
    role: Option<Role>,
    has_text: bool,
    has_document: bool,
    has_tool_block: bool,
    /// Its last block is media that no cache point may follow.
    ends_in_file: bool,
}

struct Writer<'w, 'a, 'b> {
    call: &'w Call<'a>,
    served: &'w Served,
    has_tools: bool,
    body: &'w mut JsonWriter<'b>,
    turn: Turn,
    attachments: Attachments,
    used_ids: HashSet<String>,
    /// The ids sent for the calls that the next message answers.
    open_ids: Vec<String>,
    has_thinking: bool,
}

impl<'b> Writer<'_, '_, 'b> {
    fn user(&mut self, message: &Message) -> Result<()> {
        for part in message.parts() {
            if let PartKind::Media(file) = part.kind() {
                let what = || format!("this `{}` media", file.mime_type());
                let form = media::form(file, self.served)
                    .map_err(|why| self.call.unsupported(&what(), why))?;
                self.media(file, form);
            } else if let Some(text) = said(part) {
                self.text(Role::User).user_text(message.role(), text).end_object();
            }
        }
        Ok(())
    }

    /// With `ends_request`, the model goes on from this message, which may not end in white space.
    fn assistant(&mut self, message: &Message, ends_request: bool) {
        let parts = message.parts();
        let has_substance = |part: &Part| {
            matches!(part.kind(), PartKind::ToolCall(_)) || has_content(std::slice::from_ref(part))
        };
        // Thinking cannot end a message: what it led to was cut off or withheld.
        let Some(last) = parts.iter().rposition(has_substance) else { return };
        let parts = &parts[..=last];
        let is_off = self.call.request.params.thinking == Some(Thinking::Off);
        let keeps_thinking = !(is_off && self.call.family().binds_thinking)
            && (self.has_tools || message.tool_calls().next().is_none());
        let keeps_server_tools = self.has_tools && self.has_whole_server_calls(parts);
        for (index, part) in parts.iter().enumerate() {
            match (part.kind(), said(part), self.call.model_echo(part)) {
                (_, Some(text), _) if ends_request && index == last => {
                    self.text(Role::Assistant).string(text.trim_end()).end_object();
                }
                (_, Some(text), _) => drop(self.text(Role::Assistant).text(text).end_object()),
                (PartKind::Thought(text), _, Some(echo)) if keeps_thinking => {
                    self.has_thinking = true;
                    let body = self.block(Role::Assistant, Kind::Text);
                    body.key("reasoningContent").begin_object();
                    if echo.starts_with(r#""signature""#) {
                        body.key("reasoningText").begin_object().key("text").text(text);
                        body.raw(echo).end_object();
                    } else {
                        body.raw(echo);
                    }
                    body.end_object().end_object();
                }
                (PartKind::ToolCall(call), ..) => self.tool_use(call),
                (PartKind::Media(file), ..) => {
                    self.text(Role::Assistant).media_note(file).end_object();
                }
                (PartKind::Opaque, _, Some(echo)) if keeps_server_tools => {
                    self.block(Role::Assistant, Kind::Tool).raw(echo).end_object();
                }
                _ => {}
            }
        }
    }

    /// Whether each call of a tool that Bedrock ran itself has its result.
    fn has_whole_server_calls(&self, parts: &[Part]) -> bool {
        let echoes = parts.iter().filter_map(|part| self.call.model_echo(part));
        let count = |field| echoes.clone().filter(|echo| echo.starts_with(field)).count();
        count(r#""toolUse""#) == count(r#""toolResult""#)
    }

    fn tool_use(&mut self, call: &ToolCall) {
        if !self.has_tools {
            let body = self.text(Role::Assistant).begin_string();
            body.push_str("[I called `").push_str(call.name()).push_str("` with ");
            body.push_text(call.arguments()).push_str("]").end_string().end_object();
            return;
        }
        let id = self.claim_id(call);
        let body = self.block(Role::Assistant, Kind::Tool).key("toolUse").begin_object();
        body.key("toolUseId").string(&id).key("name").string(&wire_name(call));
        body.key("input").arguments_object(call).end_object().end_object();
        self.open_ids.push(id);
    }

    /// An id that Converse takes, and that the request does not have yet.
    fn claim_id(&mut self, call: &ToolCall) -> String {
        let given = call.provider_id();
        let marks = if is_claude(self.call) { "_-" } else { "_-.:" };
        let fits = (1..=LONGEST_ID).contains(&given.len())
            && given.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        let short = || IdRule::NineAlphanumerics.id(call);
        let mut id = if fits { given.to_owned() } else { short().into_owned() };
        let mut number = self.used_ids.len();
        while !self.used_ids.insert(id.clone()) {
            number += 1;
            id = format!("{}-use{number}", short());
        }
        id
    }

    /// One block for each result, and then the media that they cannot hold.
    fn results<'m>(&mut self, answers: impl Iterator<Item = (&'m ToolCall, &'m ToolResult)>) {
        let mut ids = std::mem::take(&mut self.open_ids).into_iter();
        let mut left_over = Vec::new();
        for (call, result) in answers {
            let content = self.readable(result);
            let served = self.served;
            let files = media_in(&content)
                .filter_map(|file| Some((file.clone(), media::form(file, served).ok()?)));
            let id = ids.next();
            let (inside, outside): (Vec<_>, Vec<_>) =
                files.partition(|(_, form)| id.is_some() && served.in_results.contains(&form.kind));
            match id {
                Some(id) => self.result(&id, result.is_error(), &content, &inside),
                None => {
                    let verb = if result.is_error() { "` failed: " } else { "` gave: " };
                    let body = self.text(Role::User).begin_string();
                    body.push_str("[`").push_str(call.name()).push_str(verb).push_texts(&content);
                    body.push_str("]").end_string().end_object();
                }
            }
            left_over.extend(outside.into_iter().map(|(file, form)| (call, file, form)));
        }
        for (call, file, form) in left_over {
            let label = format!("From the call of `{}`:", call.name());
            self.text(Role::User).string(&label).end_object();
            self.media(&file, form);
        }
    }

    /// The result's content, with a note in place of any media that the model would refuse.
    fn readable(&self, result: &ToolResult) -> Vec<Part> {
        let noted = |part: &Part| match part.kind() {
            PartKind::Media(file) => media::form(file, self.served)
                .map_or_else(|why| file.omitted(why), |_| part.clone()),
            _ => part.clone(),
        };
        self.call.fit_media(result.content(), |_| true).iter().map(noted).collect()
    }

    fn result(&mut self, id: &str, is_error: bool, content: &[Part], files: &[(Media, Form)]) {
        let has_words = content.iter().any(|part| said(part).is_some());
        let lead = match is_error {
            true if !has_words => "The call failed.",
            true if !self.served.status => "The call failed: ",
            false if !has_words && files.is_empty() => "The call gave no text.",
            _ => "",
        };
        let body = self.block(Role::User, Kind::Tool).key("toolResult").begin_object();
        body.key("toolUseId").string(id).key("content").begin_array();
        if has_words || !lead.is_empty() {
            body.begin_object().key("text").begin_string().push_str(lead).push_texts(content);
            body.end_string().end_object();
        }
        for (file, form) in files {
            self.attachments.write(file, *form, self.body.begin_object());
            self.body.end_object();
        }
        let status = (is_error && self.served.status).then_some("error");
        self.body.end_array().optional("status", &status).end_object().end_object();
    }

    fn media(&mut self, file: &Media, form: Form) {
        self.block(Role::User, form.kind);
        self.attachments.write(file, form, self.body);
        self.body.end_object();
        self.turn.has_document |= form.kind == Kind::Document;
        let is_claudes_pdf = form.format == "pdf" && is_claude(self.call);
        self.turn.ends_in_file = form.kind != Kind::Image && !is_claudes_pdf;
    }

    /// Opens a block of text, up to its value.
    fn text(&mut self, role: Role) -> &mut JsonWriter<'b> {
        self.block(role, Kind::Text);
        self.turn.has_text = true;
        self.body.key("text")
    }

    /// Opens a block, and before it any message that it needs.
    fn block(&mut self, role: Role, kind: Kind) -> &mut JsonWriter<'b> {
        let is_shunned = kind != Kind::Tool && !self.served.beside_results.contains(&kind);
        match (self.turn.role, role) {
            (None, Role::Assistant) => drop(self.text(Role::User).string(GO_ON).end_object()),
            (Some(Role::User), Role::User) if self.turn.has_tool_block && is_shunned => {
                self.text(Role::Assistant).string(NOD).end_object();
            }
            _ => {}
        }
        if self.turn.role != Some(role) {
            self.close(false);
            self.turn = Turn { role: Some(role), ..Turn::default() };
            let name = if role == Role::User { "user" } else { "assistant" };
            self.body.begin_object().key("role").string(name).key("content").begin_array();
        }
        self.turn.has_tool_block |= kind == Kind::Tool;
        self.turn.ends_in_file = false;
        self.body.begin_object()
    }

    fn close(&mut self, caches: bool) {
        let Some(role) = self.turn.role else { return };
        if self.turn.has_document && !self.turn.has_text {
            self.text(role).string(CAPTION).end_object();
        }
        let needed = if self.turn.has_tool_block { Cache::Anywhere } else { Cache::Prompts };
        if caches && role == Role::User && self.served.cache >= needed && !self.turn.ends_in_file {
            cache_point(self.call, self.served, self.body);
        }
        self.body.end_array().end_object();
    }
}
