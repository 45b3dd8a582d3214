//! One user's token, and keeping it fresh.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use haversack::{BoxError, Error, ErrorKind, Result};
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, CredentialStore,
    InMemoryCredentialStore, OAuthAddressPolicy, OAuthClientConfig, StoredCredentials,
};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard};

use super::OAuth;
use super::requests::{Requests, is_secure};
use super::store::{Record, Registration, Stored};
use crate::client::failure::{Reporter, with_causes};
use crate::client::http::HttpConnector;

const RENEW_SECONDS_EARLY: u64 = 30;
const LOCKS: usize = 256;

/// What all the accounts at one server have in common.
pub(super) struct Shared {
    pub(super) oauth: OAuth,
    /// The server's address, without any key in its login or query.
    pub(super) resource: Url,
    requests: Requests,
    reporter: Reporter,
    /// A user's record is changed under one of these, chosen by hash.
    locks: Vec<Mutex<()>>,
    hasher: RandomState,
}

impl Shared {
    pub(super) fn new(
        oauth: OAuth,
        connector: &HttpConnector,
        own_client: Option<reqwest::Client>,
    ) -> Result<Self> {
        let mut resource = connector.url()?;
        if !is_secure(&resource) {
            return Err(Error::new(ErrorKind::Config, "OAuth needs an MCP server on https"));
        }
        if matches!(oauth.client, Some((_, Some(_)))) && oauth.issuer.is_none() {
            return Err(Error::new(
                ErrorKind::Config,
                "a client secret needs `OAuth::issuer`, the authorization server that it is for; \
                 otherwise the MCP server would choose where it is sent",
            ));
        }
        let reporter = connector.reporter(&resource);
        oauth.client.iter().flat_map(|it| &it.1).for_each(|it| reporter.secrets().learn(it));
        let _ = resource.set_username("");
        let _ = resource.set_password(None);
        resource.set_query(None);
        resource.set_fragment(None);
        let policy = OAuthAddressPolicy::new(&resource);
        let policy =
            if oauth.allows_private { policy.allowing_private_addresses() } else { policy };
        Ok(Self {
            oauth,
            resource,
            requests: Requests { policy, own_client, resource: String::new() },
            reporter,
            locks: (0..LOCKS).map(|_| Mutex::default()).collect(),
            hasher: RandomState::new(),
        })
    }

    pub(super) async fn manager(&self, resource: &str) -> Result<AuthorizationManager, AuthError> {
        let requests = Arc::new(Requests { resource: resource.into(), ..self.requests.clone() });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(resource, requests).await?;
        if let Some(issuer) = &self.oauth.issuer {
            manager.set_expected_issuer(issuer)?;
        }
        Ok(manager)
    }

    pub(super) fn client_config(&self, id: &str, secret: Option<&String>) -> OAuthClientConfig {
        let own = self.oauth.client.as_ref().filter(|(own, _)| own == id);
        let redirect_uri = self.oauth.redirect_uri.clone().unwrap_or_default();
        let mut config = OAuthClientConfig::new(id, redirect_uri);
        config.client_secret = secret.or(own.and_then(|(_, secret)| secret.as_ref())).cloned();
        config
    }

    /// A manager that asks nobody where to go, and the store that it leaves tokens in.
    pub(super) async fn manager_of(
        &self,
        known: &Registration,
    ) -> Result<(AuthorizationManager, InMemoryCredentialStore), AuthError> {
        let mut manager = self.manager(&known.resource).await?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        manager.set_metadata(known.metadata.clone());
        manager
            .configure_client(self.client_config(&known.client_id, known.client_secret.as_ref()))?;
        Ok((manager, tokens))
    }

    pub(super) fn refusal(&self, why: &str) -> Error {
        self.reporter.error(ErrorKind::Auth, &format!("could not be signed in to: {why}"))
    }

    pub(super) fn failure(&self, error: &AuthError) -> Error {
        match error {
            // To sign in again would not help.
            AuthError::TokenRefreshFailed(_) | AuthError::DiscoveryRequestFailed { .. } => {
                let problem = format!("could not be given a token: {}", with_causes(error));
                self.reporter.error(ErrorKind::Connection, &problem)
            }
            _ => self.refusal(&with_causes(error)),
        }
    }
}

#[derive(Clone)]
pub(in crate::client) struct Account {
    pub(super) shared: Arc<Shared>,
    key: Arc<str>,
}

impl Account {
    pub(super) fn new(shared: &Arc<Shared>, user: &str) -> Self {
        // A URL has no space, so no two pairs give one key.
        Self { shared: shared.clone(), key: format!("{} {user}", shared.resource).into() }
    }

    /// A token that is fresh and is not `refused`, or `None` if the user has to sign in.
    pub(in crate::client) async fn token(&self, refused: Option<String>) -> Result<Option<String>> {
        let record = self.load().await?;
        let is_signed_out = record.grant.is_none() && self.shared.oauth.redirect_uri.is_some();
        let token = usable(&record, refused.as_deref());
        if token.is_some() || is_signed_out {
            return Ok(token);
        }
        // A refresh token may be good only once, so what it brings must be saved even if the call is dropped.
        let account = self.clone();
        let renewed = tokio::spawn(async move { account.renew(refused.as_deref()).await }).await;
        renewed.map_err(|error| self.shared.refusal(&error.to_string()))?
    }

