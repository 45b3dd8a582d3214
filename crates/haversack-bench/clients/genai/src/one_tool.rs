//! A one-tool program on genai.

use genai::Client;
use genai::adapter::AdapterKind;
use genai::chat::{ChatRequest, Tool, ToolResponse};
use genai::resolver::Endpoint;
use serde_json::json;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let endpoint = Endpoint::from_owned(std::env::var("OPENAI_BASE_URL")? + "/");
    let client = Client::builder().append_provider_config(AdapterKind::OpenAI, endpoint).build()?;
    let tool = Tool::new("read_tides")
        .with_description("Read the tide tables of a port.")
        .with_schema(json!({"type": "object", "properties": {"page": {"type": "integer"}}}));
    let mut request = ChatRequest::from_user("When is high water?").with_tools([tool]);
    loop {
        let response = client.exec_chat("gpt-4o-mini", request.clone(), None).await?;
        if let Some(answer) = response.first_text() {
            println!("{answer}");
            return Ok(());
        }
        let calls = response.into_tool_calls();
        request = request.append_message(calls.clone());
        for call in calls {
            let result = format!("[page {}] 06:12", call.fn_arguments["page"]);
            request = request.append_message(ToolResponse::new(call.call_id, result));
        }
    }
}
