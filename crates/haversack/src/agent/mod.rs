//! Agents: the tool loop, with instructions, hooks, handoffs and limits.

mod as_tool;
mod handoff;
mod options;
mod pipeline;
mod scheduled;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use as_tool::AgentTool;
use futures_util::TryFutureExt as _;
pub use handoff::{Handoff, IntoHandoff};
use haversack_wire::{Params, Result, Str, Usd};
pub use pipeline::{FedBy, Pipeline};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::call::{Call, Computed, OptionsFn, Plan, Source};
use crate::compaction::Compaction;
use crate::context::{Context, ToolError, Toolkit};
use crate::driver::AnswerCheck;
use crate::format::{Format, Text};
use crate::hook::{AnyHook, Hook};
use crate::input::Input;
use crate::model::Model;
use crate::registry::{Instructions, Profile};

/// A model with instructions and tools that works until it has an answer. Cheap to clone, and any
/// number of runs can share one. `#[agent]` expands to this builder.
///
/// ```
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// use haversack::{Agent, Context, testing::ScriptedModel};
///
/// struct User { name: String }
///
/// let agent = Agent::<User>::new("greeter")
///     .model(ScriptedModel::new().text("Hello, u1!"))
///     .instructions_fn(|ctx| async move { Ok(format!("Greet {} by name.", ctx.deps.name)) });
/// let run = agent.run(&Context::new(User { name: "u1".into() }), "Hello").await?;
/// assert_eq!(run.text(), "Hello, u1!");
/// # Ok(()) }
/// ```
#[must_use]
pub struct Agent<D: ?Sized = (), F = Text> {
    profile: Arc<Profile>,
    format: Format<F>,
    max_steps: Option<u32>,
    max_tokens: Option<u64>,
    max_cost: Option<Usd>,
    checks: Vec<AnswerCheck>,
    compaction: Option<Arc<Compaction>>,
    options: Option<OptionsFn>,
    deps: PhantomData<fn(&D)>,
}

impl<D: ?Sized + Send + Sync + 'static> Agent<D> {
    /// An agent with nothing but a name. Handoffs and stored sessions know it by that name.
    pub fn new(name: impl AsRef<str>) -> Self {
        let profile = Arc::new(Profile { agent: Some(name.as_ref().into()), ..Profile::default() });
        Self {
            profile,
            format: Format::text(),
            max_steps: None,
            max_tokens: None,
            max_cost: None,
            checks: Vec::new(),
            compaction: None,
            options: None,
            deps: PhantomData,
        }
    }
}

impl<D: ?Sized + Send + Sync + 'static, F: 'static> Agent<D, F> {
    /// Runs the agent on a message, a history or, with a stored session,
    /// [`Decision`](crate::Decision)s or [`Input::none`]. Await the result, stream it, or make it
    /// blocking.
    ///
    /// The format and the limits of this agent hold for the whole run, through handoffs too.
    pub fn run<'a>(&self, ctx: &Context<D>, input: impl Into<Input>) -> Call<'a, F, Context<D>> {
        let mut plan =
            Plan::new(ctx.erased(), Source::Given(input.into()), Some(self.profile.clone()));
        plan.runs_tools = true;
        plan.max_steps = self.max_steps;
        plan.max_tokens = self.max_tokens;
        plan.max_cost = self.max_cost;
        plan.checks.clone_from(&self.checks);
        plan.compaction.clone_from(&self.compaction);
        plan.computed = self.options.clone().map(Computed::Agent);
        plan.format = Some(self.format.erased());
        Call::from_plan(plan, self.format.clone())
    }

    /// The agent's name.
    pub fn name(&self) -> &str {
        self.profile.agent.as_deref().unwrap_or_default()
    }

    /// What the agent is for, as other agents are told it.
    pub fn description(self, description: impl AsRef<str>) -> Self {
        self.edited(|profile| profile.description = description.as_ref().into())
    }

    /// The version of its prompt, for spans.
    pub fn version(self, version: &'static str) -> Self {
        self.edited(|profile| profile.prompt_version = Some(version))
    }

    /// Its model, unless the run or the context names another. Without one, an agent that is handed
    /// to goes on with the model in use, on later turns too.
    pub fn model(self, model: impl Into<Model>) -> Self {
        self.edited(|profile| profile.model = Some(model.into()))
    }

    /// Sets each parameter that `params` sets.
    pub fn params(self, params: Params) -> Self {
        self.edited(|profile| profile.params.merge(&params))
    }

    /// Instructions that never change.
    pub fn instructions(self, text: impl Into<Str>) -> Self {
        self.edited(|profile| profile.instructions = Instructions::Fixed(text.into()))
    }

