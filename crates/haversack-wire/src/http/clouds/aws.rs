//! AWS's credentials and signatures.

use std::sync::LazyLock;
use std::time::SystemTime;

use aws_config::Region;
use aws_config::default_provider::credentials::DefaultCredentialsChain;
use aws_config::meta::region::ProvideRegion;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_credential_types::Credentials;
use aws_credential_types::provider::ProvideCredentials;
use aws_sigv4::http_request::{SignableBody, SignableRequest, SigningSettings};
use aws_sigv4::sign::v4::SigningParams;
use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use bytes::Bytes;
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use url::Url;

use super::address::aws_region_in_env;
use super::token_client::TokenClient;
use crate::credentials::{AwsKeys, Credential, CredentialSource, Need};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::http::endpoint::{header_value, variable};

pub(super) static AMBIENT: LazyLock<CredentialSource> =
    LazyLock::new(|| CredentialSource::new(false, |need| fetch(None, need)));

impl CredentialSource {
    /// A profile of `~/.aws/config`: its keys, its role, its single sign-on or its
    /// `credential_process`. Its region counts if the model and the environment name none.
    ///
    /// ```
    /// # use haversack_wire::{Connection, CredentialSource};
    /// let research = Connection::new().credentials(CredentialSource::aws_profile("research"));
    /// ```
    pub fn aws_profile(name: impl Into<String>) -> Self {
        let name = name.into();
        Self::new(false, move |need| fetch(Some(name.clone()), need))
    }
}

/// The providers are made anew each time, so that none of their caches gives a refused credential.
async fn fetch(profile: Option<String>, need: Need) -> Result<Credential, BoxError> {
    let mut regions = ProfileFileRegionProvider::builder();
    if let Some(name) = &profile {
        regions = regions.profile_name(name);
    }
    let profiles_region = ProvideRegion::region(&regions.build()).await;
    let in_env = aws_region_in_env().map(Region::new);
    let own_region = match profile {
        Some(_) => profiles_region.clone().or(in_env),
        None => in_env.or(profiles_region.clone()),
    };
    // All models share this login, so one tenant's region must not say where it is made.
    let region = own_region.or(need.region.clone().map(Region::new));
    let connector = SharedHttpConnector::new(TokenClient::new(&need));
    let config = ProviderConfig::without_region()
        .with_region(region.clone())
        .with_http_client(http_client_fn(move |_, _| connector.clone()));
    let keys_in_env = variable("AWS_ACCESS_KEY_ID").zip(variable("AWS_SECRET_ACCESS_KEY"));
    let mut credential = match (profile, keys_in_env) {
        (Some(name), _) => {
            let provider = ProfileFileCredentialsProvider::builder().configure(&config);
            provided(provider.profile_name(name).build()).await?
        }
        (None, Some((id, secret))) => {
            Credential::aws(id, secret, variable("AWS_SESSION_TOKEN").as_deref())
        }
        (None, None) => {
            let chain = DefaultCredentialsChain::builder().configure(config).region(region);
            provided(chain.build().await).await?
        }
    };
    credential.region = profiles_region.map(|region| region.to_string());
    Ok(credential)
}

async fn provided(provider: impl ProvideCredentials) -> Result<Credential> {
    let keys = provider.provide_credentials().await.map_err(|error| {
        let message = "cannot get AWS credentials: check the profile or the role, set \
                       AWS_BEARER_TOKEN_BEDROCK, or give the model `credentials`";
        Error::new(ErrorKind::Auth, message).with_source(error)
    })?;
    let credential =
        Credential::aws(keys.access_key_id(), keys.secret_access_key(), keys.session_token());
    Ok(match keys.expiry() {
        Some(end) => credential.expires_at(end),
        None => credential,
    })
}

impl HttpConnector for TokenClient {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let client = self.clone();
        let whole = |body: SdkBody| Bytes::copy_from_slice(body.bytes().unwrap_or_default());
        HttpConnectorFuture::new(async move {
            let request =
                request.try_into_http1x().map_err(|why| ConnectorError::user(why.into()))?;
            let response = client.send(request.map(whole)).await.map_err(ConnectorError::io)?;
            HttpResponse::try_from(response.map(SdkBody::from))
                .map_err(|why| ConnectorError::other(why.into(), None))
        })
    }
}

/// Adds the headers of Signature Version 4. Those that a proxy may change are left unsigned.
pub(in crate::http) fn sign(
    keys: &AwsKeys,
    region: &str,
    url: &Url,
    headers: &mut HeaderMap,
    body: &[u8],
) -> Result<()> {
    let unsignable =
        |why: BoxError| Error::new(ErrorKind::Config, "cannot sign the request").with_source(why);
    // aws-sigv4 panics on what no header can hold.
    for text in [&keys.id].into_iter().chain(&keys.session_token) {
        header_value(text.clone(), "the AWS credential", true)?;
    }
    let identity =
        Credentials::new(&keys.id, &keys.secret, keys.session_token.clone(), None, "haversack")
            .into();
    let params = SigningParams::builder()
        .identity(&identity)
        .region(region)
        .name("bedrock")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()
        .map_err(|why| unsignable(why.into()))?
        .into();
    let signed = headers
        .iter()
        .filter(|(name, _)| *name == CONTENT_TYPE || name.as_str().starts_with("x-amz"))
        .filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let (instructions, _) =
        SignableRequest::new("POST", url.as_str(), signed, SignableBody::Bytes(body))
            .and_then(|request| aws_sigv4::http_request::sign(request, &params))
            .map_err(|why| unsignable(why.into()))?
            .into_parts();
    for header in instructions.into_parts().0 {
        let value = header_value(header.value().to_owned(), "the signature", true)?;
        headers.insert(header.name(), value);
    }
    Ok(())
}
