//! Credentials that expire, and where new ones come from.

mod source;

use std::fmt;
use std::time::{Duration, SystemTime};

pub use source::CredentialSource;
pub(crate) use source::Need;

/// What a request is authorized with: a token, a key, or AWS's pair of keys.
///
/// ```
/// # use haversack_wire::Credential;
/// # use std::time::Duration;
/// let token = Credential::bearer("eyJ0eXAi").expires_in(Duration::from_secs(3600));
/// ```
#[derive(Clone)]
pub struct Credential {
    pub(crate) secret: Secret,
    expires_at: Option<SystemTime>,
    /// That of the AWS profile that it came from.
    pub(crate) region: Option<String>,
    /// That of the Google account that it came from.
    pub(crate) project: Option<String>,
}

#[derive(Clone, PartialEq)]
pub(crate) enum Secret {
    Bearer(String),
    ApiKey(String),
    Aws(AwsKeys),
}

#[derive(Clone, PartialEq)]
pub(crate) struct AwsKeys {
    pub(crate) id: String,
    pub(crate) secret: String,
    pub(crate) session_token: Option<String>,
}

impl Credential {
    /// A token to send as `Authorization: Bearer`.
    pub fn bearer(token: impl AsRef<str>) -> Self {
        Self::of(Secret::Bearer(trimmed(token)))
    }

    /// A key to send as the provider takes its API keys.
    pub fn api_key(key: impl AsRef<str>) -> Self {
        Self::of(Secret::ApiKey(trimmed(key)))
    }

    /// Keys that sign requests to Bedrock. Temporary ones come with a session token.
    pub fn aws(
        access_key_id: impl AsRef<str>,
        secret_access_key: impl AsRef<str>,
        session_token: Option<&str>,
    ) -> Self {
        Self::of(Secret::Aws(AwsKeys {
            id: trimmed(access_key_id),
            secret: trimmed(secret_access_key),
            session_token: session_token.map(trimmed).filter(|token| !token.is_empty()),
        }))
    }

    fn of(secret: Secret) -> Self {
        Self { secret, expires_at: None, region: None, project: None }
    }

    /// When it stops working. Without this it is used until a server refuses it.
    #[must_use]
    pub fn expires_at(self, time: SystemTime) -> Self {
        Self { expires_at: Some(time), ..self }
    }

    /// As [`Credential::expires_at`], counted from now.
    #[must_use]
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { expires_at: SystemTime::now().checked_add(lifetime), ..self }
    }

    fn has_expired(&self, now: SystemTime) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    /// All in it that no error or recording may show.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        match &self.secret {
            Secret::Bearer(text) | Secret::ApiKey(text) => vec![text],
            Secret::Aws(keys) => {
                let all = [&keys.id, &keys.secret].into_iter().chain(&keys.session_token);
                all.map(String::as_str).collect()
            }
        }
    }
}

fn trimmed(text: impl AsRef<str>) -> String {
    text.as_ref().trim().to_owned()
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("expires_at", &self.expires_at).finish_non_exhaustive()
    }
}
