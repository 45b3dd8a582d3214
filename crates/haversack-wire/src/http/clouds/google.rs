//! Google's credentials.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use gcp_auth::{CustomServiceAccount, TokenProvider};
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::address::project_in_env;
use super::token_client::TokenClient;
use crate::credentials::{Credential, CredentialSource, Need};
use crate::encoding::decode;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::http::endpoint::{config, variable};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

pub(super) static AMBIENT: LazyLock<CredentialSource> =
    LazyLock::new(|| CredentialSource::new(false, application_default));

impl CredentialSource {
    /// A Google service account, by the JSON of its key. Its project counts unless the model names one.
    ///
    /// The key says where tokens are asked for, so take it only from someone you trust.
    pub fn service_account(json: impl Into<String>) -> Self {
        let json = json.into();
        Self::new(false, move |need| {
            let json = json.clone();
            async move { of_key(&json, "the service account's key", &need).await }
        })
    }

    /// As [`CredentialSource::service_account`], from a file that is read for each new token.
    ///
    /// ```
    /// # use haversack_wire::{Connection, CredentialSource};
    /// let account = CredentialSource::service_account_file("/run/secrets/vertex.json");
    /// let connection = Connection::new().credentials(account).region("europe-west4");
    /// ```
    pub fn service_account_file(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::new(false, move |need| {
            let path = path.clone();
            async move { of_file(&path, &need).await }
        })
    }
}

async fn application_default(need: Need) -> Result<Credential, BoxError> {
    let mut credential = match variable("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(path) => of_file(path.as_ref(), &need).await?,
        None => {
            let provider = gcp_auth::provider().await.map_err(|error| {
                let message = "no Google credentials: run `gcloud auth application-default login`, \
                               set GOOGLE_APPLICATION_CREDENTIALS, or give the model `credentials`";
                Error::new(ErrorKind::Auth, message).with_source(error)
            })?;
            provided(&*provider).await?
        }
    };
    credential.project = project_in_env().or(credential.project);
    Ok(credential)
}

async fn of_file(path: &Path, need: &Need) -> Result<Credential, BoxError> {
    // People put the key itself where its path belongs.
    let shown = match path.to_string_lossy() {
        name if name.contains('{') => "the key file (its path is JSON)".to_owned(),
        name => format!("`{name}`"),
    };
    let unreadable = |why: &dyn std::fmt::Display| config(format!("cannot read {shown}: {why}"));
    let bytes = std::fs::read(path).map_err(|why| unreadable(&why))?;
    let json = decode(&bytes).map_err(|why| unreadable(&why))?;
    of_key(&json, &shown, need).await
}

async fn of_key(json: &str, shown: &str, need: &Need) -> Result<Credential, BoxError> {
    let json = json.trim_start_matches('\u{feff}');
    let key: Value =
        serde_json::from_str(json).map_err(|why| config(format!("{shown} is not JSON: {why}")))?;
    match key["type"].as_str() {
        // gcp_auth panics on an address that is none.
        Some("service_account") if is_address(&key["token_uri"]) => {
            let account = CustomServiceAccount::from_json(json)
                .map_err(|why| config(format!("{shown} is not usable: {why}")))?;
            provided(&account).await
        }
        Some("authorized_user") => of_user(&key, need).await,
        _ => Err(config(format!(
            "{shown} is not the whole key of a service account or of a user; for another kind, such \
             as workload identity federation, use `CredentialSource::from_fn`"
        ))
        .into()),
    }
}

fn is_address(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.parse::<http::Uri>().is_ok())
}

async fn provided(provider: &dyn TokenProvider) -> Result<Credential, BoxError> {
    let token = provider.token(&[SCOPE]).await?;
    let end = SystemTime::try_from(token.expires_at())?;
    let mut credential = Credential::bearer(token.as_str()).expires_at(end);
    credential.project = provider.project_id().await.ok().map(|id| id.to_string());
    Ok(credential)
}

/// gcp_auth reads a user's file only where gcloud leaves it, and containers mount it elsewhere.
async fn of_user(key: &Value, need: &Need) -> Result<Credential, BoxError> {
    let body = json!({
        "grant_type": "refresh_token",
        "client_id": key["client_id"],
        "client_secret": key["client_secret"],
        "refresh_token": key["refresh_token"],
    });
    let request = http::Request::post(key["token_uri"].as_str().unwrap_or(TOKEN_URL))
        .header(CONTENT_TYPE, "application/json")
        .body(Bytes::from(body.to_string()))?;
    let response = TokenClient::new(need).send(request).await?;
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let Some(token) = answer["access_token"].as_str() else {
        let status = response.status();
        return Err(format!("{status}; run `gcloud auth application-default login` again").into());
    };
    let lifetime = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(3600));
    let mut credential = Credential::bearer(token).expires_in(lifetime);
    credential.project = key["quota_project_id"].as_str().map(str::to_owned);
    Ok(credential)
}
