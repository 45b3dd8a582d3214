//! Media as Converse takes it: inline or in S3, under a format's name.

use std::collections::HashSet;

use super::makers::{Kind, Served};
use crate::codec::JsonWriter;
use crate::message::{Media, MediaSource};

const LONGEST_NAME: usize = 150;
const OFFICE: &str = "vnd.openxmlformats-officedocument.";

/// The block that holds a piece of media, and its `format`.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) kind: Kind,
    pub(super) format: &'static str,
}

/// The form in which the model takes `media`, or why it does not.
pub(super) fn form(media: &Media, served: &Served) -> Result<Form, &'static str> {
    let form = form_of_type(media.mime_type()).filter(|form| served.reads.contains(&form.kind));
    let form = form.ok_or("this model cannot read that type")?;
    match media.source() {
        MediaSource::Base64(_) => Ok(form),
        MediaSource::Url(url) if served.reads_s3 && url.starts_with("s3://") => Ok(form),
        _ => Err("Bedrock does not fetch it for this model, so it must be given as bytes"),
    }
}

fn form_of_type(mime_type: &str) -> Option<Form> {
    let (family, subtype) = mime_type.split_once('/')?;
    let same = |formats: &[&'static str]| formats.iter().copied().find(|it| *it == subtype);
    let (kind, format) = match (family, subtype.strip_prefix(OFFICE).unwrap_or(subtype)) {
        ("image", _) => (Kind::Image, same(&["png", "jpeg", "gif", "webp"])?),
        ("application", "pdf") => (Kind::Document, "pdf"),
        ("application", "msword") => (Kind::Document, "doc"),
        ("application", "wordprocessingml.document") => (Kind::Document, "docx"),
        ("application", "vnd.ms-excel") => (Kind::Document, "xls"),
        ("application", "spreadsheetml.sheet") => (Kind::Document, "xlsx"),
        ("text", "markdown") => (Kind::Document, "md"),
        ("text", _) | ("application", "json") => {
            (Kind::Document, same(&["csv", "html"]).unwrap_or("txt"))
        }
        ("video", "quicktime") => (Kind::Video, "mov"),
        ("video", "x-matroska") => (Kind::Video, "mkv"),
        ("video", "x-flv") => (Kind::Video, "flv"),
        ("video", "x-ms-wmv") => (Kind::Video, "wmv"),
        ("video", "3gpp") => (Kind::Video, "three_gp"),
        ("video", _) => (Kind::Video, same(&["mp4", "webm", "mpeg"])?),
        ("audio", "mpeg") => (Kind::Audio, "mp3"),
        ("audio", _) => (Kind::Audio, same(&["wav", "aac", "flac", "mp4", "ogg", "opus", "webm"])?),
        _ => return None,
    };
    Some(Form { kind, format })
}

/// Writes the media of one request.
pub(super) struct Attachments {
    /// Those of its documents, which must all differ.
    names: HashSet<String>,
    cites: bool,
}

impl Attachments {
    pub(super) fn new(cites: bool) -> Self {
        Self { names: HashSet::new(), cites }
    }

    /// Writes `media` into the open block.
    pub(super) fn write(&mut self, media: &Media, form: Form, body: &mut JsonWriter<'_>) {
        let field = match form.kind {
            Kind::Document => "document",
            Kind::Video => "video",
            Kind::Audio => "audio",
            _ => "image",
        };
        // Only a PDF and plain text can be cited, the second if it goes as text.
        let is_cited_text = self.cites && matches!(form.format, "txt" | "md" | "csv" | "html");
        let format = if is_cited_text { "txt" } else { form.format };
        body.key(field).begin_object().key("format").string(format);
        if is_cited_text || (self.cites && format == "pdf") {
            body.key("citations").raw(r#"{"enabled":true}"#);
        }
        if form.kind == Kind::Document {
            body.key("name").string(&self.claim(media.name().unwrap_or_default()));
        }
        body.key("source").begin_object();
        if is_cited_text {
            body.key("text")
                .string(&String::from_utf8_lossy(&media.to_bytes().unwrap_or_default()));
        } else if let MediaSource::Base64(data) = media.source() {
            body.key("bytes").text(data);
        } else if let MediaSource::Url(url) = media.source() {
            body.key("s3Location").begin_object().key("uri").text(url).end_object();
        }
        body.end_object().end_object();
    }

    /// A name has only letters, digits, hyphens, brackets and single spaces.
    fn claim(&mut self, given: &str) -> String {
        let words = given.split(|c: char| !c.is_ascii_alphanumeric() && !"-()[]".contains(c));
        let mut stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join(" ");
        stem.truncate(LONGEST_NAME);
        let stem = if stem.is_empty() { "Document" } else { stem.trim_end() };
        let mut name = stem.to_owned();
        let mut number = self.names.len();
        while !self.names.insert(name.clone()) {
            number += 1;
            name = format!("{stem} ({number})");
        }
        name
    }
}
