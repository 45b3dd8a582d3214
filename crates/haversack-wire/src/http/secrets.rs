//! Keeping keys out of errors, even when a server quotes them.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use super::address::login;
use super::clouds;
use super::endpoint::{Endpoint, variable};
use crate::codec::Cloud;
use crate::connection::{Connection, Settings, is_secret_name};
use crate::credentials::{Credential, CredentialSource};
use crate::providers::vendors::VENDORS;

/// Anything shorter is a placeholder such as `ollama`, and would match ordinary words.
const SHORTEST: usize = 8;

impl Connection {
    /// `text` without the credentials in these settings, or any vendor's key from the environment.
    pub fn redact(&self, text: &str) -> String {
        let settings = self.settings();
        let url = settings.base_url.as_deref().and_then(|url| Url::parse(url.trim()).ok());
        redact(text, url.as_ref(), settings, None)
    }
}

impl Endpoint<'_> {
    /// As [`Connection::redact`], for a base URL that may have come from the environment.
    pub(super) fn redact(&self, text: &str) -> String {
        redact(text, self.base_url().ok().as_ref(), self.settings, self.credential)
    }
}

/// A source may have replaced the credential that was `sent`.
fn redact(text: &str, url: Option<&Url>, settings: &Settings, sent: Option<&Credential>) -> String {
    let ambient = [Cloud::Aws, Cloud::Google, Cloud::Azure].into_iter().filter_map(clouds::ambient);
    let sources = settings.credentials.iter().chain(ambient.map(|source| source as _));
    let held = Vec::from_iter(sources.flat_map(CredentialSource::held));
    let names = VENDORS.iter().flat_map(|vendor| vendor.keys);
    let from_env: Vec<String> = names.filter_map(|(name, _)| variable(name)).collect();
    let headers = settings.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let fields = settings.extra_body.iter();
    let fields = fields.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
    let decoded: Vec<_> = url.into_iter().flat_map(Url::query_pairs).collect();
    let encoded = url.and_then(Url::query).unwrap_or_default().split('&');
    // Some gateways take the key as the user's name.
    let parts = url.map_or([""; 2], |url| [url.username(), url.password().unwrap_or_default()]);
    let typed = parts.map(|part| percent_decode_str(part).decode_utf8_lossy());
    let basic = url.and_then(login);
    let mut secrets: Vec<&str> = headers
        .chain(fields)
        .chain(settings.provider_tools.iter().flat_map(named_texts))
        .chain(decoded.iter().map(|(name, value)| (&**name, &**value)))
        .chain(encoded.filter_map(|pair| pair.split_once('=')))
        .filter(|(name, _)| is_secret_name(name))
        .filter_map(|(_, value)| value.split_whitespace().next_back())
        .chain(settings.api_key.as_deref().map(str::trim))
        .chain(from_env.iter().map(String::as_str))
        .chain(held.iter().map(|it| &**it).chain(sent).flat_map(Credential::secrets))
        .chain(parts)
        .chain(typed.iter().map(|it| &**it))
        .chain(basic.as_ref().and_then(|value| value.to_str().ok()?.strip_prefix("Basic ")))
        .filter(|secret| secret.len() >= SHORTEST)
        .collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
}

/// The strings of an object and of those within it, with their names.
fn named_texts(value: &Value) -> Vec<(&str, &str)> {
    let fields = value.as_object().into_iter().flatten();
    let texts = fields.flat_map(|(name, value)| match value.as_str() {
        Some(text) => vec![(name.as_str(), text)],
        None => named_texts(value),
    });
    texts.collect()
}
