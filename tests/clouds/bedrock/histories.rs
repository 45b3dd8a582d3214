//! What a conversation becomes.

use haversack::{
    Content, ErrorKind, Media, Message, Params, Part, Result, Role, ToolCall, ToolResult, tools,
};
use haversack_testkit::property::seeded;
use rand::RngExt;
use serde_json::Value;

use super::{ARN, CLAUDE, LLAMA, NOVA, model, outline, server, text};
use crate::tide;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn pdf(name: &str) -> Media {
    Media::new("application/pdf", "%PDF-1.7").with_name(name)
}

fn step(id: &str, result: impl Into<Content>) -> Vec<Message> {
    let call = ToolCall::new(id, "tide", r#"{"port":"Brest"}"#);
    let result = Message::tool_results([ToolResult::new(&call, result)]);
    vec![Message::assistant([Part::from(call)]), result]
}

async fn sent(name: &str, messages: Vec<Message>, has_tools: bool) -> Result<Value> {
    let server = server([text("Hello")]);
    let model = model(name, &server);
    let call = model.call(messages);
    if has_tools { call.tools(tools![tide]).await } else { call.await }?;
    Ok(server.requests()[0].json())
}

#[tokio::test]
async fn a_tools_media_goes_where_the_model_takes_it() {
    let result = Content::from(Media::new("image/png", PNG))
        .with(pdf("chart.pdf"))
        .with(Media::url("https://example.com/far.png"));
    let history = [vec![Message::user("Hi")], step("a", result)].concat();
    for (name, inside, after) in [
        (CLAUDE, 3, "u:toolResult,cachePoint"),
        (NOVA, 2, "u:toolResult,text,document"),
        ("us.mistral.pixtral-large-2502-v1:0", 2, "u:toolResult a:text u:text,image"),
    ] {
        let request = sent(name, history.clone(), true).await.unwrap();
        assert_eq!(outline(&request), format!("u:text a:toolUse {after}"));
        let content = request["messages"][2]["content"][0]["toolResult"]["content"].as_array();
        assert_eq!(content.unwrap().len(), inside, "{name}");
        assert!(content.unwrap()[0]["text"].as_str().unwrap().contains("image/png omitted"));
    }
}

#[tokio::test]
async fn a_users_media_is_sent_or_refused() {
    let files =
        Content::from(pdf("Q3  report_v2.pdf")).with(pdf("Q3 report v2.pdf")).with(pdf("潮"));
    let request = sent(CLAUDE, vec![Message::user(files)], false).await.unwrap();
    assert_eq!(outline(&request), "u:document,document,document,text,cachePoint");
    let names = [0, 1, 2].map(|at| &request["messages"][0]["content"][at]["document"]["name"]);
    assert_eq!(names, ["Q3 report v2 pdf", "Q3 report v2 pdf (2)", "Document"]);

    let film = || vec![Message::user(Media::url("s3://films/tide.mp4"))];
    let request = sent(NOVA, film(), false).await.unwrap();
    let source = &request["messages"][0]["content"][0]["video"]["source"];
    assert_eq!(source["s3Location"]["uri"], "s3://films/tide.mp4");
    let far = vec![Message::user(Media::url("https://example.com/far.png"))];
    for (name, messages) in [(CLAUDE, film()), (NOVA, far)] {
        assert_eq!(sent(name, messages, false).await.unwrap_err().kind(), ErrorKind::Unsupported);
    }
}

#[tokio::test]
async fn documents_are_marked_for_citing_on_request() {
    let server = server([text("Hello")]);
    let files = Content::from("Read.").with(pdf("a")).with(Media::new("text/markdown", "# Tides"));
    model(CLAUDE, &server).params(Params::new().citations(true)).call(files).await.unwrap();
    let blocks = &server.requests()[0].json()["messages"][0]["content"];
    assert_eq!([1, 2].map(|at| &blocks[at]["document"]["citations"]["enabled"]), [true; 2]);
    assert_eq!(blocks[2]["document"]["source"]["text"], "# Tides");
}

#[tokio::test]
async fn without_tools_earlier_calls_are_told_in_words() {
    let history = [vec![Message::user("Hi")], step("a", "Six."), vec![Message::user("So?")]];
    let request = sent(LLAMA, history.concat(), false).await.unwrap();
    assert_eq!(outline(&request), "u:text a:text u:text,text");
    assert_eq!(request["messages"][2]["content"][0]["text"], "[`tide` gave: Six.]");
}

/// The rules are those of `check.py`; here only that turns alternate and ids differ.
#[tokio::test]
async fn any_history_makes_a_request_that_converse_takes() {
    let long_id = "x".repeat(65);
    for seed in 0..60 {
        let mut random = seeded(seed);
        let mut history = Vec::new();
        for _ in 0..1 + random.random_range(0..8) {
            history.extend(match random.random_range(0..9) {
                0 => vec![Message::user(" \n")],
                1 => vec![Message::user(pdf("same"))],
                2 => vec![Message::assistant("Well. ")],
                3 => vec![Message::assistant("")],
                4 => vec![Message::system("Mind the rocks.")],
                5 => step("functions.tide:0", ""),
                6 => step(&long_id, pdf("same")),
                7 => step("with space", Media::new("image/png", PNG)),
                _ => vec![Message::user(Media::new("text/csv", "a,b"))],
            });
        }
        if !history.iter().any(|it| it.role() == Role::User && !it.text().trim().is_empty()) {
            history.insert(if seed % 2 == 0 { 0 } else { history.len() }, Message::user("Hi"));
        }
        let name = [CLAUDE, NOVA, LLAMA, ARN][seed as usize % 4];
        let request = sent(name, history, seed % 3 > 0).await.unwrap();
        let outline = outline(&request);
        let mut turns = outline.split(' ').zip(["u:", "a:"].into_iter().cycle());
        assert!(turns.all(|(turn, role)| turn.starts_with(role) && turn != role), "{outline}");
        let messages = request["messages"].as_array().unwrap();
        let blocks = messages.iter().flat_map(|message| message["content"].as_array().unwrap());
        let ids = Vec::from_iter(blocks.filter_map(|it| it["toolUse"]["toolUseId"].as_str()));
        assert_eq!(ids.len(), ids.iter().collect::<std::collections::HashSet<_>>().len());
    }
}

#[tokio::test]
async fn each_request_begins_as_the_one_before_it_did() {
    let mut history = vec![Message::system("Be brief."), Message::user(pdf("same"))];
    let mut before = String::new();
    for id in ["a", "a", "with space"] {
        history.extend(step(id, pdf("same")));
        let request = sent(CLAUDE, history.clone(), true).await.unwrap().to_string();
        assert!(request.starts_with(&before));
        before = request[..request.rfind(r#",{"cachePoint""#).unwrap()].to_owned();
    }
}
