//! A one-tool program on haversack.

use haversack::{call, tool};

/// Read the tide tables of a port.
#[tool]
async fn read_tides(query: String, page: u32, limit: u32) -> String {
    format!("[page {page}] {query}: 06:12, in at most {limit} bytes")
}

#[call("openai/gpt-4o-mini:completions", tools = [read_tides])]
fn ask() -> &'static str {
    "When is high water?"
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let mut response = ask().await?;
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools().await;
        response = response.resume(outputs).await?;
    }
    println!("{}", response.text());
    Ok(())
}
