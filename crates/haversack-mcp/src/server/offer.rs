//! What a server offers, whatever its transport.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use haversack::schemars::JsonSchema;
use haversack::{Error, ErrorKind, Limits, Result, ToolDefinition, ToolOutput, Toolkit};
use rmcp::model::{Implementation, ServerCapabilities, ServerConfig, Tool, ToolAnnotations};

use super::catalog::Catalog;
use super::result::Output;
use super::seal::Seal;

/// Room in a request for what surrounds the arguments.
const ENVELOPE_BYTES: usize = 64 * 1024;

type Inspector = dyn Fn(&ToolOutput) + Send + Sync;

/// Offers a toolkit to MCP clients. Cheap to clone.
///
/// A client is treated as a model is. It never sees the context, its arguments are validated, errors
/// that are hidden from a model are hidden from it, and a call that needs approval fails without
/// running.
///
/// | | |
/// |---|---|
/// | schemas | the model's. Arguments that are no object go in `{"value": …}` |
/// | bad arguments, timeouts, panics | a result with `isError` |
/// | `ctx.state()`, `ctx.memory()`, `ctx.artifacts()` | those of the context that you give |
/// | `ctx.run()`, `sequential` | without effect, since each call stands alone; but `abort()` ends the call, and `emit` tells [progress](crate::PROGRESS) |
/// | a tool's [`Question`](haversack::Question) | is put to the client's user; see [`Server::secret`] |
/// | a client's cancellation | stops an async tool. Before protocol version 2026-07-28 it is a request of its own, and has to reach the instance that runs the call |
///
/// If your application has an approval of its own, put it in the deps, and let the tool's `approval`
/// predicate read it.
///
/// ```no_run
/// use haversack::{Context, tool, tools};
/// use haversack_mcp::Server;
///
/// struct User(String);
///
/// /// Say who is signed in.
/// #[tool]
/// fn who_am_i(ctx: Context<User>) -> String {
///     ctx.deps.0.clone()
/// }
///
/// #[tokio::main]
/// async fn main() -> haversack::Result<()> {
///     let server = Server::new("accounts", "1.0.0", tools![who_am_i])?;
///     server.serve_stdio(|| Context::new(User("u1".into()))).await
/// }
/// ```
pub struct Server<D: ?Sized = ()> {
    pub(super) tools: Toolkit<D>,
    pub(super) catalog: Catalog<D>,
    pub(super) settings: Arc<Settings>,
}

#[derive(Clone)]
pub(super) struct Settings {
    pub(super) info: ServerConfig,
    pub(super) listed: Vec<Tool>,
    pub(super) outputs: HashMap<String, Output>,
    pub(super) inspector: Arc<Inspector>,
    pub(super) limits: Limits,
    pub(super) seal: Arc<Seal>,
    #[cfg(feature = "http-server")]
    pub(super) http: rmcp::transport::StreamableHttpServerConfig,
    #[cfg(feature = "http-server")]
    pub(super) running: Arc<super::cancellation::Running>,
}

impl<D: ?Sized + Send + Sync + 'static> Server<D> {
    /// A server of `tools`, which tells clients your program's `name` and `version`.
    ///
    /// # Errors
    /// If a tool's name is malformed or used twice.
    pub fn new(
        name: impl Into<String>,
        version: impl Into<String>,
        tools: Toolkit<D>,
    ) -> Result<Self> {
        tools.validate()?;
        let settings = Settings {
            info: ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
                .with_server_info(Implementation::new(name, version)),
            listed: tools.definitions().map(listed).collect(),
            outputs: HashMap::new(),
            inspector: Arc::new(log_hidden_error),
            limits: Limits::default(),
            seal: Arc::new(Seal::random()?),
            #[cfg(feature = "http-server")]
            http: Default::default(),
            #[cfg(feature = "http-server")]
            running: Arc::default(),
        };
        Ok(Self { tools, catalog: Catalog::new(), settings: Arc::new(settings) })
    }

    /// Tells clients how the tools are meant to be used.
    #[must_use]
    pub fn instructions(self, instructions: impl Into<String>) -> Self {
        self.edited(|settings| settings.info.instructions = Some(instructions.into()))
    }

    /// Promises that the results of `tool` are `T`s. Clients are told the schema, and get each result
    /// as structured content too; one that is no object is under `result`. A result that does not
    /// fit is withheld, and logged as a warning.
    ///
    /// ```
    /// use haversack::{tool, tools};
    /// use haversack_mcp::Server;
    ///
    /// /// The sizes that are in stock.
    /// #[tool]
    /// fn sizes() -> Vec<u8> {
    ///     vec![38, 42]
    /// }
    ///
    /// let server = Server::<()>::new("shoes", "1.0.0", tools![sizes])?.output::<Vec<u8>>("sizes")?;
    /// # Ok::<_, haversack::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is no such tool, or the schema cannot be enforced.
    pub fn output<T: JsonSchema + ?Sized>(self, tool: &str) -> Result<Self> {
        let index = self.settings.listed.iter().position(|listed| listed.name == tool);
        let missing = || Error::new(ErrorKind::Config, format!("no tool is called `{tool}`"));
        let index = index.ok_or_else(missing)?;
        let output = Output::of::<T>()?;
        Ok(self.edited(|settings| {
            settings.listed[index].output_schema = Some(Arc::new(output.listed()));
            settings.outputs.insert(tool.to_owned(), output);
        }))
    }

    /// Shows `inspect` the output of every call that ends, with what is hidden from the client.
    /// Without it, a hidden error is logged as a `tracing` warning.
    #[must_use]
    pub fn inspect(self, inspect: impl Fn(&ToolOutput) + Send + Sync + 'static) -> Self {
        self.edited(|settings| settings.inspector = Arc::new(inspect))
    }

    /// Holds calls to [`Limits::argument_bytes`], [`Limits::depth`] and [`Limits::tool_result_bytes`].
    /// A request may be 64 KiB more than its arguments, and [`Limits::reply_bytes`] bounds what they
    /// take once parsed. Over HTTP, a request past either gets status 413.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        self.edited(|settings| settings.limits = limits)
    }

    pub(super) fn max_request_bytes(&self) -> usize {
        self.settings.limits.argument_bytes.saturating_add(ENVELOPE_BYTES)
    }

    pub(super) fn edited(mut self, edit: impl FnOnce(&mut Settings)) -> Self {
        edit(Arc::make_mut(&mut self.settings));
        self
    }
}

impl<D: ?Sized> Clone for Server<D> {
    fn clone(&self) -> Self {
        Self {
            tools: self.tools.clone(),
            catalog: self.catalog.clone(),
            settings: self.settings.clone(),
        }
    }
}

impl<D: ?Sized> fmt::Debug for Server<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.settings.info.server_info.name;
        f.debug_struct("Server").field("name", name).field("tools", &self.tools).finish()
    }
}

fn listed(definition: &ToolDefinition) -> Tool {
    // MCP wants an object at the root, as providers do, and `Toolkit::execute` unwraps it.
    let schema = definition.schema().for_model().as_object().cloned().unwrap_or_default();
    let description = Some(definition.description().to_owned()).filter(|text| !text.is_empty());
    let mut tool =
        Tool::new_with_raw(definition.name().to_owned(), description.map(Into::into), schema);
    tool.annotations = definition.is_idempotent().then(|| ToolAnnotations::new().idempotent(true));
    tool
}

fn log_hidden_error(output: &ToolOutput) {
    if let Some(error) = output.error().and_then(|error| error.source()) {
        tracing::warn!(tool = output.call().name(), %error, "a tool failed an MCP client's call");
    }
}
