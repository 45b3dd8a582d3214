//! What can be set on a [`Call`]. A setting lasts through `resume`.

use std::marker::PhantomData;
use std::sync::Arc;

use haversack_wire::{Params, Usd};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{Call, Plan};
use crate::compaction::Compaction;
use crate::context::{Context, ToolError, Toolkit};
use crate::driver::AnswerCheck;
use crate::format::Format;
use crate::hook::{AnyHook, Hook};
use crate::input::Input;
use crate::model::Model;
use crate::response::Carrier;
use crate::sync::CancelToken;

impl<'a, F, C> Call<'a, F, C> {
    /// Uses `model`, whatever the context or the attribute says. An agent that is handed to keeps a
    /// model of its own; [`Context::with_model`](crate::Context::with_model) reaches those too.
    /// On a `resume` it is the model of the agent that is active.
    /// On a run it is the first agent's, also when a stored session goes on with another.
    pub fn model(self, model: impl Into<Model>) -> Self {
        self.planned(|plan| plan.model = Some(model.into()))
    }

    /// Sets each parameter that `params` sets, whatever the model or the attribute says.
    /// They are for the same agent as [`model`](Self::model) is.
    pub fn params(self, params: Params) -> Self {
        self.planned(|plan| {
            plan.params = Some(Box::new(plan.params.take().unwrap_or_default().merged(&params)))
        })
    }

    /// The model to use if neither the call nor the context names one, as the attribute gives it.
    pub fn default_model(self, model: impl Into<Model>) -> Self {
        self.planned(|plan| plan.profile_mut().model = Some(model.into()))
    }

    /// Parameters as the attribute gives them. Those of a model that the call or the context names
    /// come before them.
    pub fn default_params(self, params: Params) -> Self {
        self.planned(|plan| plan.profile_mut().params.merge(&params))
    }

    /// Names the prompt and its version in spans.
    pub fn named(self, name: &'static str, version: &'static str) -> Self {
        self.planned(|plan| {
            let profile = plan.profile_mut();
            profile.prompt_name = Some(name);
            profile.prompt_version = Some(version);
        })
    }

    /// Asks for the answer as a `T`, which [`Response::parse`](crate::Response::parse) then gives.
    pub fn format<T: DeserializeOwned + JsonSchema + 'static>(self) -> Call<'a, T, C> {
        self.format_with(Format::new())
    }

    /// Asks for the answer in `format`.
    pub fn format_with<T: 'static>(mut self, format: Format<T>) -> Call<'a, T, C> {
        self.plan.format = Some(format.erased());
        Call { plan: self.plan, format, carrier: PhantomData }
    }

    /// Sends `input` in place of the prompt's messages, and keeps its system messages. This is how a
    /// `#[call]` function takes [`Decision`](crate::Decision)s or [`Input::none`] to a stored session.
    /// A history that opens with the same system messages does not send them twice.
    /// Otherwise the prompt's are sent after any that open the history, and stay out of it.
    pub fn input(self, input: impl Into<Input>) -> Self {
        self.planned(|plan| plan.input = Some(input.into()))
    }

    /// Runs the tools too, until the model answers or another outcome ends the run.
    ///
    /// ```
    /// use haversack::{serde_json::json, testing::ScriptedModel, tool, tools};
    ///
    /// /// Give today's date.
    /// #[tool]
    /// fn today() -> &'static str { "2026-01-31" }
    ///
    /// let model = ScriptedModel::new().call("today", json!({})).text("January.").model();
    /// let call = model.call("What month is it?").tools(tools![today]).run_tools();
    /// assert_eq!(call.blocking().call()?.text(), "January.");
    /// # Ok::<(), haversack::Error>(())
    /// ```
    pub fn run_tools(self) -> Self {
        self.planned(|plan| plan.runs_tools = true)
    }

    /// The most requests in one run, handoffs and nested calls included. Reaching it is
    /// [`Outcome::StepLimit`](crate::Outcome::StepLimit), and in a nested call an error.
    ///
    /// Without it, a run whose tools the library runs makes at most 25 requests of its own, handoffs
    /// included, and each run that is nested in it has as many.
    /// A loop of your own has that limit only if the call has handoffs.
    ///
    /// The count of this and the other limits goes on through approvals and crashes, and is shared by
    /// nested runs that work side by side. It starts anew with each user message, and when you go on
    /// after a limit with `run_tools` or [`Input::none`]. Each branch of a response has what was left
    /// when it branched. While calls are open, a `resume` that sets a limit replaces it and keeps the
    /// count.
    pub fn max_steps(self, steps: u32) -> Self {
        self.planned(|plan| plan.max_steps = Some(steps))
    }

