//! Files that a provider has already.

use haversack::{Content, ErrorKind, History, Media, Message, ToolOutput};
use serde_json::json;

use crate::fixtures::{answering, calling};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, MISTRAL, Vendor};

const PDF: &str = "application/pdf";

fn about(provider: &str, mime_type: &str) -> Content {
    Content::from(Media::uploaded(provider, "files/f1", mime_type)).with("What is this?")
}

#[tokio::test]
async fn each_protocol_names_the_file_in_its_own_way() {
    let source = json!({"type": "file", "file_id": "files/f1"});
    let uri = "https://generativelanguage.googleapis.com/v1beta/files/f1";
    let cases = [
        (GPT, PDF, json!({"type": "input_file", "file_id": "files/f1"})),
        (GPT, "image/png", json!({"type": "input_image", "detail": "auto", "file_id": "files/f1"})),
        (GPT_CHAT, PDF, json!({"type": "file", "file": {"file_id": "files/f1"}})),
        (MISTRAL, PDF, source.clone()),
        (CLAUDE, PDF, json!({"type": "document", "source": source})),
        (CLAUDE, "text/plain", json!({"type": "document", "source": source})),
        (CLAUDE, "image/png", json!({"type": "image", "source": source})),
        (CLAUDE, "text/csv", json!({"type": "container_upload", "file_id": "files/f1"})),
        (GEMINI, PDF, json!({"fileData": {"mimeType": PDF, "fileUri": uri}})),
    ];
    for (id, mime_type, expected) in cases {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let question = Message::user(about(id.split('/').next().unwrap(), mime_type));
        let saved = History::from_json(History::from(vec![question]).to_json()).unwrap();
        vendor.send(vendor.model().call(saved)).await;
        let parts = if id == GEMINI { "parts" } else { "content" };
        assert_eq!(vendor.conversation()[0][parts][0], expected, "{id}");
    }
}

#[tokio::test]
async fn another_providers_file_is_an_error_in_the_question() {
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let error = vendor.refusal(vendor.model().call(about("acme", PDF))).await;
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("`acme`"));
    }
    let chat = Vendor::new(GPT_CHAT, false, [answering(GPT_CHAT)]);
    let error = chat.refusal(chat.model().call(about("openai", "image/png"))).await;
    assert!(error.message().contains("by its id"), "{error}");
}

#[tokio::test]
async fn another_providers_file_is_a_note_in_a_result_or_an_earlier_turn() {
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, false, [calling(id), answering(id)]);
        let asked = vendor.ask().await;
        let outputs =
            asked.tool_calls().iter().map(|call| ToolOutput::new(call, about("acme", PDF)));
        vendor.send(asked.resume(outputs.collect::<Vec<_>>())).await;
        assert!(vendor.last().body.contains("uploaded to another provider"), "{id}");

        let earlier = [
            Message::user(about("acme", PDF)),
            Message::assistant("A chart."),
            Message::user("Of?"),
        ];
        vendor.send(vendor.model().call(History::from_iter(earlier))).await;
        assert!(vendor.last().body.contains("application/pdf omitted"), "{id}");
        assert!(vendor.requests().iter().all(|sent| !sent.body.contains("files/f1")), "{id}");
    }
}
