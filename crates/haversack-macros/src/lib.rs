//! The procedural macros of [haversack](https://docs.rs/haversack), which re-exports them.
//!
//! Each one parses, validates and expands to calls of haversack's builders. After an error it still
//! emits a usable item, so that one mistake gives one message.

#[cfg(feature = "agent-context")]
mod agent_context;
mod crate_path;
mod deps;
mod errors;
mod parameters;
mod prompt;
mod syntax;
mod tool;

use proc_macro::TokenStream;

use prompt::call::Kind;

/// Lets a model call this function.
///
/// The doc comment is the tool's description, and the parameters are its schema. A leading
/// `Context<Deps>` or `&Context<Deps>` is filled in by haversack, and the model never sees it. The
/// function may be sync or async, and stays callable. It returns `()`, any `Serialize` value,
/// `Content` or `Media`, or a `Result` of one of those.
///
/// | option | meaning |
/// |---|---|
/// | `name = "…"`, `description = "…"` | in place of the function's name and doc comment |
/// | `timeout = "30s"` | fail the call after this long; also takes a `Duration` |
/// | `strict`, `strict = false` | demand or forbid the provider's strict mode |
/// | `sequential` | never run beside another call of the same reply |
/// | `idempotent` | a call that was interrupted may be run again |
/// | `approval` | every call waits for the application's decision |
/// | `approval = predicate` | only some do; a function or closure with the tool's own parameters |
/// | `crate = path` | where haversack is, if it is not a direct dependency |
///
/// A parameter takes a doc comment, `#[default(value)]`, and the field attributes of serde and
/// schemars.
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::attribute(options.into(), item.into()).into()
}

/// Makes tools of the methods of an `impl` block that are marked `#[tool]`.
///
/// The methods take `&self`, then what any tool takes. `tools![..value]` adds them all, given the
/// value or an `Arc` of it.
#[proc_macro_attribute]
pub fn toolbox(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::toolbox::attribute(options.into(), item.into()).into()
}

/// Builds a `Toolkit`, and checks that its tools agree on their deps and differ in name.
///
/// A bare path names a `#[tool]` function. `..expr` splices in a value: a toolkit, a tool, a
/// toolbox, or a collection of those. Any other expression is one tool. So a variable is
/// written `..variable`; without the dots the compiler reports that it cannot be captured (E0434).
#[proc_macro]
pub fn tools(input: TokenStream) -> TokenStream {
    tool::list::function_like(input.into()).into()
}

/// Turns a function that writes a prompt into one that returns a `Call` to a model.
///
/// The function may start with a `Context<Deps>` parameter, for which callers pass a reference. Its
/// body may be async, runs when the call is awaited, and returns text, content or messages, or a
/// `Result` of those.
///
/// | option | meaning |
/// |---|---|
/// | `"provider/name"` first, or `model = …` | the model, unless the call or the context names another |
/// | `tools = […]` | as in `tools![…]` |
/// | `spare_tools = […]` | tools that are not offered until the run adds them |
/// | `spare_models = […]` | models that the run may switch to, and a stored session finds again |
/// | `max_steps`, `max_total_tokens`, `max_concurrent_tools` | as the builder's methods |
/// | `hooks = […]`, `handoffs = […]` | hooks, and agents that the model may hand over to |
/// | `format = Type` | the type of the answer |
/// | `format_with = …` | with `format`: a `Format<Type>` of your own |
/// | `temperature = 0.2` and so on | any field of `Params`; `params = …` gives them all |
/// | `name = "…"` | the prompt's name in traces |
/// | `schema` | adds `function::schema()`, the JSON schema of the arguments |
/// | `crate = path` | where haversack is, if it is not a direct dependency |
///
/// The options may use the function's parameters.
#[proc_macro_attribute]
pub fn call(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::call::attribute(Kind::Call, options.into(), item.into()).into()
}

/// Like [`macro@call`], but without a model: the function returns a `Prompt`.
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::call::attribute(Kind::Prompt, options.into(), item.into()).into()
}

/// Turns a function that writes instructions into `fn name() -> Agent<Deps>`.
///
/// The body runs again before every step. It takes a `Context<Deps>` or nothing, in which case the
/// agent fits any deps. The doc comment is the description that other agents see.
///
/// It has the options of [`macro@call`] except `schema`, and also `description`.
#[proc_macro_attribute]
pub fn agent(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::agent::attribute(options.into(), item.into()).into()
}

/// Lets one struct be the deps of tools that each ask for a part of it.
///
/// A field marked `#[provide]` serves a `Context` of the field's type. `#[provide(dyn Mailer)]` or
/// `#[provide(Db)]` serves a trait that the field implements, or a type that it derefs to.
/// `#[deps(crate = path)]` says where haversack is, if it is not a direct dependency.
#[proc_macro_derive(Deps, attributes(provide, deps))]
pub fn derive_deps(input: TokenStream) -> TokenStream {
    deps::derive(&syn::parse_macro_input!(input)).into()
}

/// Declares what a model may read, on the struct that receives it.
///
/// The struct has a field for each slot of the `ROOT` row, and a `Vec<Hit>` for each `SEARCH` step.
/// The statement, the fields, and a field in the deps for each `SESSION` key are checked at compile
/// time. The doc comment is the tool's description.
///
/// It adds `Struct::prepare(database)`, which gives an `AgentContext<Struct>` whose `tool()` is the
/// tool, and `Struct::load(&context, &ctx, …)`, which takes a `&str` for each `ARG`.
///
/// | option | meaning |
/// |---|---|
/// | `deps = Type` | the struct whose fields are the `SESSION` values |
/// | `file = "…"` | the statement's file, relative to `Cargo.toml` |
/// | `text = "…"` | the statement itself |
/// | `name = "…"` | which context to take, if there are several; its highest version is used |
/// | `crate = path` | where haversack-sql is, if it is not a direct dependency |
#[cfg(feature = "agent-context")]
#[proc_macro_attribute]
pub fn agent_context(options: TokenStream, item: TokenStream) -> TokenStream {
    agent_context::attribute(options.into(), item.into()).into()
}
