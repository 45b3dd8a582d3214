//! The procedural macros of [haversack](https://docs.rs/haversack), which re-exports them.
//!
//! Each one parses, validates and expands to calls of haversack's builders. After an error it still
//! emits a usable item, so that one mistake gives one message.
//!
//! Each macro's page has an example. The feature `agent-context` adds `#[agent_context]`, which
//! [haversack-sql](https://docs.rs/haversack-sql) turns on and re-exports.

#![cfg_attr(docsrs, feature(doc_cfg))]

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
/// A string, or a value whose JSON is a string, reaches the model as text, and any other value as JSON.
/// A `Vec` of `Media` or of `Part`s is content too. `ToolError` says which errors the model is shown.
///
/// A function without a body, such as `fn locate() -> String;`, waits for its result from outside, as one
/// that returns `Later` does.
///
/// | option | meaning |
/// |---|---|
/// | `name = "…"` | in place of the function's: up to 64 ASCII letters, digits, `_` and `-`, the first a letter or `_` |
/// | `description = …` | in place of the doc comment |
/// | `timeout = "30s"` | fail the call after this long (`ms`, `s`, `m`, `h`, `d`, or a `Duration`); a sync tool cannot be stopped, and the run goes on without it |
/// | `strict`, `strict = false` | demand or forbid the provider's strict mode, which by default is on for OpenAI and Azure where the types allow; Anthropic takes 20 strict tools a request, with 24 optional fields and 16 unions among them |
/// | `sequential` | run alone: after the calls before it in the reply, and before those after it |
/// | `idempotent` | a call that was interrupted may be run again |
/// | `deferred` | the model gets the tool only once it has searched for it; see `Toolkit::deferred` |
/// | `approval` | every call waits for the application's decision |
/// | `approval = predicate` | only some do; a function or closure with the tool's own parameters. In an `async` closure, an error from `?` makes the call wait |
/// | `deadline = "3d"` | fail a call that has waited this long for approval, or for its result from outside |
/// | `crate = path` | where haversack is, if it is not a direct dependency |
///
/// A parameter takes a doc comment, `#[default(value)]`, and the field attributes of serde and
/// schemars. `Schema::read` and `Schema::for_reading` say how arguments are read and checked. An
/// unknown argument is refused, except beside a flattened map or enum.
///
/// - A parameter may be borrowed, as `&T`, `&str`, `&Path`, `&[T]`, `&[&str]` or `Option<&T>`.
/// - The model sees `r#type` as `type`, and `_unused` as `unused`.
/// - `#[serde(flatten)]` makes a struct's fields the tool's own arguments.
/// - A value that can mean only one thing, such as `"500"` for an integer, is taken. Hooks and
///   approvals see the `500`.
/// - A parameter without a doc comment is described by its entry in the `# Arguments` list.
/// - `# Errors`, `# Panics`, `# Safety`, and `# Examples` with Rust code, are not sent to the model.
///
/// The macro adds a struct with the function's name, so `add {}` is the tool as a value. That struct
/// cannot share a module with a `mod` or a `use` of the same name. For `search` in a module `search`,
/// write `tools![search::search]`, or name the function otherwise and set `name = "search"`.
///
/// ```
/// use haversack::{Toolkit, tool, tools};
///
/// /// Add two numbers.
/// #[tool]
/// fn add(a: i32, #[default(1)] b: i32) -> i64 {
///     i64::from(a) + i64::from(b)
/// }
///
/// assert_eq!(add(2, 3), 5);
/// let toolkit: Toolkit = tools![add];
/// assert_eq!(toolkit.len(), 1);
/// ```
#[proc_macro_attribute]
pub fn tool(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::attribute(options.into(), item.into()).into()
}

/// Makes tools of the methods of an `impl` block that are marked `#[tool]`.
///
/// The methods take `&self`, then what any tool takes. `tools![..value]` adds them all, given the
/// value or an `Arc` of it.
///
/// ```
/// use haversack::{Toolkit, tool, toolbox, tools};
///
/// struct Shelf(Vec<String>);
///
/// #[toolbox]
/// impl Shelf {
///     /// Count the books.
///     #[tool]
///     fn count(&self) -> usize {
///         self.0.len()
///     }
/// }
///
/// let toolkit: Toolkit = tools![..Shelf(vec!["Dune".into()])];
/// assert_eq!(toolkit.len(), 1);
/// ```
#[proc_macro_attribute]
pub fn toolbox(options: TokenStream, item: TokenStream) -> TokenStream {
    tool::toolbox::attribute(options.into(), item.into()).into()
}

