//! A one-tool program on rig.

use rig::prelude::*;
use rig::providers::openai::OpenAI;
use rig::rig_tool;
use rig::tool::ToolExecutionError;

/// Read the tide tables of a port.
#[rig_tool]
async fn read_tides(query: String, page: u32, limit: u32) -> Result<String, ToolExecutionError> {
    Ok(format!("[page {page}] {query}: 06:12, in at most {limit} bytes"))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = OpenAI::from_env()?.chat("gpt-4o-mini");
    let agent = AgentBuilder::new(model).tool(ReadTides).default_max_turns(2).build();
    println!("{}", agent.prompt("When is high water?").await?.output());
    Ok(())
}
