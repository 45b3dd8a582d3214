//! The tool with which a model reads a result that has left its view.

use std::sync::LazyLock;

use haversack_wire::{Content, Schema, ToolResult};
use schemars::JsonSchema;
use serde::Deserialize;

use super::OFFLOAD_OVER;
use super::notes::{clipped, media_of};
use super::plan::page_bytes;
use crate::context::{AnyTool, Arguments, Context, Tool, ToolDefinition, ToolError};
use crate::machine::Shelved;

pub(crate) const READER: &str = "read_stored_result";

/// How many bytes a search shows on each side of a match.
const AROUND: usize = 160;
const MOST_MATCHES: usize = 20;

pub(crate) fn reader() -> &'static AnyTool {
    static TOOL: LazyLock<AnyTool> = LazyLock::new(|| AnyTool::new(Reader));
    &TOOL
}

struct Reader;

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// As the note gives it.
    id: String,
    /// The byte to begin at.
    offset: Option<u64>,
    /// Show only the places with this text.
    search: Option<String>,
}

impl Tool for Reader {
    fn definition(&self) -> ToolDefinition {
        let description =
            "Read an earlier tool result. Only for when a note says that it is stored.";
        // Providers take only so many strict tools, and those places are the program's.
        ToolDefinition::new(READER, description, Schema::of::<Wanted>())
            .with_strict(false)
            .with_idempotent(true)
    }

    async fn call(&self, ctx: Context, arguments: Arguments) -> Result<Content, ToolError> {
        let Wanted { id, offset, search } = arguments.parse()?;
        let found = ctx.scope.as_ref().and_then(|scope| {
            scope.view(|run| {
                let shelved = run.state.shelved().iter().rfind(|it| &*it.handle == id.trim())?;
                Some((shelved.clone(), run.state.page_bytes()))
            })
        });
        let missing = || ToolError::new("No result is stored under that id.");
        let (shelved, page) = found.ok_or_else(missing)?;
        let result = original(&ctx, shelved).await?.ok_or_else(missing)?;

        let page = page.unwrap_or(page_bytes(OFFLOAD_OVER));
        let text = result.text();
        let text = text.to_text();
        let from = text.floor_char_boundary(offset.unwrap_or(0).try_into().unwrap_or(usize::MAX));
        Ok(match search.filter(|search| !search.is_empty()) {
            Some(search) => matches(&text, from, &search, page).into(),
            None => {
                let media = media_of(&result).filter(|_| from == 0);
                media.fold(Content::from(page_of(&text, from, page)), Content::with)
            }
        })
    }
}

async fn original(ctx: &Context, shelved: Shelved) -> Result<Option<ToolResult>, ToolError> {
    let (None, Some((sessions, id))) = (&shelved.original, ctx.env.stored_session()) else {
        return Ok(shelved.original);
    };
    Ok(sessions.stored_result(id, &shelved).await?)
}

fn page_of(text: &str, from: usize, bytes: usize) -> String {
    let page = clipped(&text[from..], bytes);
    let to = from + page.len();
    let all = text.len();
    match (from, to == all) {
        (0, true) => page.to_owned(),
        (_, true) => format!("{page}\n[Bytes {from} to {to}, which is the end.]"),
        (_, false) => format!("{page}\n[Bytes {from} to {to} of {all}. Read on from offset {to}.]"),
    }
}

fn matches(text: &str, from: usize, search: &str, bytes: usize) -> String {
    let folded = in_one_case(text);
    let search = in_one_case(search);
    let mut shown = String::new();
    let mut shown_to = from;
    let mut count = 0;
    for (at, _) in folded[from..].match_indices(&search) {
        let at = from + at;
        if at + search.len() <= shown_to {
            continue;
        }
        let start = text.floor_char_boundary(at.saturating_sub(AROUND));
        let place = clipped(&text[start..], bytes.min(at - start + search.len() + AROUND));
        if count == MOST_MATCHES || (count > 0 && shown.len() + place.len() > bytes) {
            return format!("{shown}[There are more. Search on from offset {at}.]");
        }
        shown += &format!("[At offset {start}:] {place}\n");
        shown_to = start + place.len();
        count += 1;
    }
    if count == 0 { "That text was not found.".into() } else { shown }
}

/// Lower case, wherever that keeps the offsets.
fn in_one_case(text: &str) -> String {
    let lower = |c: char| c.to_lowercase().next().filter(|it| it.len_utf8() == c.len_utf8());
    text.chars().map(|c| lower(c).unwrap_or(c)).collect()
}
