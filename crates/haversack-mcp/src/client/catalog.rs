//! A server's resources and prompts.

use haversack::{Content, Message, Result, Role};
use rmcp::model::{
    ContentBlock, ErrorCode, GetPromptRequestParams, JsonObject, ReadResourceRequestParams,
};
use rmcp::{ServiceError, model};
use serde::Serialize;

use super::link::{Client, MAX_PAGES};
use super::result::{self, MediaFilter, is_widely_taken};

/// Something that a server has to be read, such as a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Resource {
    /// What [`Client::read`] takes. A template's has variables to fill in: `notes://{id}`.
    pub uri: String,
    /// Its name.
    pub name: String,
    /// What it holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mime_type: Option<String>,
}

/// Messages that a server writes for a user to begin with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Prompt {
    /// What [`Client::prompt`] takes.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// What it is filled in with.
    pub arguments: Vec<PromptArgument>,
}

/// A text that a [`Prompt`] is filled in with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PromptArgument {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// Whether it has to be given.
    pub is_required: bool,
}

impl Client {
    /// The server's resources, if it has any. To let the model find and read them, see
    /// [`Listing::with_resources`](crate::Listing::with_resources).
    ///
    /// ```no_run
    /// # async fn example(client: haversack_mcp::Client) -> haversack::Result<()> {
    /// for resource in client.resources().await? {
    ///     println!("{}", client.read(&resource.uri).await?.text());
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the server fails or falls silent.
    pub async fn resources(&self) -> Result<Vec<Resource>> {
        let listed = self.request("did not list its resources", |peer| async move {
            or_none(peer.list_all_resources_with_max_pages(MAX_PAGES).await.map(|it| it.items))
        });
        let resource = |model::Resource { uri, name, description, mime_type, .. }| Resource {
            uri,
            name,
            description,
            mime_type,
        };
        Ok(listed.await?.into_iter().map(resource).collect())
    }

    /// The resources whose addresses have variables.
    ///
    /// # Errors
    /// If the server fails or falls silent.
    pub async fn resource_templates(&self) -> Result<Vec<Resource>> {
        let listed = self.request("did not list its resources", |peer| async move {
            let pages = peer.list_all_resource_templates_with_max_pages(MAX_PAGES);
            or_none(pages.await.map(|it| it.items))
        });
        let resource = |template: model::ResourceTemplate| Resource {
            uri: template.uri_template,
            name: template.name,
            description: template.description,
            mime_type: template.mime_type,
        };
        Ok(listed.await?.into_iter().map(resource).collect())
    }

    /// A resource as text or media, which can go into a message. Media of any type is kept.
    ///
    /// # Errors
    /// [`NotFound`](haversack::ErrorKind::NotFound) if the server has no such resource.
    pub async fn read(&self, uri: &str) -> Result<Content> {
        self.read_taking(uri, &|_| true).await
    }

    pub(super) async fn read_taking(&self, uri: &str, is_taken: &MediaFilter) -> Result<Content> {
        let params = ReadResourceRequestParams::new(uri);
        let read = self.request("did not give a resource", |peer| async move {
            peer.read_resource(params).await.map_err(|mut error| {
                // The newer protocol's word for it.
                if let ServiceError::McpError(error) = &mut error
                    && error.code == ErrorCode::INVALID_PARAMS
                {
                    error.code = ErrorCode::RESOURCE_NOT_FOUND;
                }
                error
            })
        });
        let contents = read.await?.contents.into_iter();
        Ok(contents.map(|it| result::resource(it, is_taken, false)).collect())
    }

    /// The server's prompts, if it has any.
    ///
    /// # Errors
    /// If the server fails or falls silent.
    pub async fn prompts(&self) -> Result<Vec<Prompt>> {
        let listed = self.request("did not list its prompts", |peer| async move {
            or_none(peer.list_all_prompts_with_max_pages(MAX_PAGES).await.map(|it| it.items))
        });
        let argument = |argument: model::PromptArgument| PromptArgument {
            name: argument.name,
            description: argument.description,
            is_required: argument.required == Some(true),
        };
        let prompt = |prompt: model::Prompt| Prompt {
            name: prompt.name,
            description: prompt.description,
            arguments: prompt.arguments.into_iter().flatten().map(argument).collect(),
        };
        Ok(listed.await?.into_iter().map(prompt).collect())
    }

    /// A prompt's messages, which are the input of a call or a run. Their content is read as a
    /// tool's result is.
    ///
    /// ```no_run
    /// # async fn example(client: haversack_mcp::Client) -> haversack::Result<()> {
    /// let messages = client.prompt("review", &[("branch", "main")]).await?;
    /// let response = haversack::Model::new("openai/gpt-6-luna").call(messages).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// [`BadRequest`](haversack::ErrorKind::BadRequest) if the server refuses the name or an argument.
    pub async fn prompt(&self, name: &str, arguments: &[(&str, &str)]) -> Result<Vec<Message>> {
        let arguments: JsonObject =
            arguments.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        let params = GetPromptRequestParams::new(name).with_arguments(arguments);
        let written = self
            .request("did not give a prompt", |peer| async move { peer.get_prompt(params).await });
        let written = written.await?.messages;
        // A message of MCP has one part, and ours has all of a speaker's turn.
        let message = |turn: &[model::PromptMessage]| {
            let role = if turn[0].role == model::Role::User { Role::User } else { Role::Assistant };
            // Providers take no media from the assistant.
            let is_taken = move |mime_type: &str| role == Role::User && is_widely_taken(mime_type);
            let part = |block: ContentBlock| result::part(block, &is_taken);
            Message::new(role, turn.iter().map(|it| part(it.content.clone())).collect::<Content>())
        };
        Ok(written.chunk_by(|one, next| one.role == next.role).map(message).collect())
    }
}

fn or_none<T>(listed: Result<Vec<T>, ServiceError>) -> Result<Vec<T>, ServiceError> {
    match listed {
        Err(ServiceError::McpError(it)) if it.code == ErrorCode::METHOD_NOT_FOUND => Ok(Vec::new()),
        other => other,
    }
}
