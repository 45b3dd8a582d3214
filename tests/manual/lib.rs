//! The manual's code blocks, as doctests.

#![cfg(doctest)]

macro_rules! pages {
    ($($(#[$condition:meta])* $name:ident = $file:literal;)*) => {$(
        $(#[$condition])*
        #[doc = include_str!(concat!("../../", $file))]
        mod $name {}
    )*};
}

pages! {
    readme = "README.md";
    models = "docs/models.md";
    local_model = "docs/local-model.md";
    streaming = "docs/streaming.md";
    agents = "docs/agents.md";
    cost = "docs/cost.md";
    errors = "docs/errors.md";
    providers = "docs/providers.md";
    clouds = "docs/clouds.md";
    testing = "docs/testing.md";
    context = "docs/context.md";
    hooks = "docs/hooks.md";
    prompts = "docs/prompts.md";
    approval = "docs/approval.md";
    #[cfg(feature = "object-store")]
    memory_and_artifacts = "docs/memory-and-artifacts.md";
    #[cfg(feature = "sql")]
    sessions = "docs/sessions.md";
    runs = "docs/runs.md";
    long_runs = "docs/long-runs.md";
    #[cfg(feature = "web")]
    front_ends = "docs/front-ends.md";
    steering = "docs/steering.md";
    tool_loop = "docs/tool-loop.md";
    tools = "docs/tools.md";
    many_tools = "docs/many-tools.md";
    typed_output = "docs/typed-output.md";
    tracing = "docs/tracing.md";
    #[cfg(feature = "sql")]
    agent_contexts = "docs/agent-contexts.md";
    #[cfg(feature = "mcp")]
    mcp = "docs/mcp.md";
}
