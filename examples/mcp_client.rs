//! Gives a model the tools of an MCP server, beside one of its own.
//!
//! Pass a question, then the server's URL or command. `HAVERSACK_MODEL` names the model.
//!
//! ```sh
//! cargo build --example mcp_server
//! cargo run --example mcp_client -- "What have I borrowed?" target/debug/examples/mcp_server
//! ```

use anyhow::bail;
use haversack::{Context, Model, call, tool};
use haversack_mcp::{Client, RemoteTool};

/// Get the library's opening hours.
#[tool]
fn opening_hours() -> &'static str {
    "Monday to Saturday, 9 to 18"
}

#[call(tools = [opening_hours, ..ctx.deps.to_vec()])]
fn assistant(ctx: Context<Vec<RemoteTool>>, question: &str) -> String {
    question.to_owned()
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (question, server) = match &arguments[..] {
        [question, url] if url.contains("://") => (question, Client::http(url).await?),
        [question, program, args @ ..] => (question, Client::stdio(program).args(args).await?),
        _ => bail!("usage: mcp_client QUESTION (URL | PROGRAM [ARGUMENT]...)"),
    };
    let ctx = Context::new(server.tools().await?).with_model(Model::from_env()?);

    let mut response = assistant(&ctx, question).await?;
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        outputs.iter().for_each(|output| println!("{output}"));
        response = response.resume(&ctx, outputs).await?;
    }
    println!("{}", response.pretty());
    server.close().await;
    Ok(())
}
