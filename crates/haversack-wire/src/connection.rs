//! Where and how a provider is reached.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::credentials::CredentialSource;
use crate::http_client::{AnyClient, HttpClient};

/// Settings that overrule a provider's defaults and its environment variables. Cheap to clone.
///
/// ```
/// # use haversack_wire::{Connection, EmbeddingModel};
/// # use std::time::Duration;
/// let tenants = Connection::new().api_key("a tenant's key").total_timeout(Duration::from_secs(30));
/// let model = EmbeddingModel::new("openai/text-embedding-3-small").connection(tenants);
/// ```
#[derive(Clone, Default)]
pub struct Connection(Option<Arc<Settings>>);

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) api_key: Option<String>,
    /// Never beside an `api_key`.
    pub(crate) credentials: Option<CredentialSource>,
    pub(crate) region: Option<String>,
    pub(crate) project: Option<String>,
    pub(crate) env_key: Option<EnvKey>,
    pub(crate) base_url: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) provider_tools: Vec<Value>,
    pub(crate) client: Option<Arc<dyn AnyClient>>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) total_timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
}

/// What has been said about the vendor's key in the environment.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum EnvKey {
    Allowed,
    Barred,
}

/// The headers in which vendors take a key.
const KEY_HEADERS: [&str; 4] = ["authorization", "api-key", "x-api-key", "x-goog-api-key"];

/// Whether a header, a query parameter or a body field of this name holds a credential.
pub(crate) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = ["key", "auth", "token", "secret", "cookie", "password", "sig", "code"];
    !name.ends_with("cache_key") && words.iter().any(|word| name.contains(word))
}

impl Settings {
    pub(crate) fn has_key_header(&self) -> bool {
        let is_key = |name: &str| KEY_HEADERS.iter().any(|key| key.eq_ignore_ascii_case(name));
        self.headers.iter().any(|(name, _)| is_key(name.trim()))
    }
}

