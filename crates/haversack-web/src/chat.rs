//! An agent as an endpoint, and its options.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt};
use haversack::{
    Agent, BoxError, BoxFuture, Context, Error, ErrorKind, FnTool, Input, Later, RunHandle,
    SessionId, ToolDefinition, Toolkit,
};
use http::{Request, Response};
use http_body::Body;
use serde_json::Value;

use crate::refusal::Refusal;
use crate::request::{self, Route};
use crate::response::ChatBody;
use crate::settings::Settings;
use crate::visit::{Reach, Spawned, Visit};
use crate::{ag_ui, ai_sdk};

type Spawner<D> =
    dyn Fn(Context<D>, Input, Toolkit<D>) -> BoxFuture<'static, Spawned> + Send + Sync;

/// An agent, served to chat front ends. Cheap to clone. It keeps nothing between requests, so any
/// instance of your program can take any of them.
///
/// ```
/// use haversack::{Agent, tool, tools};
/// use haversack_web::Chat;
///
/// /// Ask the browser in which town the user is.
/// #[tool]
/// fn locate() -> String;
///
/// let agent = Agent::<()>::new("guide").model("openai/gpt-6-luna").tools(tools![locate]);
/// let chat = Chat::new(agent)
///     .browser_tools(["locate"])
///     .on_error(|session, error| eprintln!("{session}: {error}"));
/// ```
#[must_use]
pub struct Chat<D: ?Sized = ()> {
    spawn: Arc<Spawner<D>>,
    settings: Arc<Settings>,
}

