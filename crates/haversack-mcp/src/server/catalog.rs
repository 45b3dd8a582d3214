//! Resources and prompts. Each is written by a tool, and so has a tool's checks and limits.

use haversack::{Error, ErrorKind, Result, ToolDefinition, Toolkit};
use percent_encoding::percent_decode_str;
use rmcp::model::{JsonObject, Prompt, PromptArgument, Resource, ResourceTemplate};
use serde_json::Value;

use super::offer::Server;

/// What is offered besides tools.
pub(super) struct Catalog<D: ?Sized> {
    pub(super) prompts: Toolkit<D>,
    resources: Vec<(String, Toolkit<D>)>,
}

impl<D: ?Sized + Send + Sync + 'static> Server<D> {
    /// Offers each of `prompts` as a prompt. Its parameters, which are texts, are the prompt's
    /// arguments, and its result is the user's message.
    ///
    /// # Errors
    /// If a name is malformed or used twice.
    pub fn prompts(mut self, prompts: Toolkit<D>) -> Result<Self> {
        self.catalog.prompts = self.catalog.prompts.with_all(prompts);
        self.catalog.prompts.validate()?;
        Ok(self.edited(|settings| settings.info.capabilities.prompts = Some(Default::default())))
    }

    /// Offers what the one tool in `read` gives as the resource at `uri`. Variables in that are the tool's
    /// parameters: `{id}` stands for one segment, and `{+path}` for any number. They come from the
    /// client, decoded, so check them as you would a model's arguments.
    ///
    /// ```
    /// use haversack::{tool, tools};
    /// use haversack_mcp::Server;
    ///
    /// /// A page of the handbook.
    /// #[tool]
    /// fn page(title: &str) -> String {
    ///     format!("# {title}")
    /// }
    ///
    /// let server = Server::<()>::new("handbook", "1.0.0", tools![])?.resource("handbook://{title}", tools![page])?;
    /// # Ok::<_, haversack::Error>(())
    /// ```
    ///
    /// # Errors
    /// Unless `read` is one tool, which has a parameter for each variable and needs no other.
    pub fn resource(mut self, uri: impl Into<String>, read: Toolkit<D>) -> Result<Self> {
        let uri = uri.into();
        read.validate()?;
        let variables: Vec<&str> = uri.split('{').skip(1).map(|it| variable(it).0).collect();
        let fits = |tool: &ToolDefinition| {
            let taken = arguments(tool);
            let mut needed = taken.iter().filter(|it| it.required == Some(true));
            variables.iter().all(|name| taken.iter().any(|it| it.name == *name))
                && needed.all(|it| variables.contains(&it.name.as_str()))
        };
        if read.len() != 1 || !read.definitions().all(fits) {
            let message = format!("`{uri}` needs one tool, whose parameters are its variables");
            return Err(Error::new(ErrorKind::Config, message));
        }
        self.catalog.resources.push((uri, read));
        Ok(self.edited(|settings| settings.info.capabilities.resources = Some(Default::default())))
    }
}

impl<D: ?Sized + Send + Sync + 'static> Catalog<D> {
    pub(super) fn new() -> Self {
        Self { prompts: Toolkit::new(), resources: Vec::new() }
    }

    pub(super) fn listed_prompts(&self) -> Vec<Prompt> {
        let prompt = |tool: &ToolDefinition| {
            Prompt::new(tool.name(), Some(tool.description()), Some(arguments(tool)))
        };
        self.prompts.definitions().map(prompt).collect()
    }

    pub(super) fn listed_resources(&self) -> Vec<Resource> {
        let resource = |(uri, tool): (&str, &ToolDefinition)| {
            Resource::new(uri, tool.name()).with_description(tool.description())
        };
        self.described(false).map(resource).collect()
    }

    pub(super) fn listed_templates(&self) -> Vec<ResourceTemplate> {
        let template = |(uri, tool): (&str, &ToolDefinition)| {
            ResourceTemplate::new(uri, tool.name()).with_description(tool.description())
        };
        self.described(true).map(template).collect()
    }

    fn described(&self, templates: bool) -> impl Iterator<Item = (&str, &ToolDefinition)> {
        let chosen = self.resources.iter().filter(move |(uri, _)| uri.contains('{') == templates);
        chosen.flat_map(|(uri, read)| read.definitions().map(|tool| (uri.as_str(), tool)))
    }

    /// The toolkit whose one tool reads `uri`, and that tool's arguments.
    pub(super) fn reader(&self, uri: &str) -> Option<(&Toolkit<D>, JsonObject)> {
        let matching =
            self.resources.iter().filter_map(|(it, read)| Some((read, matched(it, uri)?)));
        matching.min_by_key(|(_, variables)| variables.len())
    }
}

impl<D: ?Sized> Clone for Catalog<D> {
    fn clone(&self) -> Self {
        Self { prompts: self.prompts.clone(), resources: self.resources.clone() }
    }
}

fn arguments(tool: &ToolDefinition) -> Vec<PromptArgument> {
    let schema = tool.schema().for_model();
    let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
    let argument = |(name, field): (&String, &Value)| {
        let mut argument =
            PromptArgument::new(name).with_required(required.iter().any(|it| it == name));
        argument.description = field["description"].as_str().map(str::to_owned);
        argument
    };
    schema["properties"].as_object().into_iter().flatten().map(argument).collect()
}

/// Of what follows a `{`: the variable's name, and the text after it.
fn variable(piece: &str) -> (&str, &str) {
    let (name, text) = piece.split_once('}').unwrap_or((piece, ""));
    (name.trim_start_matches('+'), text)
}

fn matched(template: &str, uri: &str) -> Option<JsonObject> {
    let mut pieces = template.split('{').peekable();
    let mut rest = uri.strip_prefix(pieces.next()?)?;
    let mut variables = JsonObject::new();
    while let Some(piece) = pieces.next() {
        let (name, text) = variable(piece);
        let (value, after) = match pieces.peek() {
            Some(_) => rest.split_once(text)?,
            None => (rest.strip_suffix(text)?, ""),
        };
        let value = percent_decode_str(value).decode_utf8().ok()?;
        if value.is_empty() || (value.contains('/') && !piece.starts_with('+')) {
            return None;
        }
        variables.insert(name.into(), value.into());
        rest = after;
    }
    rest.is_empty().then_some(variables)
}
