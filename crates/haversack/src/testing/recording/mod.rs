//! Recording a model's replies once, and replaying them offline.

mod difference;
mod ids;
mod tape;

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use haversack_wire::{
    BoxFuture, Capabilities, Provider, Providers, Reply, ReplyBuilder, Request, Result, Usd,
    listed_window,
};

use self::tape::Tape;
use crate::model::{Model, Wrapper, embedded_provider};
use crate::sync::lock;

/// A file of requests and replies, so that a test meets a real model once and then runs offline.
///
/// The file holds no address, header or extra body field, and a key that turns up in a message is
/// blanked. A failed request is recorded only if the model was at fault, or it was too long.
/// The ids of evidence and proposals may differ in a replay, and a reply then quotes the new ones.
/// The model's window is recorded too, so that a replay compacts where the run did.
/// Cheap to clone.
///
/// It is versioned JSON, which later releases replay; a key that is `null` counts as absent. Requests may
/// come in any order, and a change of address, header or extra body field goes unnoticed. The keys that
/// are blanked are those on the `Model`, on its `HttpProvider` and in the vendors' variables. A stream
/// comes one whole part at a time.
///
/// ```
/// use haversack::testing::Recording;
///
/// # #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
/// # let path = std::env::temp_dir().join(format!("haversack-hello-{}.json", std::process::id()));
/// # let real_model = haversack::testing::ScriptedModel::new().text("Hello.");
/// let model = Recording::once(&path)?.model(real_model);
/// assert!(model.call("Say hello.").await?.text().to_lowercase().contains("hello"));
/// # std::fs::remove_file(path)?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Recording(Arc<Mutex<Tape>>);

impl Recording {
    /// Replays the file if it exists, and otherwise records it.
    ///
    /// # Errors
    /// If it exists and is not a recording.
    pub fn once(path: impl Into<PathBuf>) -> Result<Self> {
        let path = path.into();
        if path.exists() { Self::replay(path) } else { Ok(Self::record(path)) }
    }

    /// Answers from the file, and never reaches a provider. Each reply is given once, to the
    /// request that it was recorded for; any other request fails with what differs.
    ///
    /// ```
    /// use haversack::testing::{Recording, ScriptedModel};
    ///
    /// # let path = std::env::temp_dir().join(format!("haversack-greeting-{}.json", std::process::id()));
    /// let model = ScriptedModel::new().text("Hello.");
    /// Recording::record(&path).model(&model).call("Hi").blocking().call()?;
    ///
    /// let replayed = Recording::replay(&path)?.model(&model).call("Hi").blocking().call()?;
    /// assert_eq!(replayed.text(), "Hello.");
    /// assert_eq!(model.requests().len(), 1);
    /// # std::fs::remove_file(path)?;
    /// # Ok::<(), haversack::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the file is missing, is not a recording, or was written in a newer format.
    pub fn replay(path: impl Into<PathBuf>) -> Result<Self> {
        Tape::load(path.into()).map(|tape| Self(Arc::new(Mutex::new(tape))))
    }

    /// Asks the real provider, and replaces the file from the first reply on.
    pub fn record(path: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Mutex::new(Tape::blank(path.into()))))
    }

    /// `model`, and its fallbacks, through this recording.
    pub fn model(&self, model: impl Into<Model>) -> Model {
        let recording = self.clone();
        let wrapper: Wrapper =
            Arc::new(move |inner| Arc::new(Recorder { inner, recording: recording.clone() }));
        model.into().wrapped(&wrapper)
    }

    /// All of `providers` through this recording. Give them to a context to cover every call and
    /// agent under it that names its model by id.
    pub fn providers(&self, providers: &Providers) -> Providers {
        let all = providers.prefixes().into_iter();
        let all = all.filter_map(|prefix| Some((prefix, providers.get(prefix)?)));
        let embedded = embedded_provider().ok().map(|provider| ("local", provider));
        embedded.into_iter().chain(all).fold(Providers::new(), |recorded, (prefix, inner)| {
            recorded.with(prefix, Recorder { inner, recording: self.clone() })
        })
    }

    /// How many of the file's replies have not been asked for.
    pub fn remaining(&self) -> usize {
        self.tape().remaining()
    }

    fn tape(&self) -> MutexGuard<'_, Tape> {
        lock(&self.0)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Recording").field(&self.tape().path()).finish()
    }
}

struct Recorder {
    inner: Arc<dyn Provider>,
    recording: Recording,
}

impl Recorder {
    /// The reply, and the provider's own figure for it.
    async fn answer(&self, request: &Request) -> Result<(Reply, Option<Usd>)> {
        if self.recording.tape().is_replaying() {
            return self.recording.tape().play(&*self.inner, request);
        }
        // Before the request, by which a model in this process comes to know it.
        let window = self.inner.context_window(&request.model);
        let window = window.or_else(|| listed_window(self.inner.name(), &request.model));
        let mut reply = ReplyBuilder::new(request);
        let outcome = self.inner.send(request, &mut reply).await;
        let cost = reply.cost();
        let outcome = outcome.map(|()| (reply.build(), cost));
        self.recording.tape().add(&*self.inner, request, window, &outcome)?;
        outcome
    }
}

impl Provider for Recorder {
    fn name(&self) -> &str {
        self.inner.name()
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        out: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (reply, cost) = self.answer(request).await?;
            cost.into_iter().for_each(|cost| out.set_cost(cost));
            write(&reply, out)
        })
    }

    fn capabilities(&self, request: &Request) -> Capabilities {
        self.inner.capabilities(request)
    }

    fn count_tokens<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<u64>> {
        Box::pin(async move {
            if self.recording.tape().is_replaying() {
                return self.recording.tape().play_count(&*self.inner, request);
            }
            let tokens = self.inner.count_tokens(request).await?;
            self.recording.tape().add_count(&*self.inner, request, tokens).map(|()| tokens)
        })
    }

    fn context_window(&self, model: &str) -> Option<u64> {
        let recorded = self.recording.tape().window(&*self.inner, model);
        recorded.or_else(|| self.inner.context_window(model))
    }

    fn default_max_tokens(&self, request: &Request) -> Option<u32> {
        self.inner.default_max_tokens(request)
    }

    fn server(&self, request: &Request) -> Option<(String, u16)> {
        self.inner.server(request)
    }

    fn redact(&self, request: &Request, text: &str) -> String {
        self.inner.redact(request, text)
    }
}

fn write(reply: &Reply, out: &mut ReplyBuilder) -> Result<()> {
    for part in reply.message.parts() {
        out.end_part();
        let written = out.part(part.kind().clone())?;
        if let Some(echo) = part.echo() {
            out.set_echo(written, echo.clone())?;
        }
    }
    out.set_finish_reason(reply.finish_reason.clone());
    *out.usage_mut() = reply.usage;
    reply.raw.iter().for_each(|raw| out.set_raw(raw.clone()));
    reply.id.as_deref().inspect(|id| out.set_id(id));
    reply.model.as_deref().inspect(|model| out.set_model(model));
    Ok(())
}
