//! The way through a user's browser: the authorization code flow, with PKCE.

use haversack::Result;
use reqwest::Url;
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, CredentialStore, InMemoryStateStore, StateStore,
    StoredAuthorizationState,
};

use super::account::{Account, now};
use super::requests::is_secure;
use super::store::{Record, Registration};

const FINISH_WITHIN_SECONDS: u64 = 15 * 60;

impl Account {
    pub(super) async fn begin(&self) -> Result<String> {
        let Some(redirect_uri) = &self.shared.oauth.redirect_uri else {
            return Err(self.shared.refusal("with client credentials, nobody signs in"));
        };
        let prepared = self.prepare(redirect_uri, &self.load().await?).await;
        let (url, signing_in) = prepared.map_err(|error| self.shared.failure(&error))?;
        let (_held, mut record) = self.locked().await?;
        record.signing_in = Some(signing_in);
        self.save(record).await.map(|()| url)
    }

    async fn prepare(
        &self,
        redirect_uri: &str,
        record: &Record,
    ) -> Result<(String, (Registration, StoredAuthorizationState)), AuthError> {
        let oauth = &self.shared.oauth;
        let mut manager = self.shared.manager(self.shared.resource.as_str()).await?;
        let states = InMemoryStateStore::new();
        manager.set_state_store(states.clone());
        let found = manager.resolve_metadata_from_challenge(record.challenge.as_deref()).await?;
        let metadata = found.metadata;
        manager.set_metadata(metadata.clone());

        let earlier = record.grant.as_ref().filter(|it| it.0.metadata.issuer == metadata.issuer);
        let scopes = self.scopes(&manager, earlier.map(|(_, granted)| granted)).await;
        let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let takes_url = metadata.additional_fields.get("client_id_metadata_document_supported");
        let url_as_id = oauth.metadata_url.as_ref().filter(|_| takes_url == Some(&true.into()));
        let (client_id, client_secret) = match oauth.client.as_ref().map(|it| &it.0).or(url_as_id) {
            Some(id) => (id.clone(), None),
            None => {
                let mut unregistered = self.shared.client_config("", None);
                if redirect_uri.starts_with("https:") {
                    unregistered.application_type = Some("web".into());
                }
                manager.configure_client(unregistered)?;
                let given = manager.register_client(&oauth.name, redirect_uri, &scopes).await?;
                (given.client_id, given.client_secret)
            }
        };
        manager.configure_client(self.shared.client_config(&client_id, client_secret.as_ref()))?;

        let url = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
        let unfit = || AuthError::MetadataError("the page to sign in at is not https".into());
        // The server's own part of the query comes first.
        let parameter = |name: &str| url.query_pairs().filter(|it| it.0 == name).last();
        let (Some((_, state)), Some((_, resource)), true) =
            (parameter("state"), parameter("resource"), is_secure(&url))
        else {
            return Err(unfit());
        };
        let state = states.load(&state).await?.ok_or_else(unfit)?;
        let known = Registration { metadata, resource: resource.into(), client_id, client_secret };
        Ok((url.to_string(), (known, state)))
    }

    pub(super) async fn finish(&self, callback: &str) -> Result<()> {
        let shared = &self.shared;
        let url = shared.resource.join(callback.trim());
        let url = url.map_err(|_| shared.refusal("the callback's address is no URL"))?;
        if let Some((_, why)) = url.query_pairs().find(|(name, _)| name == "error") {
            return Err(shared.refusal(&format!("the authorization server says {why:?}")));
        }
        let callback = AuthorizationCallback::from_redirect_url(url.as_str());
        let callback = callback.map_err(|error| shared.failure(&error))?;

        let (_held, mut record) = self.locked().await?;
        let begun = record.signing_in.take().filter(|(_, state)| {
            let age = now().saturating_sub(state.created_at);
            state.csrf_token == callback.csrf_token && age <= FINISH_WITHIN_SECONDS
        });
        let (known, state) =
            begun.ok_or_else(|| shared.refusal("no such sign-in is under way for this user"))?;
        let exchange = async {
            let (mut manager, tokens) = shared.manager_of(&known).await?;
            let states = InMemoryStateStore::new();
            states.save(&callback.csrf_token, state).await?;
            manager.set_state_store(states);
            let AuthorizationCallback { code, csrf_token, issuer, .. } = &callback;
            manager
                .exchange_code_for_token_with_issuer(code, csrf_token, issuer.as_deref())
                .await?;
            tokens.load().await?.ok_or(AuthError::AuthorizationRequired)
        };
        let credentials = exchange.await.map_err(|error| shared.failure(&error))?;
        record.grant = Some((known, credentials));
        self.save(record).await
    }
}
