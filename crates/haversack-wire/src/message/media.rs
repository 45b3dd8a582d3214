//! Images, sounds and documents.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::encoding::decode;
use crate::error::{Error, ErrorKind, Result};
use crate::text::Str;

const MAX_FILE_MIB: u64 = 100;

/// An image, a sound or a document, inline, by URL, or uploaded to a provider.
///
/// In a user's message, media that the model cannot take is an error. In a tool's result it would
/// fail every later request, so the model gets a note in its place that says why: it is empty, is
/// not what its type says, is of a type that the model does not read, or is too large (for Claude,
/// 5 MiB as base64 or 8,000 pixels a side; for others, 20 MiB). An image with the wrong type is
/// sent under its true one. If the provider still refuses the request, it is sent again with only
/// the newest step's media, and then with none. The history keeps it all.
///
/// A user's media of an earlier turn gives way to a note too, once the provider refuses it. Where a
/// protocol's tool result cannot hold media, it follows in a user turn that names the call.
///
/// | media | OpenAI Responses | OpenAI Chat Completions | Anthropic | Gemini |
/// |---|---|---|---|---|
/// | images | inline or URL | inline or URL | PNG, JPEG, GIF, WebP; inline or URL | inline or URL |
/// | PDF | inline or URL | inline | inline or URL | inline or URL |
/// | text files | inline or URL | inline | inline | inline or URL |
/// | sound | no | WAV, MP3; inline | no | inline or URL |
/// | video | no | no | no | inline or URL |
///
/// ```
/// # use haversack_wire::{Content, Media};
/// let photo = Media::url("https://example.com/site.jpg");
/// assert_eq!(photo.mime_type(), "image/jpeg");
/// let question = Content::from("What is being built here?").with(photo);
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Media(Arc<Fields>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Fields {
    mime_type: String,
    #[serde(flatten)]
    source: MediaSource,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
}

/// Where the bytes of [`Media`] are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MediaSource {
    /// In the message, as standard base64.
    Base64(Str),
    /// At an address that the provider fetches.
    Url(Str),
    /// In a provider's own store of files.
    #[non_exhaustive]
    Uploaded {
        /// The provider's name, such as `openai`.
        provider: Str,
        /// What it knows the file as.
        id: Str,
    },
}

impl Media {
    /// Bytes of a known MIME type.
    pub fn new(mime_type: impl Into<String>, bytes: impl AsRef<[u8]>) -> Self {
        Self::from_source(mime_type, MediaSource::Base64(STANDARD.encode(bytes).into()))
    }

    /// Media of a known MIME type that is already encoded, or is at a URL.
    pub fn from_source(mime_type: impl Into<String>, source: MediaSource) -> Self {
        Self(Arc::new(Fields { mime_type: mime_type.into(), source, name: None }))
    }

    /// Bytes whose type is read from their start.
    ///
    /// # Errors
    /// If they are of no format that a provider takes.
    pub fn from_bytes(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = bytes.as_ref();
        let mime_type = sniff(bytes).ok_or_else(|| unknown_format("these bytes", bytes, ""))?;
        Ok(Self::new(mime_type, bytes))
    }

    /// Reads a file. Its content decides its type; its extension counts only for text, which must be
    /// UTF-8, or UTF-16 with a byte order mark.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if it cannot be read, is of no format that a provider takes, or is
    /// empty or blank. A model that is asked about a blank file makes its answer up.
    /// [`ErrorKind::LimitExceeded`] if it is over 100 MiB.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let shown = format!("`{}`", path.display());
        let read = read_within(path, MAX_FILE_MIB << 20);
        let Some(bytes) = read.map_err(|error| unreadable(&shown, error))? else {
            let message = format!(
                "{shown} is over the limit of {MAX_FILE_MIB} MiB; upload it to the provider, and \
                 use `Media::uploaded`"
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        };
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let claimed = by_extension(&name);
        let text = decode(&bytes);
        if text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            return Err(unreadable(&shown, "it is empty"));
        }
        // UTF-16's byte order mark is also the start of an MP3 frame.
        let is_marked_text = matches!(*bytes, [0xFF, 0xFE, ..]) && text.is_ok();
        let pdf = || claimed.filter(|it| *it == "application/pdf" && has_pdf_mark(&bytes));
        if let Some(mime_type) = sniff(&bytes).filter(|_| !is_marked_text).or_else(pdf) {
            return Ok(Self::new(mime_type, &bytes).with_name(name));
        }
        let mime_type = claimed.unwrap_or("text/plain");
        match text {
            Ok(text) if mime_type.starts_with("text/") => {
                Ok(Self::new(mime_type, text.as_bytes()).with_name(name))
            }
            Ok(_) => Err(unreadable(&shown, format!("it holds text, and is no {mime_type}"))),
            Err(why) if claimed.is_some_and(|claimed| claimed.starts_with("text/")) => {
                Err(unreadable(&shown, to_convert(&bytes).unwrap_or(why)))
            }
            Err(_) => Err(unknown_format(&shown, &bytes, ", or text saved as UTF-8")),
        }
    }

    /// Media that the provider fetches. The extension gives the type, and without one it is taken
    /// for an image; see [`Media::with_mime_type`].
    pub fn url(url: impl Into<String>) -> Self {
        let url = url.into();
        let path = url.split(['?', '#']).next().unwrap_or_default();
        let mime_type = by_extension(path).unwrap_or("image/jpeg");
        Self::from_source(mime_type, MediaSource::Url(url.into()))
    }

    /// A file that has been uploaded to `provider`, which is named as in a model's id. Gemini's id is
    /// the file's name (`files/…`) or its URI. No other provider is sent the id: to them it is media
    /// that they cannot take.
    ///
    /// Claude reads images, PDFs and plain text. A file of any other type goes to the container in
    /// which it runs code, and so needs that [tool](crate::Connection::provider_tool).
    ///
    /// ```
    /// # use haversack_wire::{Content, Media};
    /// let report = Media::uploaded("openai", "file-6F2ksmvXxt4VdoqmHRw6kL", "application/pdf");
    /// let question = Content::from("What went wrong?").with(report);
    /// ```
    pub fn uploaded(provider: &str, id: &str, mime_type: impl Into<String>) -> Self {
        let source = MediaSource::Uploaded { provider: provider.into(), id: id.trim().into() };
        Self::from_source(mime_type, source)
    }

    /// Sets the MIME type.
    #[must_use]
    pub fn with_mime_type(mut self, mime_type: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).mime_type = mime_type.into();
        self
    }

    /// Sets the file name that the model is told.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).name = Some(name.into());
        self
    }

    /// The MIME type, such as `image/png`.
    pub fn mime_type(&self) -> &str {
        &self.0.mime_type
    }

    /// The file name.
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// Where the bytes are.
    pub fn source(&self) -> &MediaSource {
        &self.0.source
    }

    /// The bytes, if they are inline.
    pub fn to_bytes(&self) -> Option<Vec<u8>> {
        match &self.0.source {
            MediaSource::Base64(data) => STANDARD.decode(data.as_bytes()).ok(),
            MediaSource::Url(_) | MediaSource::Uploaded { .. } => None,
        }
    }

    /// What a model is told in place of this.
    pub(crate) fn omitted<T: From<String>>(&self, why: &str) -> T {
        format!("[{} omitted: {why}]", self.mime_type()).into()
    }

    pub(crate) fn byte_len(&self) -> usize {
        match &self.0.source {
            MediaSource::Base64(data) => data.len() / 4 * 3,
            MediaSource::Url(name) | MediaSource::Uploaded { id: name, .. } => name.len(),
        }
    }
}