/// Builds a `Toolkit`, and checks that its tools agree on their deps and differ in name.
///
/// A bare path names a `#[tool]` or `#[agent]` function. `..expr` splices in a value: a toolkit, a
/// tool, an agent, a toolbox, or a collection of those. Any other expression is one tool. So a variable is
/// written `..variable`; without the dots the compiler looks for a type of that name.
///
/// A bare path may also name a unit struct that implements `Tool`, and a collection is a `Vec`, an
/// array or an `Option`. Two tools of one name are an error: at compile time where that can be seen,
/// and otherwise before anything is sent.
///
/// ```
/// use haversack::{Context, FnTool, Toolkit, tool, tools};
///
/// /// Give today's date.
/// #[tool]
/// fn today() -> &'static str {
///     "2026-01-31"
/// }
///
/// let echo = FnTool::new("echo", "Repeat a text.", |_: Context, text: String| async { Ok(text) });
/// let toolkit: Toolkit = tools![today, ..echo];
/// assert_eq!(toolkit.len(), 2);
/// ```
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
/// | `max_steps`, `max_total_tokens`, `max_cost`, `max_concurrent_tools`, `compaction` | as the builder's methods |
/// | `hooks = […]`, `handoffs = […]` | hooks, with `..list` for several, and agents that the model may hand over to |
/// | `format = Type` | the type of the answer |
/// | `format_with = …` | with `format`: a `Format<Type>` of your own |
/// | `temperature = 0.2` and so on | any field of `Params`; `params = …` gives them all |
/// | `name = "…"` | the prompt's name in traces |
/// | `schema` | adds `function::schema()`, the JSON schema of the arguments |
/// | `crate = path` | where haversack is, if it is not a direct dependency |
///
/// The options may use the function's parameters, the context too, and are evaluated when it is
/// called. If one has an `.await` or a `?`, they are evaluated when the call is sent, and an error
/// fails the call as one of the body does.
///
/// The body runs once, on the executor, so it should not block. Its `Err` fails the call with
/// `ErrorKind::Prompt`, or with the error itself if that is haversack's. A hash of its source is the
/// prompt's version in traces.
///
/// The function may be a method, be generic, and borrow its arguments. It cannot be `const`, `unsafe`
/// or `extern`. An `impl Trait` argument must be `Send`, or `Sync` if it is behind `&`. With `schema` it
/// cannot be a method or generic, and its arguments must be fit for a [`macro@tool`].
///
/// ```
/// use haversack::{call, testing::ScriptedModel};
///
/// #[call("openai/gpt-6-luna")]
/// fn recommend(topic: &str) -> String {
///     format!("Recommend a book about {topic}.")
/// }
///
/// let model = ScriptedModel::new().text("Dune");
/// assert_eq!(recommend("deserts").model(model).blocking().call()?.text(), "Dune");
/// # Ok::<(), haversack::Error>(())
/// ```
#[proc_macro_attribute]
pub fn call(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::call::attribute(Kind::Call, options.into(), item.into()).into()
}

/// Like [`macro@call`], but without a model: the function returns a `Prompt`.
///
/// ```
/// use haversack::{prompt, testing::ScriptedModel};
///
/// #[prompt(format = u16)]
/// fn year_of(title: &str) -> String {
///     format!("When was {title} published?")
/// }
///
/// let model = ScriptedModel::new().text("1965").model();
/// assert_eq!(year_of("Dune").call(model).blocking().call()?.parse()?, 1965);
/// # Ok::<(), haversack::Error>(())
/// ```
#[proc_macro_attribute]
pub fn prompt(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::call::attribute(Kind::Prompt, options.into(), item.into()).into()
}

