//! genai as its examples have it: one client, and a request that is cloned for each step.

use futures_util::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{ChatMessage, ChatRequest, ChatStreamEvent, Tool, ToolCall, ToolResponse};
use genai::resolver::Endpoint;
use serde::Deserialize;
use serde_json::Value;
use workload::{Client, MODEL, PARAMETERS, Result, TOOLS, check, text};

struct Genai {
    client: genai::Client,
    tools: Vec<Tool>,
}

#[derive(Deserialize)]
struct Arguments {
    query: String,
    page: u32,
    limit: u32,
}

fn run_tool(call: &ToolCall) -> Result<ToolResponse> {
    let Arguments { query, page, limit } = Arguments::deserialize(&call.fn_arguments)?;
    std::hint::black_box(query);
    Ok(ToolResponse::new(call.call_id.clone(), text::result(page, limit)))
}

impl Client for Genai {
    async fn converse(&self, messages: Vec<String>, answer: &str) -> Result {
        let roles: [fn(String) -> ChatMessage; 2] = [ChatMessage::user, ChatMessage::assistant];
        let messages = roles.iter().cycle().zip(messages).map(|(role, text)| role(text));
        let mut request = ChatRequest::new(messages.collect()).with_tools(self.tools.clone());
        loop {
            let response = self.client.exec_chat(MODEL, request.clone(), None).await?;
            if response.tool_calls().is_empty() {
                return check(response.first_text().unwrap_or_default(), answer);
            }
            let calls = response.into_tool_calls();
            let results = calls.iter().map(run_tool).collect::<Result<Vec<_>>>()?;
            request = request.append_message(calls).append_messages(results);
        }
    }

    async fn stream(&self, answer: &str) -> Result {
        let request = ChatRequest::from_user(text::QUESTION).with_tools(self.tools.clone());
        let mut stream = self.client.exec_chat_stream(MODEL, request, None).await?.stream;
        let mut seen = String::new();
        while let Some(event) = stream.next().await {
            if let ChatStreamEvent::Chunk(chunk) = event? {
                seen.push_str(&chunk.content);
            }
        }
        check(&seen, answer)
    }
}

fn main() -> Result {
    workload::run(|_, base_url| {
        let endpoint = Endpoint::from_owned(base_url + "/");
        let client = genai::Client::builder().append_provider_config(AdapterKind::OpenAI, endpoint);
        let schema: Value = serde_json::from_str(PARAMETERS)?;
        let tools = TOOLS.map(|(name, description)| {
            Tool::new(name).with_description(description).with_schema(schema.clone())
        });
        Ok(Genai { client: client.build()?, tools: tools.into() })
    })
}
