//! Microsoft Entra's credentials.

use std::sync::{Arc, LazyLock};

use azure_core::credentials::TokenCredential;
use azure_core::error::ErrorKind as AzureKind;
use azure_core::http::headers::Headers;
use azure_core::http::{AsyncRawResponse, ClientOptions, HttpClient, Request, Transport};
use azure_identity::{
    ClientAssertionCredentialOptions, ClientSecretCredential, ClientSecretCredentialOptions,
    DeveloperToolsCredential, ManagedIdentityCredential, ManagedIdentityCredentialOptions,
    UserAssignedId, WorkloadIdentityCredential, WorkloadIdentityCredentialOptions,
};
use bytes::Bytes;

use super::token_client::TokenClient;
use crate::credentials::{Credential, CredentialSource, Need};
use crate::error::{BoxError, Error, ErrorKind, Result};
use crate::http::endpoint::variable;

pub(super) static AMBIENT: LazyLock<CredentialSource> =
    LazyLock::new(|| CredentialSource::new(true, ambient));

impl CredentialSource {
    /// An application of an Entra tenant, by its secret. Each API of Azure's gets a token of its
    /// own scope. `AZURE_AUTHORITY_HOST` names the login of a sovereign cloud.
    ///
    /// ```
    /// # use haversack_wire::{Connection, CredentialSource};
    /// # let [tenant_id, client_id, secret] = ["t", "c", "s"];
    /// let application = CredentialSource::entra_client_secret(tenant_id, client_id, secret);
    /// let connection = Connection::new().credentials(application);
    /// ```
    pub fn entra_client_secret(
        tenant_id: impl Into<String>,
        client_id: impl Into<String>,
        secret: impl Into<String>,
    ) -> Self {
        let application = [tenant_id.into(), client_id.into(), secret.into()];
        Self::new(true, move |need| by_secret(application.clone(), need))
    }
}

async fn by_secret(application: [String; 3], need: Need) -> Result<Credential, BoxError> {
    let [tenant, client, secret] = application.map(|text| text.trim().to_owned());
    let options = ClientSecretCredentialOptions { client_options: options(&need) };
    let identity = ClientSecretCredential::new(&tenant, client, secret.into(), Some(options))?;
    token(&*identity, &need).await
}

/// In the order of `DefaultAzureCredential`, which the crate for Rust does not have.
async fn ambient(need: Need) -> Result<Credential, BoxError> {
    let application = ["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"].map(variable);
    if let [Some(tenant), Some(client), Some(secret)] = application {
        return by_secret([tenant, client, secret], need).await;
    }
    if variable("AZURE_FEDERATED_TOKEN_FILE").is_some() {
        let identity = WorkloadIdentityCredential::new(Some(WorkloadIdentityCredentialOptions {
            credential_options: ClientAssertionCredentialOptions { client_options: options(&need) },
            ..Default::default()
        }))?;
        return token(&*identity, &need).await;
    }
    let of_machine = match managed(&need).await {
        Ok(credential) => return Ok(credential),
        Err(error) => error,
    };
    let tools = DeveloperToolsCredential::new(None)?;
    token(&*tools, &need).await.map_err(|of_tools| {
        let message = "no Azure credentials: run `az login`, set an API key or AZURE_CLIENT_SECRET, \
                       or give the model `credentials`";
        Error::new(ErrorKind::Auth, message).with_source(format!("{of_machine}\n{of_tools}")).into()
    })
}

async fn managed(need: &Need) -> Result<Credential, BoxError> {
    let identity = ManagedIdentityCredential::new(Some(ManagedIdentityCredentialOptions {
        user_assigned_id: variable("AZURE_CLIENT_ID").map(UserAssignedId::ClientId),
        client_options: options(need),
    }))?;
    token(&*identity, need).await
}

async fn token(identity: &dyn TokenCredential, need: &Need) -> Result<Credential, BoxError> {
    let token = identity.get_token(&[need.scope], None).await?;
    Ok(Credential::bearer(token.token.secret()).expires_at(token.expires_on.into()))
}

fn options(need: &Need) -> ClientOptions {
    let transport = Transport::new(Arc::new(TokenClient::new(need)));
    ClientOptions { transport: Some(transport), ..Default::default() }
}

#[async_trait::async_trait]
impl HttpClient for TokenClient {
    async fn execute_request(&self, request: &Request) -> azure_core::Result<AsyncRawResponse> {
        // Not of the kind that is retried for a minute: off Azure there is no metadata service.
        let failed = |why: BoxError| azure_core::Error::new(AzureKind::Other, why);
        let mut builder =
            http::Request::builder().method(request.method().as_str()).uri(request.url().as_str());
        for (name, value) in request.headers().iter() {
            builder = builder.header(name.as_str(), value.as_str());
        }
        let request =
            builder.body(Bytes::from(request.body())).map_err(|why| failed(why.into()))?;
        let (head, body) = self.send(request).await.map_err(failed)?.into_parts();
        let mut headers = Headers::new();
        for (name, value) in &head.headers {
            headers.insert(name.to_string(), value.to_str().unwrap_or_default().to_owned());
        }
        Ok(AsyncRawResponse::from_bytes(head.status.as_u16().into(), headers, body))
    }
}