    /// Instructions that are computed from the context before every step.
    pub fn instructions_fn<S: Into<Str> + 'static, Fut>(
        self,
        compute: impl Fn(Context<D>) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<S>> + Send + 'static,
    {
        let instructions = Instructions::Computed(Arc::new(move |ctx, scope| {
            Box::pin(compute(ctx.enter(scope)).map_ok(Into::into))
        }));
        self.edited(|profile| profile.instructions = instructions)
    }

    /// Offers these tools, beside any that the agent has already.
    pub fn tools(self, tools: Toolkit<D>) -> Self {
        self.edited(|profile| profile.tools.append(&tools.tools))
    }

    /// See [`Call::spare_tools`].
    pub fn spare_tools(self, tools: Toolkit<D>) -> Self {
        self.edited(|profile| profile.spare_tools.append(&tools.tools))
    }

    /// See [`Call::spare_model`].
    pub fn spare_model(self, model: impl Into<Model>) -> Self {
        self.edited(|profile| profile.spare_models.push(model.into()))
    }

    /// Offers the tool `transfer_to_<name>`. The target keeps the history, the context and the scoped
    /// instructions, and brings its own instructions, model and tools. It must have this agent's
    /// format, so set that first.
    ///
    /// In the tool, the name is in lower case, with `_` for all but letters and digits. One that has more than
    /// 52 characters, or is not ASCII, is shortened and ends in a checksum.
    ///
    /// Of two transfers in one reply the first in call order wins, and a handoff tool that loses says so in
    /// its result. The other calls of that reply run as usual.
    pub fn handoff<Kind>(self, target: impl IntoHandoff<D, F, Kind>) -> Self {
        self.edited(|profile| profile.handoffs.push(target.into_handoff().into_target()))
    }

    /// Adds a hook, to run after those that were added before.
    pub fn hook(self, hook: impl Hook<D>) -> Self {
        self.edited(|profile| profile.hooks.push(AnyHook::new(hook)))
    }

    /// See [`Call::hooks`].
    pub fn hooks(self, hooks: impl IntoIterator<Item: Hook<D>>) -> Self {
        hooks.into_iter().fold(self, Self::hook)
    }

    /// Answers with a `T`, which [`Response::parse`](crate::Response::parse) then gives.
    pub fn format<T: DeserializeOwned + JsonSchema + 'static>(self) -> Agent<D, T> {
        self.format_with(Format::new())
    }

    /// Answers in `format`.
    pub fn format_with<T>(self, format: Format<T>) -> Agent<D, T> {
        self.retyped(format)
    }

    /// See [`Call::check_answer`]. Set the format first.
    pub fn check_answer<Fut>(
        mut self,
        check: impl Fn(Context<D>, F) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        self.checks.push(AnswerCheck::new(self.format.clone(), check));
        self
    }

    /// See [`Call::max_steps`].
    pub fn max_steps(self, steps: u32) -> Self {
        Self { max_steps: Some(steps), ..self }
    }

    /// See [`Call::max_total_tokens`].
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        Self { max_tokens: Some(tokens), ..self }
    }

    /// How its runs are kept within the model's window, through handoffs too.
    pub fn compaction(self, compaction: Compaction) -> Self {
        Self { compaction: Some(Arc::new(compaction)), ..self }
    }

    /// See [`Call::max_cost`].
    pub fn max_cost(self, cost: Usd) -> Self {
        Self { max_cost: Some(cost), ..self }
    }

    /// The most tools that run at once. Default: 16.
    pub fn max_concurrent_tools(self, tools: usize) -> Self {
        self.edited(|profile| profile.max_concurrent_tools = Some(tools))
    }

    fn edited(mut self, edit: impl FnOnce(&mut Profile)) -> Self {
        edit(Arc::make_mut(&mut self.profile));
        self
    }
}

impl<F> Agent<(), F> {
    /// This agent, which needs no deps, as one that can be run with, handed to by or be a tool of
    /// what has some.
    pub fn for_any_deps<D: ?Sized>(self) -> Agent<D, F> {
        let format = self.format.clone();
        self.retyped(format)
    }
}

impl<D: ?Sized, F> Agent<D, F> {
    fn retyped<E: ?Sized, T>(self, format: Format<T>) -> Agent<E, T> {
        Agent {
            profile: self.profile,
            format,
            max_steps: self.max_steps,
            max_tokens: self.max_tokens,
            max_cost: self.max_cost,
            checks: self.checks,
            compaction: self.compaction,
            options: self.options,
            deps: PhantomData,
        }
    }
}

impl<D: ?Sized, F> Clone for Agent<D, F> {
    fn clone(&self) -> Self {
        Self {
            profile: self.profile.clone(),
            format: self.format.clone(),
            checks: self.checks.clone(),
            compaction: self.compaction.clone(),
            options: self.options.clone(),
            ..*self
        }
    }
}

impl<D: ?Sized, F> fmt::Debug for Agent<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Agent").field(&self.profile.agent.as_deref().unwrap_or_default()).finish()
    }
}