impl fmt::Debug for Media {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.source {
            MediaSource::Base64(_) => {
                write!(f, "Media({}, {} bytes)", self.mime_type(), self.byte_len())
            }
            MediaSource::Url(name) | MediaSource::Uploaded { id: name, .. } => {
                write!(f, "Media({}, {name})", self.mime_type())
            }
        }
    }
}

/// `None` if the file has more than `limit` bytes.
fn read_within(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let file = File::open(path)?;
    if file.metadata()?.len() > limit {
        return Ok(None);
    }
    // A pipe or a device states no length.
    let mut bytes = Vec::new();
    let length = file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((length as u64 <= limit).then_some(bytes))
}

fn unreadable(what: &str, why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("cannot read {what}: {why}"))
}

/// `also` is what the caller takes beside the formats that [`sniff`] knows.
fn unknown_format(what: &str, bytes: &[u8], also: &str) -> Error {
    if let Some(advice) = to_convert(bytes) {
        return unreadable(what, advice);
    }
    let message = format!(
        "cannot tell the format of {what}: expected PNG, JPEG, GIF, WebP, HEIC, PDF, WAV, MP3, \
         Ogg, FLAC or MP4{also}; use `Media::new` to state another"
    );
    Error::new(ErrorKind::InvalidInput, message)
}

/// What to do with a format in which documents often come, and which few providers take.
fn to_convert(bytes: &[u8]) -> Option<&'static str> {
    match bytes {
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => Some(
            "it is an office document or an archive; save it as PDF or text, or state its type \
             with `Media::new` if the provider takes it",
        ),
        [b'I', b'I', 42, 0, ..] | [b'M', b'M', 0, 42, ..] => {
            Some("it is a TIFF image; save it as PNG, JPEG or PDF")
        }
        _ => None,
    }
}

/// Readers of PDF allow other bytes before the mark, as web servers and mailers leave there.
pub(crate) fn has_pdf_mark(bytes: &[u8]) -> bool {
    memchr::memmem::find(&bytes[..bytes.len().min(1024)], b"%PDF-").is_some()
}

pub(crate) fn sniff(bytes: &[u8]) -> Option<&'static str> {
    let at =
        |offset: usize, magic: &[u8]| bytes.get(offset..).is_some_and(|b| b.starts_with(magic));
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xFF, 0xD8, 0xFF, ..] => "image/jpeg",
        [0xFF, 0xF2 | 0xF3 | 0xFA | 0xFB, ..] | [b'I', b'D', b'3', 2..=4, ..] => "audio/mpeg",
        _ if at(0, b"GIF87a") || at(0, b"GIF89a") => "image/gif",
        _ if at(0, b"RIFF") && at(8, b"WEBP") => "image/webp",
        _ if at(0, b"RIFF") && at(8, b"WAVE") => "audio/wav",
        _ if at(0, b"%PDF-") => "application/pdf",
        _ if at(0, b"OggS") => "audio/ogg",
        _ if at(0, b"fLaC") => "audio/flac",
        _ if at(4, b"ftypheic") || at(4, b"ftypheix") || at(4, b"ftypmif1") => "image/heic",
        _ if at(4, b"ftypavif") => "image/avif",
        _ if at(4, b"ftypM4A") => "audio/mp4",
        _ if at(4, b"ftyp") => "video/mp4",
        _ => return None,
    })
}

fn by_extension(name: &str) -> Option<&'static str> {
    Some(match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "heic" => "image/heic",
        "pdf" => "application/pdf",
        "wav" => "audio/wav",
        "mp3" => "audio/mpeg",
        "ogg" => "audio/ogg",
        "flac" => "audio/flac",
        "m4a" => "audio/mp4",
        "mp4" => "video/mp4",
        "txt" => "text/plain",
        "md" => "text/markdown",
        "csv" => "text/csv",
        "htm" | "html" => "text/html",
        _ => return None,
    })
}