    async fn renew(&self, refused: Option<&str>) -> Result<Option<String>> {
        let (_held, mut record) = self.locked().await?;
        if let Some(token) = usable(&record, refused) {
            return Ok(Some(token));
        }
        let renewed = match (&self.shared.oauth.redirect_uri, &record.grant) {
            (None, _) => self.as_program(record.challenge.as_deref()).await,
            (Some(_), Some(grant)) => self.refreshed(grant).await,
            (Some(_), None) => return Ok(None),
        };
        match renewed {
            Ok(grant) => record.grant = Some(grant),
            // Another process may have used the refresh token first.
            Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                return Ok(access_token(&self.load().await?).filter(|it| Some(&**it) != refused));
            }
            Err(error) => return Err(self.shared.failure(&error)),
        }
        let token = access_token(&record);
        self.save(record).await.map(|()| token)
    }

    async fn refreshed(&self, (known, old): &Grant) -> Result<Grant, AuthError> {
        let (manager, tokens) = self.shared.manager_of(known).await?;
        tokens.save(old.clone()).await?;
        manager.refresh_token().await.map_err(|error| match error {
            // The registration has lapsed, and signing in makes a new one.
            AuthError::TokenRefreshFailed(why) if why.contains("invalid_client") => {
                AuthError::TokenRefreshRejected(why)
            }
            other => other,
        })?;
        Ok((known.clone(), tokens.load().await?.ok_or(AuthError::AuthorizationRequired)?))
    }

    async fn as_program(&self, challenge: Option<&str>) -> Result<Grant, AuthError> {
        let Shared { oauth, resource, .. } = &*self.shared;
        let (client_id, secret) = oauth.client.clone().unwrap_or_default();
        let mut manager = self.shared.manager(resource.as_str()).await?;
        let tokens = InMemoryCredentialStore::new();
        manager.set_credential_store(tokens.clone());
        let metadata = manager.resolve_metadata_from_challenge(challenge).await?.metadata;
        manager.set_metadata(metadata.clone());
        let mut scopes = self.scopes(&manager, None).await;
        scopes.retain(|scope| scope != "offline_access");
        let config = ClientCredentialsConfig::ClientSecret {
            client_id: client_id.clone(),
            client_secret: secret.unwrap_or_default(),
            scopes,
            resource: Some(resource.to_string()),
        };
        manager.configure_client_credentials(&config)?;
        manager.exchange_client_credentials(&config).await?;
        let known = Registration {
            metadata,
            resource: resource.to_string(),
            client_id,
            client_secret: None,
        };
        Ok((known, tokens.load().await?.ok_or(AuthError::AuthorizationRequired)?))
    }

    /// Those that the server names, the program's, and those that the user has granted before.
    pub(super) async fn scopes(
        &self,
        manager: &AuthorizationManager,
        granted: Option<&StoredCredentials>,
    ) -> Vec<String> {
        let own = &self.shared.oauth.scopes;
        let defaults: Vec<&str> = own.iter().map(String::as_str).collect();
        let mut scopes = manager.select_initial_scopes(&defaults).await;
        for scope in own.iter().chain(granted.into_iter().flat_map(|it| &it.granted_scopes)) {
            if !scopes.contains(scope) {
                scopes.push(scope.clone());
            }
        }
        scopes
    }

    /// Keeps what the server has asked for, for the next sign-in.
    pub(in crate::client) async fn note(&self, challenge: &str) -> Result<()> {
        let (_held, mut record) = self.locked().await?;
        if record.challenge.as_deref() == Some(challenge) {
            return Ok(());
        }
        record.challenge = Some(challenge.to_owned());
        self.save(record).await
    }

    pub(super) async fn forget(&self) -> Result<()> {
        let _held = self.lock().await;
        self.save(Record::default()).await
    }

    async fn lock(&self) -> MutexGuard<'_, ()> {
        self.shared.locks[self.shared.hasher.hash_one(&self.key) as usize % LOCKS].lock().await
    }

    pub(super) async fn locked(&self) -> Result<(MutexGuard<'_, ()>, Record)> {
        let held = self.lock().await;
        Ok((held, self.load().await?))
    }

    pub(super) async fn load(&self) -> Result<Record> {
        let text = self.shared.oauth.store.get(&self.key).await.map_err(store_failed)?;
        match text.as_deref().map(serde_json::from_str) {
            None => Ok(Record::default()),
            Some(Ok(Stored::First(record))) => Ok(record),
            // The parser's words may quote a token.
            Some(Err(_)) => Err(store_failed("a record is damaged, or of a later release".into())),
        }
    }

    pub(super) async fn save(&self, record: Record) -> Result<()> {
        let text = json!(Stored::First(record)).to_string();
        self.shared.oauth.store.set(&self.key, text).await.map_err(store_failed)
    }
}

type Grant = (Registration, StoredCredentials);

fn store_failed(error: BoxError) -> Error {
    Error::new(ErrorKind::Store, format!("the store of MCP tokens failed: {error}"))
}

pub(super) fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

fn access_token(record: &Record) -> Option<String> {
    let (_, credentials) = record.grant.as_ref()?;
    Some(json!(credentials.token_response)["access_token"].as_str()?.to_owned())
}

fn usable(record: &Record, refused: Option<&str>) -> Option<String> {
    let (_, credentials) = record.grant.as_ref()?;
    let lifetime = json!(credentials.token_response)["expires_in"].as_u64();
    let is_stale = lifetime.zip(credentials.token_received_at).is_some_and(|(lifetime, since)| {
        now() >= since.saturating_add(lifetime - RENEW_SECONDS_EARLY.min(lifetime / 2))
    });
    access_token(record).filter(|token| !is_stale && Some(token.as_str()) != refused)
}
