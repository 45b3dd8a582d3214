//! What the protocols share in writing a history that another provider, a trim or a hook has shaped.

use super::body::JsonWriter;
use super::call::Call;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Media, Part, PartKind, Role, ToolCall};
use crate::request::ToolChoice;
use crate::text::Str;

/// The user's turn, where a protocol needs one and the history has none.
pub(crate) const GO_ON: &str = "Continue.";

/// Whether `text` is only white space, which some providers refuse.
pub(crate) fn is_blank(text: &Str) -> bool {
    let mut rest = text.escaped();
    if rest.as_bytes().first().is_some_and(u8::is_ascii_alphanumeric) {
        return false;
    }
    std::hint::cold_path();
    loop {
        match rest.trim_start().split_at_checked(2) {
            Some((r"\n" | r"\t" | r"\r" | r"\f", after)) => rest = after,
            _ => return rest.trim_start().is_empty(),
        }
    }
}

/// What a text or a refusal says, unless it is blank.
pub(crate) fn said(part: &Part) -> Option<&Str> {
    match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) => Some(text).filter(|text| !is_blank(text)),
        _ => None,
    }
}

/// The media in `parts`.
pub(crate) fn media_in(parts: &[Part]) -> impl Iterator<Item = &Media> + Clone {
    parts.iter().filter_map(|part| match part.kind() {
        PartKind::Media(media) => Some(media),
        _ => None,
    })
}

/// Whether `parts` hold any words or media.
pub(crate) fn has_content(parts: &[Part]) -> bool {
    parts.iter().any(|part| said(part).is_some() || matches!(part.kind(), PartKind::Media(_)))
}

impl<'a> Call<'a> {
    /// Whether the model has any tool, the provider's own included.
    pub(crate) fn offers_tools(&self) -> bool {
        !self.request.tools.is_empty() || self.offers_providers_tools()
    }

    pub(crate) fn offers_providers_tools(&self) -> bool {
        self.request.params.web_search == Some(true) || self.provider_tools().next().is_some()
    }

    /// The tool choice to send. Without tools, one that allows an answer needs no saying.
    pub(crate) fn tool_choice(&self) -> Result<Option<&'a ToolChoice>> {
        let choice = self.request.params.tool_choice.as_ref();
        let fault = match choice {
            Some(ToolChoice::Tool(name)) if self.request.tools.iter().all(|t| t.name() != name) => {
                format!("`tool_choice` names `{name}`, which is not offered; add that tool")
            }
            Some(ToolChoice::Required) if !self.offers_tools() => {
                "`tool_choice` requires a tool, but none is offered; add one".to_owned()
            }
            _ => return Ok(choice.filter(|_| self.offers_tools())),
        };
        Err(Error::new(ErrorKind::InvalidInput, fault))
    }

    /// Fails if the request has neither a message nor a system prompt.
    pub(crate) fn check_not_empty(&self) -> Result<()> {
        let request = self.request;
        let speaks =
            request.history.iter().any(|m| m.role() == Role::Tool || has_content(m.parts()));
        if speaks || request.instructions.as_ref().is_some_and(|text| !is_blank(text)) {
            return Ok(());
        }
        Err(Error::new(ErrorKind::InvalidInput, "the prompt is empty; give it text or media"))
    }
}

impl JsonWriter<'_> {
    /// Opens an object with the fields of a tool's cached definition.
    pub(crate) fn begin_definition(&mut self, fields: &[u8]) -> &mut Self {
        self.begin_object().raw_bytes(fields)
    }

    /// Content of one text, of type `kind`, with a cache breakpoint after it.
    pub(crate) fn marked_text(&mut self, kind: &str, text: &Str) -> &mut Self {
        self.begin_array().begin_object().key("type").string(kind).key("text").text(text);
        self.raw(r#""prompt_cache_breakpoint":{"mode":"explicit"}"#).end_object().end_array()
    }

    /// Adds the provider's own tools to the open array.
    pub(crate) fn provider_tools(&mut self, call: &Call<'_>) -> &mut Self {
        call.provider_tools().fold(self, |body, tool| body.value(tool))
    }

    /// A call's arguments where only an object will do. Others are shown to the model as text.
    pub(crate) fn arguments_object(&mut self, call: &ToolCall) -> &mut Self {
        if call.has_object_arguments() {
            return self.raw(&call.arguments().to_text());
        }
        self.begin_object().key("invalid_arguments").text(call.arguments()).end_object()
    }

    /// Adds the texts of `content` to the open string, a line apart.
    pub(crate) fn push_texts(&mut self, content: &[Part]) -> &mut Self {
        for (index, text) in content.iter().filter_map(Part::as_text).enumerate() {
            if index > 0 {
                self.push_str("\n");
            }
            self.push_text(text);
        }
        self
    }

    /// The text of a message from `role`, where the turn must be the user's.
    pub(crate) fn user_text(&mut self, role: Role, text: &Str) -> &mut Self {
        if role != Role::System {
            return self.text(text);
        }
        self.begin_string().push_str("<system>").push_text(text).push_str("</system>").end_string()
    }

    /// Stands for media that a model made, where the assistant's turn cannot hold any.
    pub(crate) fn media_note(&mut self, media: &Media) -> &mut Self {
        self.begin_string().push_str("[").push_str(media.mime_type()).push_str(" omitted]");
        self.end_string()
    }
}
