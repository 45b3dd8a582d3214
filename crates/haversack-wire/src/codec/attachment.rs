//! Fitting the media that a tool gave to the model that is to see it.
//!
//! Such media stays in the history, so a request that failed on it would fail for good.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::call::Call;
use super::family::Images;
use crate::message::{Media, MediaSource, Part, PartKind, has_pdf_mark, sniff};

/// The base64 that is read for an image's sides. A photo's metadata may stand before them.
const HEADER_BYTES: usize = 256 * 1024;
/// How the types of documents begin that some provider reads, beside those of text.
const DOCUMENTS: [&str; 5] = ["pdf", "json", "vnd.", "msword", "rtf"];

impl Call<'_> {
    /// `parts`, with a note in place of each piece of media that the model would refuse. `takes`
    /// says whether the protocol has a form for a sound, a video or a document.
    pub(crate) fn fit_media<'p>(
        &self,
        parts: &'p [Part],
        takes: impl Fn(&Media) -> bool,
    ) -> Cow<'p, [Part]> {
        if super::media_in(parts).next().is_none() {
            return parts.into();
        }
        let images = self.family().images;
        let fit = |part: &Part| match part.kind() {
            PartKind::Media(media) if self.check_reach(media).is_err() => {
                media.omitted("it was uploaded to another provider")
            }
            PartKind::Media(media) => match fitted(media, images, &takes) {
                Ok(media) => media.into(),
                Err(why) => media.omitted(&why),
            },
            _ => part.clone(),
        };
        parts.iter().map(fit).collect()
    }

    /// Fails if `media` is in another provider's store of files.
    pub(crate) fn check_reach(&self, media: &Media) -> crate::error::Result<()> {
        match media.source() {
            MediaSource::Uploaded { provider, .. } if provider.as_str() != self.provider => {
                let what = format!("a file that was uploaded to `{provider}`");
                let advice = format!("send its bytes, or upload it to `{}`", self.provider);
                Err(self.unsupported(&what, &advice))
            }
            _ => Ok(()),
        }
    }
}

/// `media` under its true type, or why it cannot be sent.
fn fitted(
    media: &Media,
    images: Option<Images>,
    takes: impl Fn(&Media) -> bool,
) -> Result<Media, String> {
    let (media, start) = match media.source() {
        MediaSource::Url(_) | MediaSource::Uploaded { .. } => (media.clone(), Vec::new()),
        MediaSource::Base64(data) if data.is_empty() => return Err("it is empty".into()),
        MediaSource::Base64(data) => {
            let start = &data.as_bytes()[..data.len().min(HEADER_BYTES)];
            let start = STANDARD.decode(start).map_err(|_| "it is not valid base64")?;
            (under_true_type(media, &start)?, start)
        }
    };
    let is_read = match media.mime_type().split_once('/') {
        Some(("image", _)) => {
            let images = images.ok_or("this model reads no images")?;
            return check_image(&media, &start, images).map(|()| media);
        }
        Some(("text" | "audio" | "video", _)) => true,
        Some(("application", subtype)) => DOCUMENTS.iter().any(|kind| subtype.starts_with(kind)),
        _ => false,
    };
    if is_read && takes(&media) {
        Ok(media)
    } else {
        Err("this model cannot read that type".into())
    }
}

/// Providers refuse an image or a PDF whose bytes are not what its type says.
fn under_true_type(media: &Media, start: &[u8]) -> Result<Media, &'static str> {
    const SNIFFED: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];
    let claimed = media.mime_type();
    match sniff(start).filter(|found| found.starts_with("image/") || found.ends_with("/pdf")) {
        Some(found) if found != claimed => Ok(media.clone().with_mime_type(found)),
        None if SNIFFED.contains(&claimed)
            || (claimed == "application/pdf" && !has_pdf_mark(start)) =>
        {
            Err("its bytes are not of that type")
        }
        _ => Ok(media.clone()),
    }
}

fn check_image(image: &Media, start: &[u8], takes: Images) -> Result<(), String> {
    if !takes.types.contains(&image.mime_type()) {
        return Err(format!("this model takes only {}", takes.types.join(", ")));
    }
    if matches!(image.source(), MediaSource::Base64(data) if data.len() > takes.base64_bytes) {
        let most = takes.base64_bytes / 4 * 3;
        return Err(format!("it has {} bytes, and this model takes {most}", image.byte_len()));
    }
    match imagesize::blob_size(start) {
        Ok(imagesize::ImageSize { width, height }) if width.max(height) > takes.side => Err(
            format!("it has {width} × {height} pixels, and this model takes {} a side", takes.side),
        ),
        _ => Ok(()),
    }
}