impl Connection {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The key to send. Space around it is dropped. An empty one means no key, whatever the
    /// environment holds.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.edited(|settings| {
            settings.api_key = Some(key.into());
            settings.credentials = None;
        })
    }

    /// A [`Credential`](crate::Credential), or a source of those that expire. It takes the place of
    /// an [`api_key`](Connection::api_key), and counts as one in all rules about keys.
    #[must_use]
    pub fn credentials(self, source: impl Into<CredentialSource>) -> Self {
        self.edited(|settings| {
            settings.credentials = Some(source.into());
            settings.api_key = None;
        })
    }

    /// The region on Bedrock, or the location on Vertex.
    ///
    /// Bedrock's default is `AWS_REGION`, `AWS_DEFAULT_REGION` or the profile's; an ARN has its own,
    /// whatever is set. Vertex's is `GOOGLE_CLOUD_LOCATION`, `CLOUD_ML_REGION` or `global`.
    #[must_use]
    pub fn region(self, region: impl AsRef<str>) -> Self {
        self.edited(|settings| settings.region = Some(region.as_ref().trim().to_owned()))
    }

    /// The project on Vertex. The default is that of a service account that was given, else
    /// `GOOGLE_CLOUD_PROJECT` or `ANTHROPIC_VERTEX_PROJECT_ID`, else that of the ambient credentials.
    /// An express key needs none.
    #[must_use]
    pub fn project(self, project: impl AsRef<str>) -> Self {
        self.edited(|settings| settings.project = Some(project.as_ref().trim().to_owned()))
    }

    /// The address of the API, such as `http://localhost:8080/v1`. A key that was meant for another
    /// address, in the environment or on a provider, is not sent there.
    ///
    /// A closing slash makes no difference, and a query is kept. Anthropic's `/v1` and Gemini's
    /// `/v1beta` are added when missing. A user and password are sent as Basic authentication,
    /// unless there is a bearer key.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.edited(|settings| settings.base_url = Some(url.into()))
    }

    /// A header to send with every request. It replaces any other of that name, except that values
    /// of `anthropic-beta` add up. `Authorization`, `api-key`, `x-api-key` and `x-goog-api-key` count
    /// as a key, so the one in the environment is not sent beside them.
    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.edited(|settings| settings.headers.push((name.into(), value.into())))
    }

    /// A field to put at the top level of every request body. If the body has that field already,
    /// objects are merged, arrays are joined, `null` removes it and any other value replaces it.
    #[must_use]
    pub fn extra_body(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.edited(|settings| drop(settings.extra_body.insert(name.into(), value.into())))
    }

    /// A tool that the provider runs itself, in the provider's own JSON. It is offered beside the
    /// program's tools. Its calls and results stay in the history as
    /// [blocks](crate::Part::provider_block), and go back to the model that made them. Claude goes on
    /// in the container of its last reply, while that lasts.
    #[must_use]
    pub fn provider_tool(self, definition: impl Into<Value>) -> Self {
        self.edited(|settings| settings.provider_tools.push(definition.into()))
    }

    /// Sends with a client of your own, and so with its pool, proxy, TLS and connect timeout.
    #[must_use]
    pub fn http_client(self, client: impl HttpClient) -> Self {
        self.edited(|settings| settings.client = Some(Arc::new(client)))
    }

    /// The longest wait for a connection. Default: 10 s.
    #[must_use]
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.connect_timeout = Some(timeout))
    }

    /// The longest that one attempt may take, from connecting to the last byte. It is not tried
    /// again after that. Default: 10 minutes, or an hour for a stream or a long call.
    ///
    /// A plain call is long, and is streamed underneath, if it may write more than 21,333 tokens, as
    /// Claude by default may when it thinks; or, with no `max_tokens`, if it thinks at `High` or
    /// `Max`, or goes to Gemini from 4 or one of OpenAI's `-pro` models. One that breaks off after it
    /// has begun to write is asked for once more at most.
    #[must_use]
    pub fn total_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.total_timeout = Some(timeout))
    }

    /// The longest that the server may be silent, before its reply or within it. Default: 5 minutes for
    /// a stream, 10 for a long call, and none for a plain reply, which is silent until it is whole. A
    /// long call that meets the default is not tried again, since the model may only have been
    /// thinking.
    #[must_use]
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.idle_timeout = Some(timeout))
    }

    /// The key that was given, for a provider of your own.
    pub fn get_api_key(&self) -> Option<&str> {
        self.settings().api_key.as_deref().map(str::trim)
    }

    /// The address that was given, for a provider of your own.
    pub fn get_base_url(&self) -> Option<&str> {
        self.settings().base_url.as_deref().map(str::trim)
    }

    /// The headers that were given, in order, for a provider of your own.
    pub fn get_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings().headers.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Whether nothing is set.
    pub fn is_default(&self) -> bool {
        self.0.is_none()
    }

    /// Allows the vendor's key from the environment, or a cloud's ambient credentials, where they would
    /// be kept back: beside a key in a
    /// [`header`](Connection::header), such as a gateway's login, or after a model with a key of its own.
    #[must_use]
    pub fn key_from_env(self) -> Self {
        self.edited(|settings| settings.env_key = Some(EnvKey::Allowed))
    }

    /// Whether a key was given, even an empty one or as a header.
    pub fn has_key(&self) -> bool {
        let settings = self.settings();
        settings.api_key.is_some() || settings.credentials.is_some() || settings.has_key_header()
    }

    /// What takes the place of these settings after others that had keys of their own. `alike` are
    /// those of the same provider, nearest first. `None` if these name their key themselves.
    pub fn following<'a>(&self, mut alike: impl Iterator<Item = &'a Self>) -> Option<Self> {
        if self.has_key() || self.settings().env_key == Some(EnvKey::Allowed) {
            return None;
        }
        let lender =
            alike.find(|other| self.address().is_none_or(|own| Some(own) == other.address()));
        Some(self.clone().edited(|ours| match lender.map(Self::settings) {
            Some(theirs) => {
                ours.api_key.clone_from(&theirs.api_key);
                ours.credentials.clone_from(&theirs.credentials);
                ours.region = ours.region.take().or(theirs.region.clone());
                ours.project = ours.project.take().or(theirs.project.clone());
                ours.env_key = theirs.env_key;
                ours.base_url.clone_from(&theirs.base_url);
                // The address may be out of reach without them, and they may name the key's account.
                ours.headers.splice(..0, theirs.headers.iter().cloned());
                ours.client = ours.client.take().or(theirs.client.clone());
            }
            None => ours.env_key = Some(EnvKey::Barred),
        }))
    }

    fn address(&self) -> Option<&str> {
        Some(self.get_base_url()?.trim_end_matches('/'))
    }

    /// Whether the two are known to be alike. Clients cannot be compared, so with one only clones are.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let ours = self.settings();
        let theirs = other.settings();
        let timeouts = |it: &Settings| [it.connect_timeout, it.total_timeout, it.idle_timeout];
        let source = |it: &Settings| it.credentials.as_ref().map(CredentialSource::identity);
        std::ptr::eq(ours, theirs)
            || (ours.client.is_none()
                && theirs.client.is_none()
                && (&ours.api_key, &ours.base_url) == (&theirs.api_key, &theirs.base_url)
                && source(ours) == source(theirs)
                && (&ours.region, &ours.project) == (&theirs.region, &theirs.project)
                && ours.env_key == theirs.env_key
                && (&ours.headers, &ours.extra_body) == (&theirs.headers, &theirs.extra_body)
                && ours.provider_tools == theirs.provider_tools
                && timeouts(ours) == timeouts(theirs))
    }

    pub(crate) fn settings(&self) -> &Settings {
        static NONE: LazyLock<Settings> = LazyLock::new(Settings::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }

    /// These settings, with each one that `other` has in its place.
    pub(crate) fn overruled_by(&self, other: &Self) -> Self {
        let Some(theirs) = other.0.as_deref() else { return self.clone() };
        if self.is_default() {
            return other.clone();
        }
        // A key stays with the address that it was given with.
        let has_moved = self.address().zip(other.address()).is_some_and(|(old, new)| old != new);
        let kept = if has_moved { self.without_keys() } else { self.clone() };
        kept.edited(|ours| {
            let theirs = theirs.clone();
            ours.env_key = theirs.env_key.or(ours.env_key);
            if theirs.api_key.is_some() || theirs.credentials.is_some() {
                ours.api_key = theirs.api_key;
                ours.credentials = theirs.credentials;
            }
            ours.region = theirs.region.or(ours.region.take());
            ours.project = theirs.project.or(ours.project.take());
            ours.base_url = theirs.base_url.or(ours.base_url.take());
            ours.headers.extend(theirs.headers);
            ours.extra_body.extend(theirs.extra_body);
            ours.provider_tools.extend(theirs.provider_tools);
            ours.client = theirs.client.or(ours.client.take());
            ours.connect_timeout = theirs.connect_timeout.or(ours.connect_timeout);
            ours.total_timeout = theirs.total_timeout.or(ours.total_timeout);
            ours.idle_timeout = theirs.idle_timeout.or(ours.idle_timeout);
        })
    }

    pub(crate) fn without_keys(&self) -> Self {
        self.clone().edited(|settings| {
            settings.api_key = None;
            settings.credentials = None;
            settings.headers.retain(|(name, _)| !is_secret_name(name));
        })
    }

    fn edited(mut self, edit: impl FnOnce(&mut Settings)) -> Self {
        edit(Arc::make_mut(self.0.get_or_insert_default()));
        self
    }
}

// Keys hide in URLs, headers and body fields too, so no value is shown.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
