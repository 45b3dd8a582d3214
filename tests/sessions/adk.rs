//! Counterparts of the data examples on the ToolContext page of ADK-TS.

use haversack::{Arguments, Content, Context, Result, Schema, Tool, ToolDefinition, ToolError};
use haversack::{tool, tools};
use serde_json::{Value, json};

use crate::shop::Shop;

haversack_testkit::test_on!([memory, sqlite, postgres]: [] each_way: [
    reads_preferences,
    saves_a_note,
    a_tool_of_its_own_type_reads_the_user,
    counts_in_the_session,
    recalls_from_memory,
    analyzes_an_uploaded_file,
]);

/// Read the user's preferences.
#[tool]
async fn user_preferences(ctx: Context) -> Result<Option<Value>, ToolError> {
    Ok(ctx.state().get("preferences").await?)
}

/// Keep a note in the session.
#[tool]
fn save_note(note_context: Context, note: &str) -> Result<Value, ToolError> {
    haversack::blocking::block_on(note_context.state().set("last_note", note))?;
    Ok(json!({ "status": "saved" }))
}

struct WhoAmI;

impl<D: Send + Sync + 'static> Tool<D> for WhoAmI {
    fn definition(&self) -> ToolDefinition {
        ToolDefinition::new("who_am_i", "Name the session.", Schema::empty())
    }

    async fn call(&self, ctx: Context<D>, _: Arguments) -> Result<Content, ToolError> {
        let session = ctx.session();
        Ok([session.app(), session.user(), session.id()].join("/").into())
    }
}

/// Raise the session's counter.
#[tool]
async fn counter(ctx: Context) -> Result<Value, ToolError> {
    let count = ctx.state().update("count", |count: Option<u32>| count.unwrap_or(0) + 1).await?;
    Ok(json!({ "count": count }))
}

/// Search long-term memory.
#[tool]
async fn search_memory(ctx: Context, query: &str) -> Result<Value, ToolError> {
    let found = ctx.memory().search(query, 5).await?;
    Ok(json!({ "matches": found.iter().map(|memory| &memory.text).collect::<Vec<_>>() }))
}

/// Analyze an uploaded file.
#[tool]
async fn analyze_file(ctx: Context, filename: &str) -> Result<Value, ToolError> {
    if !ctx.artifacts().list().await?.iter().any(|file| file.name == filename) {
        return Err("File not found".into());
    }
    Ok(json!({ "status": "analyzed", "file": filename }))
}

async fn told(shop: &Shop<'_>, orders: &str) -> Result<String> {
    let who_am_i = WhoAmI;
    let tools =
        tools![user_preferences, save_note, ..who_am_i, counter, search_memory, analyze_file];
    Ok(shop.run_with(orders, |call| call.tools(tools)).await?.text().to_owned())
}

async fn reads_preferences(shop: &Shop<'_>) -> Result<()> {
    shop.context().await.state().set("preferences", json!({ "units": "metric" })).await?;
    assert_eq!(told(shop, "user_preferences").await?, r#"{"units":"metric"}"#);
    Ok(())
}

async fn saves_a_note(shop: &Shop<'_>) -> Result<()> {
    assert_eq!(told(shop, "save_note note=milk").await?, r#"{"status":"saved"}"#);
    assert_eq!(shop.export().await?["state"], json!({ "last_note": "milk" }));
    assert!(!format!("{:?}", shop.last_request().tools).contains("note_context"));
    Ok(())
}

async fn a_tool_of_its_own_type_reads_the_user(shop: &Shop<'_>) -> Result<()> {
    assert_eq!(told(shop, "who_am_i").await?, format!("{:?}/ann/s", shop.way));
    Ok(())
}

async fn counts_in_the_session(shop: &Shop<'_>) -> Result<()> {
    assert_eq!(told(shop, "counter; counter").await?, r#"{"count":2}"#);
    assert_eq!(told(shop, "counter").await?, r#"{"count":3}"#);
    Ok(())
}

async fn recalls_from_memory(shop: &Shop<'_>) -> Result<()> {
    let earlier = shop.context_of("ann", "earlier").await;
    shop.run_in(&earlier, "My cat is called Miso").await?;
    earlier.memory().add_session().await?;
    let matches = r#"{"matches":["user: My cat is called Miso"]}"#;
    assert_eq!(told(shop, "search_memory query=cat").await?, matches);
    Ok(())
}

async fn analyzes_an_uploaded_file(shop: &Shop<'_>) -> Result<()> {
    shop.context().await.artifacts().save("sales.csv", "text/csv", "1,2").await?;
    let orders = "analyze_file filename=sales.csv, analyze_file filename=costs.csv";
    let results = r#"{"status":"analyzed","file":"sales.csv"} | File not found"#;
    assert_eq!(told(shop, orders).await?, results);
    Ok(())
}
