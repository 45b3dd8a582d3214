//! What the ready tools do. The doc comments are what the model reads.

use haversack_macros::tool;
use haversack_wire::{Content, Media};
use serde_json::{Value, json};

use crate::context::{Context, ToolError};

const MOST_RECALLED: usize = 8;

/// Remember a fact about the user, for later conversations.
#[tool(crate = crate, idempotent)]
pub(super) async fn remember(
    ctx: Context,
    /// One fact, in a sentence that makes sense without this conversation.
    fact: String,
) -> Result<&'static str, ToolError> {
    if fact.trim().is_empty() {
        return Err(ToolError::new("The fact is empty."));
    }
    ctx.memory().add(fact).await?;
    Ok(match ctx.env.stored_session() {
        Some(_) => "Remembered.",
        None => {
            "Noted for now, but not stored: this conversation has no session, so the fact may be \
             gone in a later one. Do not tell the user that it will be remembered."
        }
    })
}

/// Search what is remembered about the user from earlier conversations.
#[tool(crate = crate, idempotent)]
pub(super) async fn recall(
    ctx: Context,
    /// What to look for, in plain words.
    query: String,
) -> Result<Vec<String>, ToolError> {
    let found = ctx.memory().search(&query, MOST_RECALLED).await?;
    Ok(found.into_iter().map(|memory| memory.text).collect())
}

/// List the files of this conversation and of the user.
#[tool(crate = crate, idempotent)]
pub(super) async fn list_artifacts(ctx: Context) -> Result<Vec<Value>, ToolError> {
    let described = ctx.artifacts().list().await?.into_iter().map(|info| {
        json!({
            "name": info.name,
            "version": info.version,
            "mime_type": info.mime_type,
            "bytes": info.size,
        })
    });
    Ok(described.collect())
}

/// Read a file of this conversation or of the user.
#[tool(crate = crate, idempotent)]
pub(super) async fn load_artifact(
    ctx: Context,
    /// The file's exact name.
    name: String,
    /// An earlier version to read in place of the latest.
    version: Option<u64>,
) -> Result<Content, ToolError> {
    let found = match version {
        Some(version) => ctx.artifacts().load_version(&name, version).await?,
        None => ctx.artifacts().load(&name).await?,
    };
    let Some(artifact) = found else {
        let version = version.map(|number| format!(" in version {number}")).unwrap_or_default();
        return Err(ToolError::new(format!("There is no file {name:?}{version}.")));
    };
    // Media that a provider refuses would stay in the history and fail every later request, so the
    // bytes decide and not the stated type, and only what every provider takes goes as media.
    let is_shown = |media: &Media| {
        ["image/png", "image/jpeg", "image/webp", "application/pdf"].contains(&media.mime_type())
    };
    match (Media::from_bytes(&artifact.bytes).ok().filter(is_shown), artifact.text()) {
        (Some(media), _) => Ok(media.with_name(name).into()),
        (None, Some(text)) => Ok(text.into()),
        (None, None) => Err(ToolError::new(format!(
            "The file holds {} bytes of {:?}. Only text, PDF, PNG, JPEG and WebP can be read.",
            artifact.info.size, artifact.info.mime_type
        ))),
    }
}
