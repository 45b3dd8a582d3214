//! Google's credentials.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use bytes::Bytes;
use gcp_auth::CustomServiceAccount;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};
use url::form_urlencoded::Serializer;

use super::address::project_in_env;
use super::token_client::TokenClient;
use crate::codec::classify;
use crate::credentials::{Credential, CredentialSource, Need};
use crate::encoding::decode;
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::http::endpoint::{config, variable};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";
/// Older keys name this one.
const OLD_TOKEN_URL: &str = "https://accounts.google.com/o/oauth2/token";

pub(super) static AMBIENT: LazyLock<CredentialSource> =
    LazyLock::new(|| CredentialSource::new(false, application_default));

impl CredentialSource {
    /// A Google service account, by the JSON of its key. Its project counts unless the model names one.
    ///
    /// The key may be a tenant's: one that names any login but Google's is refused.
    pub fn service_account(json: impl Into<String>) -> Self {
        let json = json.into();
        Self::new(false, move |need| of_text(json.clone(), need))
    }

    /// As [`CredentialSource::service_account`], from a file that is read for each new token.
    /// Tokens are asked for wherever the file says, such as at a private endpoint.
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
    let named = variable("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
    let mut credential = match named.or_else(gclouds_file) {
        Some(path) => of_file(&path, &need).await?,
        None => of_machine().await?,
    };
    credential.project = project_in_env().or(credential.project);
    Ok(credential)
}

/// What `gcloud auth application-default login` has left. gcp_auth would use it without a proxy, and
/// if that failed go on to another identity.
fn gclouds_file() -> Option<PathBuf> {
    let usual = || match cfg!(windows) {
        true => Some(Path::new(&variable("APPDATA")?).join("gcloud")),
        false => Some(std::env::home_dir()?.join(".config/gcloud")),
    };
    let folder = variable("CLOUDSDK_CONFIG").map(PathBuf::from).or_else(usual)?;
    Some(folder.join("application_default_credentials.json")).filter(|path| path.exists())
}

/// From the metadata service, or else from `gcloud`.
async fn of_machine() -> Result<Credential, BoxError> {
    let provider = gcp_auth::provider().await.map_err(|error| {
        let message = "no Google credentials: run `gcloud auth application-default login`, set \
                       GOOGLE_APPLICATION_CREDENTIALS, or give the model `credentials`";
        Error::new(ErrorKind::Auth, message).with_source(error)
    })?;
    let token = provider.token(&[SCOPE]).await?;
    let end = SystemTime::try_from(token.expires_at())?;
    let mut credential = Credential::bearer(token.as_str()).expires_at(end);
    credential.project = provider.project_id().await.ok().map(|id| id.to_string());
    Ok(credential)
}

async fn of_text(json: String, need: Need) -> Result<Credential, BoxError> {
    let shown = "the service account's key";
    let key = parsed(&json, shown)?;
    if ![TOKEN_URL, OLD_TOKEN_URL].contains(&token_url(&key)) {
        let advice = "if you trust it, use `service_account_file`";
        return Err(
            config(format!("{shown} has a `token_uri` that is not Google's; {advice}")).into()
        );
    }
    of_key(&key, shown, &need).await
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
    of_key(&parsed(&json, &shown)?, &shown, need).await
}

fn parsed(json: &str, shown: &str) -> Result<Value> {
    serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|why| config(format!("{shown} is not JSON: {why}")))
}

fn token_url(key: &Value) -> &str {
    key["token_uri"].as_str().unwrap_or(TOKEN_URL)
}

/// gcp_auth only signs here, since its own client takes no proxy and hides why a login was refused.
async fn of_key(key: &Value, shown: &str, need: &Need) -> Result<Credential, BoxError> {
    let field = |name: &str| key[name].as_str().unwrap_or_default();
    let is_address = token_url(key).parse::<http::Uri>().is_ok();
    let (form, project, advice) = match field("type") {
        "service_account" if is_address => {
            let assertion =
                assertion(key).map_err(|why| config(format!("{shown} is not usable: {why}")))?;
            let form = Serializer::new(String::new())
                .append_pair("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer")
                .append_pair("assertion", &assertion)
                .finish();
            (form, "project_id", "check that the key is enabled, and this machine's clock")
        }
        "authorized_user" if is_address => {
            let names = ["client_id", "client_secret", "refresh_token"];
            let form = Serializer::new(String::new())
                .append_pair("grant_type", "refresh_token")
                .extend_pairs(names.map(|name| (name, field(name))))
                .finish();
            (form, "quota_project_id", "run `gcloud auth application-default login` again")
        }
        _ => {
            let message = format!(
                "{shown} is not the whole key of a service account or of a user; for another kind, \
                 such as workload identity federation, use `CredentialSource::from_fn`"
            );
            return Err(config(message).into());
        }
    };
    let mut credential = log_in(token_url(key), form, advice, need).await?;
    credential.project = key[project].as_str().map(str::to_owned);
    Ok(credential)
}

/// The signed JWT that a service account logs in with.
fn assertion(key: &Value) -> Result<String, BoxError> {
    let account = CustomServiceAccount::from_json(&key.to_string())?;
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    let header = json!({"alg": "RS256", "typ": "JWT"});
    let claims = json!({
        "iss": key["client_email"], "aud": TOKEN_URL, "scope": SCOPE, "iat": now, "exp": now + 3600,
    });
    let signed = [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = URL_SAFE_NO_PAD.encode(account.signer().sign(signed.as_bytes())?);
    Ok(format!("{signed}.{signature}"))
}

async fn log_in(
    url: &str,
    form: String,
    advice: &str,
    need: &Need,
) -> Result<Credential, BoxError> {
    let request = http::Request::post(url)
        .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
        .body(Bytes::from(form))?;
    let response = TokenClient::new(need).send(request).await?;
    let answer: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    if let Some(token) = answer["access_token"].as_str() {
        let lifetime = Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(3600));
        return Ok(Credential::bearer(token).expires_in(lifetime));
    }
    let status = response.status();
    let why = answer["error_description"].as_str().or(answer["error"].as_str());
    let why = why.unwrap_or("no reason was given");
    let message = format!("Google's login answered {status} ({why})");
    Err(match classify(Some(status.as_u16()), "") {
        passing if passing.is_retryable() => Error::new(passing.kind(), message).into(),
        _ => Error::new(ErrorKind::Auth, format!("{message}; {advice}")).into(),
    })
}
