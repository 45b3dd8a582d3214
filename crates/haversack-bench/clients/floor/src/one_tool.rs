//! The two requests of a one-tool program, with no library but reqwest.

const START: &str = concat!(
    r#"{"model":"gpt-4o-mini","tools":[{"type":"function","function":{"name":"read_tides"}}],"#,
    r#""messages":[{"role":"user","content":"When is high water?"}"#,
);
const RESULT: &str = r#",{"role":"tool","tool_call_id":"1","content":"[page 1] 06:12"}"#;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("OPENAI_BASE_URL")? + "/chat/completions";
    let client = reqwest::Client::new();
    for more in ["", RESULT] {
        let reply = client.post(&url).body([START, more, "]}"].concat()).send().await?;
        println!("{}", reply.error_for_status()?.text().await?);
    }
    Ok(())
}