/// Turns a function that writes instructions into `fn name() -> Agent<Deps>`.
///
/// The body runs again before every step. It takes a `Context<Deps>` or nothing, in which case the
/// agent fits any deps. The doc comment is the description that other agents see.
///
/// It has the options of [`macro@call`] except `schema`, and also `description`. Those that read the
/// context, await or have a `?` are evaluated for each run, as `Agent::options_fn` describes.
///
/// Its `name` identifies the agent in handoffs and stored sessions. That must be ASCII, and have at most
/// 52 characters.
///
/// The function's name can stand in `tools = […]`, where agents nest up to 8 deep. For that a hidden
/// type has the same name. `tool = false` leaves it out, where a module has that name or in an
/// `impl` block; such an agent, like a generic one, is listed as `name()`.
///
/// ```
/// use haversack::{Context, agent, testing::ScriptedModel};
///
/// /// Answers questions about books.
/// #[agent("openai/gpt-6-luna")]
/// fn librarian(ctx: Context<String>) -> String {
///     format!("You work at the library of {}.", *ctx.deps)
/// }
///
/// let model = ScriptedModel::new().text("Frank Herbert");
/// let ctx = Context::new("Oslo".to_owned()).with_model(&model);
/// let response = librarian().run(&ctx, "Who wrote Dune?").blocking().call()?;
/// assert_eq!(response.text(), "Frank Herbert");
/// # Ok::<(), haversack::Error>(())
/// ```
#[proc_macro_attribute]
pub fn agent(options: TokenStream, item: TokenStream) -> TokenStream {
    prompt::agent::attribute(options.into(), item.into()).into()
}

/// Lets one struct be the deps of tools that each ask for a part of it.
///
/// A field marked `#[provide]` serves a `Context` of the field's type. `#[provide(dyn Mailer)]` or
/// `#[provide(Db)]` serves a trait that the field implements, or a type that it derefs to.
/// `#[deps(crate = path)]` says where haversack is, if it is not a direct dependency.
///
/// Parts are found by type, so two fields of one type need a newtype each. The struct provides its own
/// fields, and not the parts of those.
///
/// ```
/// use haversack::{Context, Deps, Toolkit, tool, tools};
///
/// struct Catalogue(Vec<String>);
///
/// #[derive(Deps)]
/// struct App {
///     #[provide]
///     catalogue: Catalogue,
///     user: String,
/// }
///
/// /// Count the books.
/// #[tool]
/// fn count(ctx: Context<Catalogue>) -> usize {
///     ctx.deps.0.len()
/// }
///
/// let toolkit: Toolkit<App> = tools![count];
/// assert_eq!(toolkit.len(), 1);
/// ```
#[proc_macro_derive(Deps, attributes(provide, deps))]
pub fn derive_deps(input: TokenStream) -> TokenStream {
    deps::derive(&syn::parse_macro_input!(input)).into()
}

/// Declares what a model may read, on the struct that receives it.
///
/// The struct has a field for each slot of the `ROOT` row, a `Vec` of your own struct for each
/// `ROWS`, and a `Vec<Hit>` for each `SEARCH` step.
/// The statement, the fields, and a field in the deps for each `SESSION` key are checked at compile
/// time. The doc comment is the tool's description.
///
/// A slot's field is any type that deserializes from the column's value as JSON, and an `Option` if that
/// can be NULL. A field of the deps must serialize as a string, a number or a boolean.
///
/// It adds `Struct::prepare(database)`, which gives an `AgentContext<Struct>` whose `tool()` is the
/// tool, and `Struct::load(&context, &ctx, …)`, which takes a `&str` for each `ARG`.
///
/// | option | meaning |
/// |---|---|
/// | `deps = Type` | the struct whose fields are the `SESSION` values |
/// | `file = "…"` | the statement's file, relative to `Cargo.toml`; editing it rebuilds the program |
/// | `text = "…"` | the statement itself |
/// | `name = "…"` | which context to take, if there are several; its highest version is used |
/// | `crate = path` | where haversack-sql is, if it is not a direct dependency |
#[cfg(feature = "agent-context")]
#[proc_macro_attribute]
pub fn agent_context(options: TokenStream, item: TokenStream) -> TokenStream {
    agent_context::attribute(options.into(), item.into()).into()
}