impl<D: ?Sized + Send + Sync + 'static> Chat<D> {
    /// Serves `agent`, and the agents that it hands to.
    pub fn new<F: Send + Sync + 'static>(agent: Agent<D, F>) -> Self {
        let spawn: Arc<Spawner<D>> = Arc::new(move |ctx, input, tools| {
            let agent = if tools.is_empty() { agent.clone() } else { agent.clone().tools(tools) };
            Box::pin(async move {
                let run = agent.run(&ctx, input).spawn().await?;
                Ok(run.into_future().map_ok(drop).boxed())
            })
        });
        Self { spawn, settings: Arc::default() }
    }

    /// Serves the turns that `start` has someone else take, such as the workers of haversack-temporal.
    /// The context then needs only the session, and as its deps whatever `start` passes on.
    ///
    /// ```
    /// use haversack::{Agent, Context};
    /// use haversack_web::Chat;
    ///
    /// let chat = Chat::started_by(async |tenant: Context<String>, input| {
    ///     let sessions = tenant.sessions().expect("a chat has a stored session");
    ///     let turn = Agent::<()>::new("guide").submit(sessions, tenant.session(), input, &tenant.deps).await;
    ///     // Tell your queue here.
    ///     turn
    /// });
    /// ```
    ///
    /// A request that defines any of the [`client_tools`](Self::client_tools) fails, since no worker
    /// would have them.
    pub fn started_by<F: 'static, C: 'static, Fut>(
        start: impl Fn(Context<D>, Input) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = haversack::Result<RunHandle<F, C>>> + Send + 'static,
    {
        let spawn: Arc<Spawner<D>> = Arc::new(move |ctx, input, tools| {
            if !tools.is_empty() {
                let message = "a chat that is `started_by` another cannot have `client_tools`";
                return Box::pin(std::future::ready(Err(Error::new(ErrorKind::Config, message))));
            }
            Box::pin(start(ctx, input).map_ok(|run| run.into_future().map_ok(drop).boxed()))
        });
        Self { spawn, settings: Arc::default() }
    }

    /// Answers a request of the AI SDK's `useChat`, version 7 or [6](Self::for_ai_sdk_6).
    ///
    /// `context` is given the chat's id, which is the client's own choice of up to 128 bytes. Return a
    /// context [with a session](Context::with_session) of the user who has signed in. Send it all
    /// that is under the transport's `api`:
    ///
    /// | request | does |
    /// |---|---|
    /// | `POST {api}` | `sendMessage`, also to edit, `regenerate`, approvals and tools' results |
    /// | `GET {api}/{id}/stream` | `resumeStream`: the last turn, from its start, and then live |
    /// | `GET {api}/{id}/messages` | the conversation, as an array of `UIMessage` |
    /// | `POST {api}/{id}/stop` | stops the turn. The hook's own `stop` only stops listening. |
    ///
    /// All that answers a user's message is one message, whose id is the user's with `-reply` added
    /// and whose metadata says [how it ended](crate#how-a-turn-ends).
    /// [`emit`](haversack::Run::emit) gives a part `data-{name}`, and a handoff `data-handoff`. A
    /// [`Citation`](haversack::Citation) is a `data-citation`, whose `span` slices its step's text. A
    /// tool's output is its text, parsed if that is a JSON object or array. A nested agent's calls
    /// have `toolMetadata.parentCallId`, and its text is left out.
    ///
    /// Editing and regenerating [rewind](haversack::Sessions::rewind) the session, which does not undo
    /// what tools have done. So `regenerate` keeps the turn's steps whose tools have run, and asks
    /// only for what came after. On a turn that is not over, it goes on with it instead.
    /// `sendMessage()` without arguments never undoes an answer, so it is the way to try again.
    pub async fn ai_sdk<B: Body<Error: Into<BoxError>>>(
        &self,
        request: Request<B>,
        context: impl FnOnce(&str) -> Context<D>,
    ) -> Response<ChatBody> {
        let respond = async move {
            let visit = |id: &str| self.visit(id, context, Vec::new());
            match request::route(request, self.settings.max_request_bytes).await? {
                Route::Run(body) => {
                    let posted = ai_sdk::Posted::read(&body)?;
                    ai_sdk::run(visit(&posted.id)?, posted).await
                }
                Route::Stream(id) => ai_sdk::resume(visit(&id)?).await,
                Route::Messages(id) => ai_sdk::messages(visit(&id)?).await,
                Route::Stop(id) => visit(&id)?.stop().await,
            }
        };
        respond.await.unwrap_or_else(Refusal::into_response)
    }

    /// Answers a request of an AG-UI client, such as `HttpAgent`. `context` is given the thread's id,
    /// as in [`ai_sdk`](Self::ai_sdk).
    ///
    /// | request | does |
    /// |---|---|
    /// | `POST {url}` | a run. With nothing new, it draws the thread and follows what goes on in it. |
    /// | `GET {url}/{id}/messages` | the thread, as an array of `Message` |
    /// | `POST {url}/{id}/stop` | stops the turn. `abortRun` only stops listening. |
    ///
    /// A run sends a snapshot of the stored messages, and another whenever text must be discarded.
    /// `RUN_FINISHED` has [how it ended](crate#how-a-turn-ends) as its `result`. A call that needs
    /// approval is an interrupt, to be resolved with `{"approved": true}`, or with `false` and
    /// perhaps a `reason`. Calls that wait for the browser are `pendingToolCallIds`, to be answered
    /// with `tool` messages. An agent that is a tool is a sub-agent, whose run has the call's id.
    /// [`emit`](haversack::Run::emit), a `handoff`, a `source` and a `citation` are `CUSTOM` events.
    ///
    /// With `forwardedProps: {rewind: true}`, the last message, a user's, takes the place of the
    /// stored one with its id, and is answered anew. If it is unchanged, the steps whose tools have
    /// run stay.
    pub async fn ag_ui<B: Body<Error: Into<BoxError>>>(
        &self,
        request: Request<B>,
        context: impl FnOnce(&str) -> Context<D>,
    ) -> Response<ChatBody> {
        let respond = async move {
            let visit = |id: &str, tools: Vec<ToolDefinition>| self.visit(id, context, tools);
            match request::route(request, self.settings.max_request_bytes).await? {
                Route::Run(body) => {
                    let posted = ag_ui::Posted::read(&body)?;
                    let tools = posted.tools(&self.settings.client_tools)?;
                    ag_ui::run(visit(&posted.thread_id, tools)?, posted).await
                }
                Route::Messages(id) => ag_ui::messages(visit(&id, Vec::new())?).await,
                Route::Stop(id) => visit(&id, Vec::new())?.stop().await,
                Route::Stream(_) => Err(Refusal::no_route()),
            }
        };
        respond.await.unwrap_or_else(Refusal::into_response)
    }

    /// The agent's tools that run in the browser: a `#[tool]` without a body, or one that returns
    /// [`Later`]. The browser can give the result of no other, such as one that waits for a webhook.
    /// Name here too the [`Question`](haversack::Question)s that the browser is to answer.
    pub fn browser_tools(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.edited(|settings| settings.browser_tools.extend(names.into_iter().map(Into::into)))
    }

    /// The tools that an AG-UI client may define, with its own description and schema, and then runs.
    /// They are offered to the first agent. Its user can thus put any words before the model.
    pub fn client_tools(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.edited(|settings| settings.client_tools.extend(names.into_iter().map(Into::into)))
    }

    /// The tools whose calls the chat's own user may approve or deny. The browser sees any other wait,
    /// until your application [finds](haversack::Sessions::waiting) it and decides.
    pub fn browser_approves(self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.edited(|settings| settings.browser_approves.extend(names.into_iter().map(Into::into)))
    }

    /// The keys of the session's [state](Context::state) that an AG-UI client is shown, as a snapshot
    /// and then as deltas.
    pub fn show_state(self, keys: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let keys = keys.into_iter().map(|key| key.as_ref().to_owned());
        self.edited(|settings| settings.shown_state.extend(keys))
    }

    /// The keys that an AG-UI client is shown and may also set, to any JSON, when it sends a message,
    /// a decision or a result.
    pub fn accept_state(self, keys: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let keys: Vec<_> = keys.into_iter().map(|key| key.as_ref().to_owned()).collect();
        self.show_state(&keys).edited(|settings| settings.accepted_state.extend(keys))
    }

    /// The largest request, with its files and the history that clients send along. Default: 8 MiB.
    pub fn max_request_bytes(self, bytes: usize) -> Self {
        self.edited(|settings| settings.max_request_bytes = bytes)
    }

    /// After how long a silence a stream is sent a comment, so that proxies keep it open. Default: 15
    /// seconds.
    pub fn keep_alive(self, silence: Duration) -> Self {
        self.edited(|settings| settings.keep_alive = silence.max(Duration::from_millis(1)))
    }

    /// For version 6 of the AI SDK, which has no way to take text back. Text that turns out to be
    /// void, as when an answer fails its check, is then marked for the page to hide, with
    /// `providerMetadata.haversack.discarded`.
    pub fn for_ai_sdk_6(self) -> Self {
        self.edited(|settings| settings.is_ai_sdk_6 = true)
    }

    /// Is given each error that is hidden from the browser: that of a run that a request started, or
    /// of the store. By default its kind alone is logged with `tracing`.
    pub fn on_error(self, report: impl Fn(&SessionId, &Error) + Send + Sync + 'static) -> Self {
        self.edited(|settings| settings.on_error = Arc::new(report))
    }

    fn edited(mut self, edit: impl FnOnce(&mut Settings)) -> Self {
        edit(Arc::make_mut(&mut self.settings));
        self
    }

    fn visit(
        &self,
        id: &str,
        context: impl FnOnce(&str) -> Context<D>,
        client_tools: Vec<ToolDefinition>,
    ) -> Result<Visit, Refusal> {
        let ctx = context(request::checked_id(id)?);
        let Some(sessions) = ctx.sessions().cloned() else {
            let message = "a chat needs a stored session; use `Context::with_session`";
            (self.settings.on_error)(ctx.session(), &Error::new(ErrorKind::Config, message));
            return Err(Refusal::internal());
        };
        let tools = client_tools.into_iter().map(left_to_browser::<D>);
        let tools = tools.fold(Toolkit::<D>::new(), |all, tool| all.with(tool));
        let spawn = self.spawn.clone();
        Ok(Visit {
            sessions,
            ctx: ctx.without_deps(),
            settings: self.settings.clone(),
            reach: Reach::Whole,
            spawn: Arc::new(move |input| spawn(ctx.clone(), input, tools.clone())),
        })
    }
}

fn left_to_browser<D: ?Sized + Send + Sync + 'static>(definition: ToolDefinition) -> FnTool<D> {
    let wait = |_: Context<D>, _: Value| std::future::ready(Later::<Value>::new().into_result());
    FnTool::from_definition(definition, wait)
}

impl<D: ?Sized> Clone for Chat<D> {
    fn clone(&self) -> Self {
        Self { spawn: self.spawn.clone(), settings: self.settings.clone() }
    }
}

impl<D: ?Sized> fmt::Debug for Chat<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chat").finish_non_exhaustive()
    }
}
