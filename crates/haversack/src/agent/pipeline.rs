//! Context in, context out.

use std::fmt;
use std::sync::Arc;

use haversack_wire::{BoxFuture, Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Agent;
use crate::context::{Context, Provides};
use crate::digest;
use crate::input::Input;
use crate::session::State;

type Stages<In, Out> =
    dyn Fn(Context<In>) -> BoxFuture<'static, Result<Context<Out>>> + Send + Sync;

/// One or more stages that turn a `Context<In>` into a `Context<Out>`.
///
/// ```
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// use haversack::{Agent, Context, Text, testing::ScriptedModel};
///
/// struct Topic(String);
/// struct Plan(Vec<String>);
/// struct Report(String);
///
/// let plan = Agent::<Topic>::new("planner").model("openai/gpt-6-luna").format::<Vec<String>>()
///     .stage(|ctx| format!("List searches on {}", ctx.deps.0), |_, searches| Plan(searches));
/// let write = Agent::<Plan>::new("writer").model("openai/gpt-6-luna")
///     .stage(|ctx| ctx.deps.0.join("\n"), |_, Text(text)| Report(text));
///
/// let model = ScriptedModel::new().text(r#"["moon"]"#).text("The moon pulls the sea.");
/// let ctx = Context::new(Topic("tides".into())).with_model(model);
/// let done = plan.then(write).run(&ctx).await?;
/// assert_eq!(done.deps.0, "The moon pulls the sea.");
/// # Ok(()) }
/// ```
#[must_use]
pub struct Pipeline<In: ?Sized, Out> {
    stages: Arc<Stages<In, Out>>,
    /// The state keys of those that are saved.
    saved: Vec<String>,
}

/// What a saved stage gave, and for which deps.
#[derive(Serialize, Deserialize)]
struct Progress {
    version: u32,
    input: String,
    output: Value,
}

impl Progress {
    const VERSION: u32 = 1;

    async fn load(state: State<'_>, key: &str) -> Result<Option<Self>> {
        let Some(stored) = state.get::<Value>(key).await? else { return Ok(None) };
        let known = Self::deserialize(stored).ok().filter(|it| it.version == Self::VERSION);
        known.map(Some).ok_or_else(|| {
            let message = format!(
                "the state key `{key}` is no saved stage, or of a later version of haversack"
            );
            Error::new(ErrorKind::Store, message)
        })
    }
}

/// A stage that needs deps of this type can follow one that gives `Given`, which is this type or
/// provides it.
// Implemented on what is needed: the other way round, the compiler would infer that from `Given`,
// and report only mismatched types.
#[diagnostic::on_unimplemented(
    message = "this stage needs `Context<{Self}>`, but the stage before it gives `Context<{Given}>`",
    label = "needs `Context<{Self}>`"
)]
pub trait FedBy<Given> {
    #[doc(hidden)]
    fn feed(ctx: &Context<Given>, _: Seal) -> Context<Self>;
}

/// Public but unnameable, so that [`FedBy`] cannot be implemented.
#[allow(unreachable_pub, missing_debug_implementations)]
pub struct Seal;

#[diagnostic::do_not_recommend]
impl<Given: Provides<Need>, Need: ?Sized + Send + Sync + 'static> FedBy<Given> for Need {
    fn feed(ctx: &Context<Given>, _: Seal) -> Context<Need> {
        ctx.part()
    }
}

