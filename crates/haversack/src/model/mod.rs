//! Choosing a model and reaching it.

mod count;
mod fallback;
mod keys;
mod params;
mod price;
mod send;
mod settings;
mod window;

use std::fmt;
use std::sync::Arc;

use haversack_wire::{
    Connection, Error, ErrorKind, Limits, Params, Price, Provider, Providers, Result, Retry,
};

pub(crate) use self::params::SharedParams;
pub(crate) use self::send::embedded_provider;

#[cfg(feature = "local")]
const EMBEDDED_MODEL: Option<&str> = Some("local/default");
#[cfg(not(feature = "local"))]
const EMBEDDED_MODEL: Option<&str> = None;

/// A model, with its parameters and the way to reach it. Cheap to clone.
///
/// ```
/// use haversack::Model;
///
/// let hosted = Model::new("anthropic/claude-haiku-4-5").max_tokens(1_000);
/// let mine = Model::new("vllm/qwen3").base_url("http://localhost:8000/v1").fallback(hosted);
/// ```
#[derive(Clone)]
pub struct Model(Arc<Fields>);

pub(crate) type Wrapper = Arc<dyn Fn(Arc<dyn Provider>) -> Arc<dyn Provider> + Send + Sync>;

#[derive(Clone)]
struct Fields {
    id: String,
    /// The id without its prefix.
    name: Arc<str>,
    params: SharedParams,
    connection: Connection,
    provider: Option<Arc<dyn Provider>>,
    /// Stands before the provider, wherever that is found.
    wrapper: Option<Wrapper>,
    retry: Retry,
    limits: Limits,
    trace_content: bool,
    window: Option<u64>,
    price: Option<Price>,
    fallbacks: Vec<Model>,
    /// The models with keys of their own that led to this one, nearest first.
    follows: Vec<Model>,
}

impl Model {
    /// The model named `provider/name`. A malformed id or an unknown provider is an error of the
    /// first call.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        let id = if id.trim().len() == id.len() { id } else { id.trim().to_owned() };
        Self(Arc::new(Fields {
            name: id.split_once('/').map_or("", |(_, name)| name).into(),
            id,
            params: SharedParams::default(),
            connection: Connection::default(),
            provider: None,
            wrapper: None,
            retry: Retry::default(),
            limits: Limits::default(),
            trace_content: false,
            window: None,
            price: None,
            fallbacks: Vec::new(),
            follows: Vec::new(),
        }))
    }

    /// The model `name` of a provider of your own.
    pub fn from_provider(provider: impl Provider, name: &str) -> Self {
        Self::new(format!("{}/{name}", provider.name())).edited(|model| {
            // The provider's name may have a slash of its own.
            model.name = name.trim().into();
            model.provider = Some(Arc::new(provider));
        })
    }

    /// The model in `HAVERSACK_MODEL`; else a default model of the first provider whose key is set;
    /// else, with the feature `local`, the embedded model.
    ///
    /// # Errors
    /// If there is none of these. The message says what to set.
    pub fn from_env() -> Result<Self> {
        if let Some(id) = std::env::var("HAVERSACK_MODEL").ok().filter(|id| !id.trim().is_empty()) {
            return Ok(Self::new(id));
        }
        let id = Providers::model_from_env().or_else(|no_key| EMBEDDED_MODEL.ok_or(no_key));
        id.map(Self::new).map_err(|no_key| {
            let message = format!(
                "no model to use: {}. Set one, set HAVERSACK_MODEL to an id such as `ollama/llama3.2`, \
                 or turn on haversack's feature `local` to run a model in process",
                no_key.message()
            );
            Error::new(ErrorKind::Config, message)
        })
    }

    /// The id, as `provider/name`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Whether the id and the parameters say all there is to say about the model.
    pub(crate) fn is_plain(&self) -> bool {
        let model = &*self.0;
        model.connection.is_default()
            && model.provider.is_none()
            && model.wrapper.is_none()
            && model.fallbacks.is_empty()
            && model.retry == Retry::default()
            && model.limits == Limits::default()
            && !model.trace_content
            && model.window.is_none()
            && model.price.is_none()
    }

    /// Whether the two are known to differ in nothing but their parameters.
    pub(crate) fn has_settings_of(&self, other: &Self) -> bool {
        fn is_shared<T: ?Sized>(ours: Option<&Arc<T>>, theirs: Option<&Arc<T>>) -> bool {
            ours.map(|it| Arc::as_ptr(it).addr()) == theirs.map(|it| Arc::as_ptr(it).addr())
        }
        let ours = &*self.0;
        let theirs = &*other.0;
        let mut fallbacks = ours.fallbacks.iter().zip(&theirs.fallbacks);
        ours.id == theirs.id
            && ours.connection.is_same_as(&theirs.connection)
            && is_shared(ours.provider.as_ref(), theirs.provider.as_ref())
            && is_shared(ours.wrapper.as_ref(), theirs.wrapper.as_ref())
            && ours.retry == theirs.retry
            && ours.window == theirs.window
            && ours.price == theirs.price
            && (ours.limits, ours.trace_content) == (theirs.limits, theirs.trace_content)
            && ours.fallbacks.len() == theirs.fallbacks.len()
            && fallbacks.all(|(a, b)| a.has_settings_of(b) && a.own_params() == b.own_params())
    }

    /// The model with `params` and no others.
    pub(crate) fn with_own_params(self, params: Params) -> Self {
        self.edited(|model| model.params = params.into())
    }

    pub(crate) fn own_params(&self) -> &SharedParams {
        &self.0.params
    }

    pub(crate) fn own_limits(&self) -> Limits {
        self.0.limits
    }

    pub(crate) fn traces_content(&self) -> bool {
        self.0.trace_content
    }

    fn edited(mut self, edit: impl FnOnce(&mut Fields)) -> Self {
        edit(Arc::make_mut(&mut self.0));
        self
    }
}

impl From<&str> for Model {
    fn from(id: &str) -> Self {
        Self::new(id)
    }
}

impl From<String> for Model {
    fn from(id: String) -> Self {
        Self::new(id)
    }
}

impl From<&String> for Model {
    fn from(id: &String) -> Self {
        Self::new(id)
    }
}

impl From<&Model> for Model {
    fn from(model: &Model) -> Self {
        model.clone()
    }
}

impl PartialEq for Model {
    /// Whether the two are clones of one model, or differ in nothing.
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || (self.is_plain()
                && other.is_plain()
                && self.0.id == other.0.id
                && self.0.params == other.0.params)
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.id()).finish()
    }
}
