//! Deps whose model and tools must be looked up.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, Model, Request, Shared, ToolSpec, Toolkit, tool, tools};

pub(crate) struct Tenant {
    pub(crate) model: Option<Model>,
    pub(crate) steps: u32,
    /// Who has looked the model up.
    pub(crate) lookups: Shared<Vec<&'static str>>,
}

impl Tenant {
    pub(crate) async fn model_for(&self, who: &'static str) -> Result<Model, std::io::Error> {
        tokio::task::yield_now().await;
        self.lookups.update(|all| all.push(who));
        self.model.clone().ok_or_else(|| std::io::Error::other("no key on file"))
    }

    pub(crate) async fn listing(&self) -> haversack::Result<Toolkit<Self>> {
        tokio::task::yield_now().await;
        Ok(tools![remote])
    }
}

pub(crate) fn tenant(model: impl Into<Model>) -> Context<Tenant> {
    Context::new(Tenant { model: Some(model.into()), steps: 9, lookups: Shared::default() })
}

pub(crate) fn keyless() -> Context<Tenant> {
    Context::new(Tenant { model: None, steps: 9, lookups: Shared::default() })
}

#[tool]
fn remote(ctx: Context<Tenant>) -> u32 {
    ctx.deps.steps
}

#[tool]
pub(crate) fn ping() {}

/// Without the tool that the library adds.
pub(crate) fn offered(request: &Request) -> Vec<&str> {
    request.tools.iter().map(ToolSpec::name).filter(|name| *name != "read_stored_result").collect()
}

pub(crate) fn saying(text: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |_| ScriptedReply::new().text(text))
}