impl<In: ?Sized + Send + Sync + 'static, Out: Send + Sync + 'static> Pipeline<In, Out> {
    /// A stage of plain code, which gives the next deps. Model, providers and session carry over.
    /// The calls of a stage share the session's data, and neither read nor write its history.
    pub fn from_fn<Fut>(stage: impl Fn(Context<In>) -> Fut + Send + Sync + 'static) -> Self
    where
        Fut: Future<Output = Result<Out>> + Send + 'static,
    {
        let stages: Arc<Stages<In, Out>> = Arc::new(move |ctx| {
            let running = stage(ctx.with_env(|env| env.is_in_stage = true));
            Box::pin(async move { Ok(ctx.sharing_with(running.await?)) })
        });
        Self { stages, saved: Vec::new() }
    }

    /// These stages, then those of `next`. It compiles only if they give what `next` needs.
    pub fn then<Need: ?Sized + FedBy<Out> + Send + Sync + 'static, Next: 'static>(
        self,
        next: Pipeline<Need, Next>,
    ) -> Pipeline<In, Next> {
        let first = self.stages;
        let second = next.stages;
        let stages: Arc<Stages<In, Next>> = Arc::new(move |ctx| {
            let running = first(ctx);
            let second = second.clone();
            Box::pin(async move {
                let fed = Need::feed(&running.await?, Seal);
                second(fed).await
            })
        });
        Pipeline { stages, saved: [self.saved, next.saved].concat() }
    }

    /// Keeps what these stages give until the whole pipeline has run to its end. If a later stage
    /// fails or the process dies, a run on the same session with the same deps goes on from here.
    ///
    /// It is kept in the session's state, under `pipeline:` and `name`.
    pub fn saved(mut self, name: &str) -> Self
    where
        In: Serialize,
        Out: Serialize + DeserializeOwned,
    {
        let key = format!("pipeline:{name}");
        self.saved.push(key.clone());
        let unsaved = self.stages;
        self.stages = Arc::new(move |ctx| {
            let unsaved = unsaved.clone();
            let key = key.clone();
            Box::pin(async move {
                let mut input = to_json(&*ctx.deps)?;
                input.sort_all_objects();
                let input = format!("{:x}", digest::stable(input.to_string().as_bytes()));
                let earlier =
                    Progress::load(ctx.state(), &key).await?.filter(|it| it.input == input);
                // An output that no longer fits its type is made anew.
                if let Some(output) = earlier.and_then(|it| Out::deserialize(it.output).ok()) {
                    return Ok(ctx.sharing_with(output));
                }
                let done = unsaved(ctx).await?;
                let output = to_json(&*done.deps)?;
                let progress = Progress { version: Progress::VERSION, input, output };
                done.state().set(&key, progress).await?;
                Ok(done)
            })
        });
        self
    }

    /// Runs the stages in order.
    ///
    /// # Errors
    /// The error of the first stage that fails, or whose agent ends without an answer.
    pub async fn run(&self, ctx: &Context<In>) -> Result<Context<Out>> {
        let outer = ctx.env.fence.clone();
        let fence = match ctx.env.stored_session() {
            Some((sessions, id)) if outer.is_none() => sessions.store().fence(id).await?,
            _ => outer.clone(),
        };
        let done = (self.stages)(ctx.with_env(|env| env.fence = fence)).await?;
        for key in &self.saved {
            done.state().remove(key).await?;
        }
        Ok(done.with_env(|env| env.fence = outer))
    }
}

fn to_json(deps: &(impl Serialize + ?Sized)) -> Result<Value> {
    serde_json::to_value(deps).map_err(|error| {
        Error::new(ErrorKind::InvalidInput, format!("a saved stage's deps cannot be JSON: {error}"))
    })
}

impl<D: ?Sized + Send + Sync + 'static, F: 'static> Agent<D, F> {
    /// This agent as a stage: it is run on what `input` makes of the context, and `output` makes the
    /// next deps from its answer.
    pub fn stage<I: Into<Input>, Out: Send + Sync + 'static>(
        self,
        input: impl Fn(&Context<D>) -> I + Send + Sync + 'static,
        output: impl Fn(&Context<D>, F) -> Out + Send + Sync + 'static,
    ) -> Pipeline<D, Out> {
        let output = Arc::new(output);
        Pipeline::from_fn(move |ctx| {
            let run = self.run(&ctx, input(&ctx));
            let output = output.clone();
            async move {
                let run = run.await?;
                Ok(output(&ctx, run.parse()?))
            }
        })
    }
}

impl<In: ?Sized, Out> Clone for Pipeline<In, Out> {
    fn clone(&self) -> Self {
        Self { stages: self.stages.clone(), saved: self.saved.clone() }
    }
}

impl<In: ?Sized, Out> fmt::Debug for Pipeline<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").finish_non_exhaustive()
    }
}
