//! What a call or an agent is made of, with its deps' type erased.

use std::sync::{Arc, OnceLock};

use haversack_wire::{BoxFuture, Content, History, Limits, Result, Schema, Str};

use crate::context::{
    AnyContext, AnyTool, Arguments, Context, Scope, Tool, ToolDefinition, ToolError, Tools,
};
use crate::hook::AnyHook;
use crate::model::{Model, SharedParams};

pub(crate) type InstructionsFn =
    dyn Fn(&AnyContext, &Arc<Scope>) -> BoxFuture<'static, Result<Str>> + Send + Sync;

type CompleteFn = dyn Fn(&AnyContext) -> BoxFuture<'static, Result<Arc<Profile>>> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) enum Instructions {
    #[default]
    None,
    Fixed(Str),
    Computed(Arc<InstructionsFn>),
}

#[derive(Clone, Default)]
pub(crate) struct Profile {
    /// The agent's name; `None` for a plain call.
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) description: Arc<str>,
    /// The name and version of the prompt, for spans.
    pub(crate) prompt_name: Option<&'static str>,
    pub(crate) prompt_version: Option<&'static str>,
    pub(crate) instructions: Instructions,
    pub(crate) model: Option<Model>,
    pub(crate) params: SharedParams,
    pub(crate) tools: Tools,
    pub(crate) spare_tools: Tools,
    pub(crate) spare_models: Vec<Model>,
    pub(crate) handoffs: Vec<Arc<Target>>,
    pub(crate) hooks: Vec<AnyHook>,
    pub(crate) max_concurrent_tools: Option<usize>,
    /// In place of the model's, for a call that no model made.
    pub(crate) limits: Option<Limits>,
    /// Gives a handoff's target with the options that it computes from the context.
    pub(crate) complete: Option<Arc<CompleteFn>>,
}

impl Profile {
    /// The tools, then one for each handoff.
    pub(crate) fn offered_tools(&self) -> Tools {
        let mut tools = self.tools.clone();
        if !self.handoffs.is_empty() {
            tools.edit().extend(self.handoffs.iter().map(|target| target.described().1.clone()));
        }
        tools
    }

    /// Takes from `under` what is not set here, and puts its lists first.
    pub(crate) fn lay_over(&mut self, under: Self) {
        // Without `..`, so that a new option cannot be forgotten here.
        let Self {
            prompt_name,
            prompt_version,
            instructions,
            model,
            params,
            mut tools,
            mut spare_tools,
            spare_models,
            handoffs,
            hooks,
            max_concurrent_tools,
            // Other agents know these before there is a context.
            agent: _,
            description: _,
            // No builder sets these.
            limits: _,
            complete: _,
        } = under;
        self.prompt_name = self.prompt_name.or(prompt_name);
        self.prompt_version = self.prompt_version.or(prompt_version);
        if matches!(self.instructions, Instructions::None) {
            self.instructions = instructions;
        }
        self.model = self.model.take().or(model);
        self.params = params.merged(&self.params);
        tools.append(&self.tools);
        self.tools = tools;
        spare_tools.append(&self.spare_tools);
        self.spare_tools = spare_tools;
        self.spare_models.splice(..0, spare_models);
        self.handoffs.splice(..0, handoffs);
        self.hooks.splice(..0, hooks);
        self.max_concurrent_tools = self.max_concurrent_tools.or(max_concurrent_tools);
    }
}

/// An agent that can be handed to. It is made only when needed, so agents may form cycles.
pub(crate) struct Target {
    make: Box<dyn Fn() -> Arc<Profile> + Send + Sync>,
    pub(crate) filter: Option<Box<dyn Fn(History) -> History + Send + Sync>>,
    described: OnceLock<(Arc<str>, AnyTool)>,
}

impl Target {
    pub(crate) fn new(make: impl Fn() -> Arc<Profile> + Send + Sync + 'static) -> Self {
        Self { make: Box::new(make), filter: None, described: OnceLock::new() }
    }

    pub(crate) fn agent(&self) -> &str {
        &self.described().0
    }

    pub(crate) fn profile(&self) -> Arc<Profile> {
        (self.make)()
    }

    fn described(&self) -> &(Arc<str>, AnyTool) {
        self.described.get_or_init(|| {
            let profile = self.profile();
            let agent = profile.agent.clone().unwrap_or_default();
            let tool = Transfer { agent: agent.clone(), description: profile.description.clone() };
            (agent, AnyTool::handoff(tool))
        })
    }
}

/// `prefix` and an agent's name, as a tool's name. One that loses letters on the way ends in a
/// checksum, which keeps it apart from others.
pub(crate) fn tool_name_of(prefix: &str, agent: &str) -> String {
    const LONGEST: usize = 64;
    let plain = |c: char| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' };
    let mut name: String = prefix.chars().chain(agent.chars().map(plain)).collect();
    if !name.starts_with(|c: char| !c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if name.len() > LONGEST || !agent.is_ascii() {
        // Stored histories hold the name, so this cannot be a hash that changes between releases.
        let sum =
            agent.bytes().fold(0_u32, |sum, byte| sum.wrapping_mul(257).wrapping_add(byte.into()));
        let suffix = format!("_{sum:08x}");
        name.truncate(LONGEST - suffix.len());
        name.push_str(&suffix);
    }
    name
}

/// The tool `transfer_to_<name>`.
struct Transfer {
    agent: Arc<str>,
    description: Arc<str>,
}

impl Tool for Transfer {
    fn definition(&self) -> ToolDefinition {
        let description = format!(
            "Hand the conversation over to the agent `{}`. {}",
            self.agent, self.description
        );
        ToolDefinition::new(
            tool_name_of("transfer_to_", &self.agent),
            description.trim_end(),
            Schema::empty(),
        )
    }

    async fn call(&self, ctx: Context, _: Arguments) -> Result<Content, ToolError> {
        ctx.run().transfer_to(&*self.agent);
        Ok(format!("Transferred to `{}`.", self.agent).into())
    }
}
