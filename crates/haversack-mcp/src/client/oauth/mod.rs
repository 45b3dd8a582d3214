//! Signing in to a server with OAuth, for one user or many.

mod account;
mod requests;
mod sign_in;
mod store;

use std::fmt;
use std::sync::Arc;

use haversack::{Context, Result};

pub(super) use account::Account;
use account::Shared;
pub use store::TokenStore;

use super::http::HttpConnector;
use super::link::{Client, runtime};
use super::per_user::{PerUser, Pool};

/// How your program is known to a server's authorization server, which is found from the server.
///
/// ```
/// use haversack_mcp::OAuth;
///
/// let for_users = OAuth::new("https://desk.example.com/callback").name("Support desk");
/// let for_itself = OAuth::client_credentials("desk", "secret").issuer("https://auth.example.com");
/// ```
#[derive(Clone)]
#[must_use]
pub struct OAuth {
    /// `None` for a program that acts for itself.
    redirect_uri: Option<String>,
    name: String,
    client: Option<(String, Option<String>)>,
    metadata_url: Option<String>,
    issuer: Option<String>,
    scopes: Vec<String>,
    allows_private: bool,
    store: Arc<dyn store::Erased>,
}

impl OAuth {
    /// Users sign in with their browsers, which come back to `redirect_uri`. Unless it is told of a
    /// [`client`](Self::client) or a [`metadata_url`](Self::metadata_url), the program registers itself.
    pub fn new(redirect_uri: impl Into<String>) -> Self {
        Self {
            redirect_uri: Some(redirect_uri.into()),
            name: "haversack".into(),
            client: None,
            metadata_url: None,
            issuer: None,
            scopes: Vec::new(),
            allows_private: false,
            store: Arc::new(store::InMemory::default()),
        }
    }

    /// The program acts for itself, and nobody signs in: give [`Accounts::client`] any name. The
    /// secret needs its [`issuer`](Self::issuer).
    pub fn client_credentials(id: impl Into<String>, secret: impl Into<String>) -> Self {
        Self { redirect_uri: None, client: Some((id.into(), Some(secret.into()))), ..Self::new("") }
    }

    /// The name that the program registers with, and that users are shown.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The client that you have registered. A secret needs its [`issuer`](Self::issuer).
    pub fn client(self, id: impl Into<String>, secret: Option<&str>) -> Self {
        Self { client: Some((id.into(), secret.map(str::to_owned))), ..self }
    }

    /// The https address of the program's client metadata, which is its id where that is taken.
    pub fn metadata_url(self, url: impl Into<String>) -> Self {
        Self { metadata_url: Some(url.into()), ..self }
    }

    /// Refuses any other authorization server, so that the MCP server cannot have a secret sent elsewhere.
    pub fn issuer(self, issuer: impl Into<String>) -> Self {
        Self { issuer: Some(issuer.into()), ..self }
    }

    /// Asks for these scopes besides those that the server names.
    pub fn scopes(mut self, scopes: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.scopes.extend(scopes.into_iter().map(Into::into));
        self
    }

    /// Lets the server and its authorization server have names in a private network. By default a
    /// server cannot point the program there.
    pub fn allow_private_addresses(self) -> Self {
        Self { allows_private: true, ..self }
    }

    /// Where tokens are kept. Default: in memory, so that users sign in again after a restart.
    pub fn store(self, store: impl TokenStore) -> Self {
        Self { store: Arc::new(store), ..self }
    }
}

impl fmt::Debug for OAuth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OAuth").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Your users' accounts at one server. Cheap to clone.
///
/// A token is refreshed before it expires and once when it is refused; a burst of calls refreshes
/// it once. Where that does not help, or the server wants more scopes, the error is
/// [`Auth`](haversack::ErrorKind::Auth): have the user sign in, which asks for what was missing.
///
/// ```no_run
/// use haversack::ErrorKind;
/// use haversack_mcp::{Client, OAuth};
///
/// # async fn example(address_of_callback: &str) -> haversack::Result<()> {
/// let oauth = OAuth::new("https://app.example.com/callback");
/// let tracker = Client::http("https://example.com/mcp").oauth(oauth)?;
/// if tracker.client("u1").await.is_err_and(|error| error.kind() == ErrorKind::Auth) {
///     println!("Sign in at {}", tracker.begin_sign_in("u1").await?);
///     // In the handler of /callback:
///     tracker.finish_sign_in("u1", address_of_callback).await?;
/// }
/// let tools = tracker.client("u1").await?.tools().await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Accounts {
    shared: Arc<Shared>,
    pool: Arc<Pool>,
}

impl HttpConnector {
    /// Gets tokens by OAuth. Nothing is sent yet.
    ///
    /// # Errors
    /// If a setting is malformed, a secret has no issuer, or there is an `Authorization` header already.
    pub fn oauth(self, oauth: OAuth) -> Result<Accounts> {
        let own_client = self.http_client.clone();
        let connector = self.for_many()?;
        let shared = Arc::new(Shared::new(oauth, &connector, own_client)?);
        let runtime = runtime()?;
        let for_pool = shared.clone();
        let pool = Pool::new(move |user| {
            let mut connector = connector.clone();
            connector.account = Some(Account::new(&for_pool, user));
            connector.client(runtime.clone())
        });
        Ok(Accounts { shared, pool })
    }
}

impl Accounts {
    /// The connection of `user`, which is any id of yours.
    ///
    /// # Errors
    /// [`Auth`](haversack::ErrorKind::Auth) if the user has to sign in first.
    pub async fn client(&self, user: &str) -> Result<Client> {
        self.pool.get(user)?.connected().await
    }

    /// Calls the server as the user whose id `user` takes from the context of each call.
    pub fn per_user<U: ?Sized + Send + Sync + 'static>(
        &self,
        user: impl Fn(&Context<U>) -> String + Send + Sync + 'static,
    ) -> PerUser<U> {
        PerUser::new(self.pool.clone(), move |ctx| std::future::ready(Ok(user(&ctx))))
    }

    /// The address to send the user's browser to. It is good for 15 minutes, or until the next.
    ///
    /// # Errors
    /// If the authorization server cannot be found or trusted, or does not take the program.
    pub async fn begin_sign_in(&self, user: &str) -> Result<String> {
        Account::new(&self.shared, user).begin().await
    }

    /// Takes the address that the browser came back to, or only its path and query, in any process
    /// that has the same store. Know the `user` from your own session, never from the address.
    ///
    /// # Errors
    /// [`Auth`](haversack::ErrorKind::Auth) if the user refused, or this is not the sign-in that was
    /// begun for them, or it has been finished.
    pub async fn finish_sign_in(&self, user: &str, callback: &str) -> Result<()> {
        Account::new(&self.shared, user).finish(callback).await?;
        // It may be another account now.
        self.pool.forget(user);
        Ok(())
    }

    /// Forgets the user's tokens. They are not revoked.
    ///
    /// # Errors
    /// If the store fails.
    pub async fn sign_out(&self, user: &str) -> Result<()> {
        Account::new(&self.shared, user).forget().await?;
        self.pool.forget(user);
        Ok(())
    }
}

impl fmt::Debug for Accounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Accounts").finish_non_exhaustive()
    }
}