    /// Makes no further request once the run, with its handoffs and nested calls, has spent this many
    /// tokens. Reaching it is [`Outcome::TokenLimit`](crate::Outcome::TokenLimit).
    /// It is checked before each request, so a run can exceed it by one reply.
    pub fn max_total_tokens(self, tokens: u64) -> Self {
        self.planned(|plan| plan.max_tokens = Some(tokens))
    }

    /// How the conversation is kept within the model's window. Without it, that is done for agents,
    /// for [`run_tools`](Self::run_tools) and in a stored session.
    pub fn compaction(self, compaction: Compaction) -> Self {
        self.planned(|plan| plan.compaction = Some(Arc::new(compaction)))
    }

    /// The most that the run may cost, with its handoffs, nested calls, summaries and embeddings.
    /// It is held as a [`Budget`](crate::Budget) is, and running out is
    /// [`Outcome::CostLimit`](crate::Outcome::CostLimit), or in a nested call an error.
    ///
    /// ```
    /// use haversack::{Outcome, Price, Usd, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let price = Price::per_million(Usd::dollars(15), Usd::dollars(75));
    /// let model = ScriptedModel::new().text("An essay.").model().price(price);
    /// let response = model.call("Write an essay.").max_cost(Usd::cents(1)).await?;
    /// assert!(matches!(response.outcome(), Some(Outcome::CostLimit { .. })));
    /// # Ok(()) }
    /// ```
    pub fn max_cost(self, cost: Usd) -> Self {
        self.planned(|plan| plan.max_cost = Some(cost))
    }

    /// The most tools that run at once. Default: 16.
    pub fn max_concurrent_tools(self, tools: usize) -> Self {
        self.planned(|plan| plan.profile_mut().max_concurrent_tools = Some(tools))
    }

    /// Ends the run when `token` is cancelled. The history is kept, with as much of a streamed reply's
    /// text as had been shown.
    pub fn cancel_on(self, token: &CancelToken) -> Self {
        self.planned(|plan| plan.cancel = Some(token.clone()))
    }

    /// A model with settings of its own that `set_model` may choose, so that a stored session can
    /// find it again by its id. Of the spare models of a run, those that share an id must be alike
    /// but for their parameters.
    pub fn spare_model(self, model: impl Into<Model>) -> Self {
        self.planned(|plan| plan.profile_mut().spare_models.push(model.into()))
    }

    pub(crate) fn planned(mut self, edit: impl FnOnce(&mut Plan<'a>)) -> Self {
        edit(&mut self.plan);
        self
    }
}

impl<F, C: Carrier> Call<'_, F, C> {
    /// Offers these tools, beside any that the call has already.
    pub fn tools(self, tools: Toolkit<C::Deps>) -> Self {
        self.planned(|plan| plan.profile_mut().tools.append(&tools.tools))
    }

    /// Tools that are not offered until `add_tool` adds them. A stored session needs the list to find
    /// them again by name.
    pub fn spare_tools(self, tools: Toolkit<C::Deps>) -> Self {
        self.planned(|plan| plan.profile_mut().spare_tools.append(&tools.tools))
    }

    /// Adds a hook, to run after those that were added before. It holds through handoffs, and runs
    /// before the hooks of their targets.
    pub fn hook(self, hook: impl Hook<C::Deps>) -> Self {
        self.planned(|plan| plan.profile_mut().hooks.push(AnyHook::new(hook)))
    }

    /// Adds each of these hooks. [`hook::boxed`](crate::hook::boxed()) gives any hook the same type.
    pub fn hooks(self, hooks: impl IntoIterator<Item: Hook<C::Deps>>) -> Self {
        hooks.into_iter().fold(self, Self::hook)
    }
}

impl<F: 'static, C: Carrier> Call<'_, F, C> {
    /// Adds a check of the answer that is async and gets the context. Set the format first.
    ///
    /// An error that is written for the model rejects the answer: the model is told it and asked
    /// again, within the format's [`retries`](Format::retries), and after those
    /// [`parse`](crate::Response::parse) fails. Any other error fails the run.
    ///
    /// ```
    /// use haversack::{Call, Context, ToolError, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let model = ScriptedModel::new().text(r#"{"value": 9}"#).text(r#"{"value": 7}"#);
    /// let orders = Context::new(vec![7_u32, 8]).with_model(model);
    /// let call = Call::with_context(&orders, "Which order is late?").format::<u32>().run_tools();
    /// let response = call.check_answer(async |ctx: Context<Vec<u32>>, order| {
    ///     if ctx.deps.contains(&order) { Ok(()) } else { Err(ToolError::new("No such order.")) }
    /// });
    /// assert_eq!(response.await?.parse()?, 7);
    /// # Ok(()) }
    /// ```
    pub fn check_answer<Fut>(
        self,
        check: impl Fn(Context<C::Deps>, F) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<(), ToolError>> + Send + 'static,
    {
        let check = AnswerCheck::new(self.format.clone(), check);
        self.planned(|plan| plan.checks.push(check))
    }
}
