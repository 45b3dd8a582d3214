//! Keeping keys out of errors, even when a server quotes them.

use reqwest::Url;

use crate::connection::Settings;

/// Anything shorter is a placeholder such as `none`, and would match ordinary words.
const SHORTEST: usize = 6;

/// Whether a header, a query parameter or a body field of this name holds a credential.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = ["key", "auth", "token", "secret", "cookie", "password", "sig", "code"];
    words.iter().any(|word| name.contains(word))
}

/// `text` without the key, or any credential in the settings or the base URL.
pub(super) fn redact(
    text: &str,
    key: Option<&str>,
    url: Option<&Url>,
    settings: &Settings,
) -> String {
    let headers = settings.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let fields = settings.extra_body.iter();
    let fields = fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
    let decoded: Vec<_> = url.into_iter().flat_map(Url::query_pairs).collect();
    let encoded = url.and_then(Url::query).unwrap_or_default().split('&');
    let mut secrets: Vec<&str> = headers
        .chain(fields)
        .chain(decoded.iter().map(|(name, value)| (&**name, &**value)))
        .chain(encoded.filter_map(|pair| pair.split_once('=')))
        .filter(|(name, _)| is_secret_name(name))
        .filter_map(|(_, value)| value.split_whitespace().next_back())
        .chain(key)
        .chain(url.map(|url| url.password().unwrap_or(url.username())))
        .filter(|secret| secret.len() >= SHORTEST)
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
}
