//! What must not appear in an error or a log.

use std::sync::Mutex;

use haversack::Connection;

use super::lock;

pub(super) struct Secrets {
    /// Knows the credentials in headers and in a URL's login.
    connection: Connection,
    /// The parts of a URL that may be a key, longest first.
    of_url: Vec<String>,
    /// The newest tokens, which were not known at first.
    learned: Mutex<Vec<String>>,
}

impl Secrets {
    pub(super) fn new(connection: Connection) -> Self {
        Self { connection, of_url: Vec::new(), learned: Mutex::default() }
    }

    #[cfg(feature = "oauth")]
    pub(super) fn learn(&self, secret: &str) {
        let mut learned = lock(&self.learned);
        if !secret.is_empty() && !learned.iter().any(|known| known == secret) {
            learned.insert(0, secret.to_owned());
            learned.truncate(4);
        }
    }

    /// Servers take keys in a segment of the path and under any name in the query, so all count.
    #[cfg(feature = "http-client")]
    pub(super) fn with_url(mut self, url: &reqwest::Url) -> Self {
        /// Anything shorter, such as `mcp`, would match ordinary words.
        const SHORTEST: usize = 8;
        let query = url.query().unwrap_or_default();
        let values = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.1));
        let written =
            url.path().split('/').chain(query.split('&')).chain(values).chain([url.path()]);
        let decode =
            |part: &str| percent_encoding::percent_decode_str(part).decode_utf8_lossy().into();
        self.of_url = written.flat_map(|part| [part.to_owned(), decode(part)]).collect();
        // A plain word, such as `calendar`, may be what the model needs to read in an error.
        let is_word =
            |part: &str| part.len() < 16 && part.bytes().all(|it| it.is_ascii_lowercase());
        self.of_url.retain(|part| part.len() >= SHORTEST && !is_word(part));
        self.of_url.sort_by_key(|part| std::cmp::Reverse(part.len()));
        self
    }

    #[cfg(feature = "http-client")]
    pub(super) fn are_in(&self, text: &str) -> bool {
        self.redact(text) != text
    }

    pub(super) fn redact(&self, text: &str) -> String {
        let text = self.connection.redact(text);
        let learned = lock(&self.learned);
        self.of_url
            .iter()
            .chain(&*learned)
            .fold(text, |text, part| text.replace(part, "[redacted]"))
    }
}
