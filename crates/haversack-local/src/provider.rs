//! The provider behind `local/…`.

use crate::chat::{Event, Task};
use crate::engine::Engine;
use crate::error::crashed;
use crate::hub::Hub;
use crate::llama::convert::Quantization;
use crate::source::{self, Need};
use crate::worker::{Wanted, Workers, loaded};
use haversack_wire::{BoxFuture, Capabilities, Provider, ReplyBuilder, Request, Result};
use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use tokio::sync::mpsc::unbounded_channel;

/// Runs language models in this process.
///
/// | model name | means |
/// |---|---|
/// | `default` | [`DEFAULT_MODEL`](crate::DEFAULT_MODEL) |
/// | `OWNER/REPO`, `OWNER/REPO@REVISION` | safetensors on the hub; see [`Quantization`] |
/// | `OWNER/REPO/FILE.gguf` | a GGUF file on the hub |
/// | a path | a GGUF file, or a folder with one, or with safetensors |
///
/// A path that exists comes before a name on the hub.
///
/// A model is loaded by its first request, and stays loaded until the last clone of the provider
/// is dropped. It has a thread of its own, where its requests take turns. Dropping a request or its
/// stream stops the work within 256 tokens of a prompt, or one of a reply. Quantising, once begun,
/// goes on to its end.
///
/// # Parameters
///
/// | parameter | in process |
/// |---|---|
/// | `temperature` | 0, the likeliest token, unless set; 1 if only `top_p` or `top_k` is set |
/// | `max_tokens` | 1,024 unless set, and never past the context; a reply cut short runs no tool |
/// | `top_p`, `top_k`, `seed`, `frequency_penalty`, `presence_penalty` | as usual |
/// | `stop` | ends text; with typed output it is an `Unsupported` error |
/// | `tool_choice`, `parallel_tool_calls` | enforced by the grammar |
/// | `cache` | `false` reads the whole prompt again |
/// | `thinking` other than `Off`, `web_search`, `cache_ttl`, media, a key, a base URL, timeouts | `Unsupported` error |
///
/// # Schemas
///
/// - The model writes an object's fields in the schema's order, and adds none of its own unless the
///   schema has `additionalProperties` or puts an object together from several schemas.
/// - A keyword that no grammar can express, such as `uniqueItems`, is logged as a warning and left
///   to the validation that follows every reply. For a `strict` tool it is an `Unsupported` error.
/// - The range of a 64-bit integer, and that only one branch of a `oneOf` fits, are left to
///   validation too.
///
/// ```
/// use haversack::Model;
/// use haversack_local::{Hub, Local};
///
/// // Nothing is downloaded or loaded before the first request.
/// let model = Model::from_provider(Local::from_hub(Hub::from_env()), "default");
/// assert_eq!(model.id(), "local/default");
/// ```
#[derive(Clone)]
pub struct Local {
    hub: Hub,
    quantization: Quantization,
    workers: Arc<Workers<Engine>>,
    /// The context lengths of the models that have been loaded.
    windows: Arc<Mutex<HashMap<String, u64>>>,
}

impl Local {
    /// The provider that `local/…` means unless you register another: one for the whole process,
    /// set up from the environment, whose models are never unloaded.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Local> = LazyLock::new(|| Local::from_hub(Hub::from_env()));
        SHARED.clone()
    }

    /// A provider with models of its own, which come from `hub`.
    pub fn from_hub(hub: Hub) -> Self {
        Self {
            hub,
            quantization: Quantization::default(),
            workers: Arc::new(Workers::new()),
            windows: Arc::default(),
        }
    }

    /// A provider like this one that quantises safetensors otherwise, and loads its own models.
    #[must_use]
    pub fn quantization(self, quantization: Quantization) -> Self {
        Self { quantization, ..Self::from_hub(self.hub) }
    }

    /// Downloads `model` now rather than on its first request, and returns it as one GGUF file,
    /// quantised as this provider would run it. That file is all the model needs, here or on
    /// another machine.
    ///
    /// # Errors
    /// If the model cannot be found, fetched, or quantised.
    pub async fn prepare(&self, model: &str) -> Result<PathBuf> {
        let name = full_name(model);
        let find = self.finder(name, Need::OneFile);
        self.workers.run(name, move |_, wanted| find(wanted)).await
    }

    /// The work of finding a model's files, for its thread to do.
    fn finder(&self, name: &str, need: Need) -> impl FnOnce(Wanted<'_>) -> Result<PathBuf> + use<> {
        let name = name.to_owned();
        let hub = self.hub.clone();
        let quantization = self.quantization;
        move |wanted| source::language_model(&name, &hub, quantization, need, wanted)
    }

    async fn count(&self, request: &Request) -> Result<u64> {
        let task = Task::new(request)?;
        let name = full_name(&request.model);
        let owned = name.to_owned();
        let find = self.finder(name, Need::Loadable);
        let counted = self.workers.run(name, move |slot, wanted| match slot {
            Some(engine) => engine.count(&task),
            None => crate::tokens::count_at(&owned, &find(wanted)?, &task),
        });
        Ok(counted.await? as u64)
    }

    async fn answer(&self, request: &Request, reply: &mut ReplyBuilder) -> Result<()> {
        let task = Task::new(request)?;
        let name = full_name(&request.model);
        let owned = name.to_owned();
        let find = self.finder(name, Need::Loadable);
        let windows = self.windows.clone();
        // Dropping this future closes the channel, which the engine checks between steps.
        let (sender, mut events) = unbounded_channel();
        self.workers.submit(name, move |slot| {
            let wanted = || !sender.is_closed();
            let load = || {
                let engine = Engine::load(&owned, &find(&wanted)?)?;
                let mut windows = windows.lock().unwrap_or_else(PoisonError::into_inner);
                windows.insert(owned.clone(), engine.context_length() as u64);
                Ok(engine)
            };
            let emit = |event| drop(sender.send(Ok(event)));
            if wanted()
                && let Err(error) = loaded(slot, load).and_then(|it| it.run(&task, &emit, &wanted))
            {
                let _ = sender.send(Err(error));
            }
        })?;

        reply.set_model(name);
        let mut call = None;
        loop {
            match events.recv().await.ok_or_else(crashed)?? {
                Event::Text(text) => _ = reply.text(&text)?,
                Event::Call(tool) => call = Some(reply.tool_call(None, &tool)?),
                Event::Arguments(json) => call.map_or(Ok(()), |call| reply.append(call, &json))?,
                Event::End(reason, usage) => {
                    reply.set_finish_reason(reason);
                    *reply.usage_mut() = usage;
                    return Ok(());
                }
            }
        }
    }
}

fn full_name(model: &str) -> &str {
    if model == "default" { crate::DEFAULT_MODEL } else { model }
}

impl Provider for Local {
    fn name(&self) -> &str {
        "local"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.answer(request, reply).await.map_err(|error| error.with_provider(self.name()))
        })
    }

    fn capabilities(&self, _request: &Request) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.native_output = true;
        capabilities.json_mode = true;
        capabilities.forced_tool_choice = true;
        capabilities
    }

    fn count_tokens<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<u64>> {
        Box::pin(self.count(request))
    }

    /// Known once the model is loaded.
    fn context_window(&self, model: &str) -> Option<u64> {
        self.windows.lock().unwrap_or_else(PoisonError::into_inner).get(full_name(model)).copied()
    }
}

impl fmt::Debug for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Local")
            .field("hub", &self.hub)
            .field("quantization", &self.quantization)
            .finish_non_exhaustive()
    }
}
