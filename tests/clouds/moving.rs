//! A conversation that moves between a maker's own API and a cloud.

use haversack::{Credential, History, Message, Model, Protocol, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::{bedrock, model_at, tide};

/// Claude at `prefix`, which thinks under the signature `signed-by-PREFIX`, calls a tool and answers.
fn claude(prefix: &str) -> (Model, Server) {
    let signature = format!("signed-by-{prefix}");
    if prefix == "bedrock" {
        let thought = json!({"reasoningText": {"text": "Hm.", "signature": signature}});
        let content = json!([{"reasoningContent": thought}, bedrock::tide_call()]);
        let calling = Answer::json(bedrock::body(content, "tool_use"));
        let server = bedrock::server([calling, bedrock::text("At six.")]);
        return (bedrock::model(bedrock::CLAUDE, &server), server);
    }
    let content = json!([
        {"type": "thinking", "thinking": "Hm.", "signature": signature},
        {"type": "tool_use", "id": "toolu_a", "name": "tide", "input": {"port": "Brest"}},
    ]);
    let calling = Answer::json(json!({"content": content, "stop_reason": "tool_use"}));
    let wire = Wire { protocol: Protocol::Anthropic, stream: false };
    let server = Server::new([calling, wire.text("At six.")]);
    let model = model_at(&format!("{prefix}/claude-sonnet-4-5"), &server);
    (model.credentials(Credential::bearer("token")).project("p"), server)
}

#[tokio::test]
async fn each_route_sees_the_whole_conversation_and_only_its_own_signatures() {
    let mut history = History::new();
    let routes = ["anthropic", "bedrock", "vertex", "foundry", "bedrock", "anthropic"];
    for (turn, prefix) in routes.into_iter().enumerate() {
        let (model, server) = claude(prefix);
        history.push(Message::user("When?"));
        let response = model.call(history).tools(tools![tide]).await.unwrap();
        let response = response.resume(response.execute_tools().await).await.unwrap();
        let saved = serde_json::to_string(response.messages()).unwrap();
        history = serde_json::from_str(&saved).unwrap();

        let request = server.requests().remove(1).body;
        let own = routes[..=turn].iter().filter(|route| **route == prefix).count();
        assert_eq!(request.matches("Six o'clock in Brest.").count(), turn + 1, "{prefix}");
        assert_eq!(request.matches("signed-by-").count(), own, "{prefix}");
        assert_eq!(request.matches(&format!("signed-by-{prefix}")).count(), own, "{prefix}");
    }
}
