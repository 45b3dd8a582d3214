//! Files that a provider has already.

use haversack::{Content, ErrorKind, History, Media, Message, ToolOutput, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::fixtures::{answering, calling};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, MISTRAL, Vendor, tide};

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

const CHART: &[u8] = b"\x89PNG\r\n\x1a\nchart";
const CHART_SENT: &str = "iVBORw0KGgpjaGFydA==";

fn after(file: Content) -> History {
    let first = Message::user(file.with(Media::new("image/png", CHART)));
    History::from_iter([first, Message::assistant("A chart."), Message::user("Of?")])
}

#[tokio::test]
async fn another_providers_file_takes_no_other_media_with_it() {
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, false, [calling(id), answering(id)]);
        let call = vendor.model().call(after(about("acme", PDF))).tools(tools![tide]);
        let asked = vendor.send(call).await;
        let chart = || Content::from(Media::new("image/png", CHART));
        let outputs = asked.tool_calls().iter().map(|call| ToolOutput::new(call, chart()));
        vendor.send(asked.resume(outputs.collect::<Vec<_>>())).await;
        let sent = vendor.last().body;
        assert_eq!(sent.matches(CHART_SENT).count(), 1 + asked.tool_calls().len(), "{id}");
        assert!(!sent.contains("files/f1"), "{id}");
    }
}

#[tokio::test]
async fn a_file_that_has_expired_fails_only_the_question_that_holds_it() {
    let denied = "You do not have permission to access the File f1 or it may not exist.";
    let cases = [
        (GEMINI, 403, json!({"message": denied, "status": "PERMISSION_DENIED"})),
        (CLAUDE, 404, json!({"message": "File not found: files/f1", "type": "not_found_error"})),
    ];
    for (id, status, error) in cases {
        let gone = || Answer::json(json!({"error": error})).status(status);
        let answers = [gone(), gone(), Answer::json(answering(id))];
        let vendor = Vendor::on(id, false, Server::new(answers));
        let file = || about(id.split('/').next().unwrap(), PDF);
        let error = vendor.model().call(file()).await.unwrap_err();
        assert_eq!((error.kind(), error.status()), (ErrorKind::BadRequest, Some(status)), "{id}");

        vendor.send(vendor.model().call(after(file()))).await;
        let sent = vendor.last().body;
        assert!(!sent.contains("files/f1") && sent.contains(CHART_SENT), "{id}");
    }
}
