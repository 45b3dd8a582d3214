//! A search on the provider's side, and its sources.

use haversack::{ErrorKind, Event, Outcome, Params, Source};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, answering, candidate, completion, message, output_message, response,
};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, both_ways, events_of, items};

const TABLES: &str = "https://example.com/tables";
const HARBOUR: &str = "https://example.org/harbour";

fn search() -> Params {
    Params::new().web_search(true)
}

fn sources() -> [Source; 2] {
    [Source::new(TABLES, Some("Tide tables".into())), Source::new(HARBOUR, Some("Harbour".into()))]
}

fn claudes_search() -> [Value; 3] {
    let found = |url, title| json!({"type": "web_search_result", "url": url, "title": title, "encrypted_content": "PrivatePage"});
    let citation = json!({"type": "web_search_result_location", "url": TABLES, "title": "Tide tables", "cited_text": "six", "encrypted_index": "PrivateIndex"});
    let pages = [found(TABLES, "Tide tables"), found(HARBOUR, "Harbour")];
    [
        json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "high water"}}),
        json!({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": pages}),
        json!({"type": "text", "text": ANSWER, "citations": [citation]}),
    ]
}

/// An answer from two pages, of which the first is named twice.
fn searching(id: &str) -> Value {
    let pages = [(TABLES, "Tide tables"), (HARBOUR, "Harbour"), (TABLES, "Tide tables")];
    match id {
        GPT => {
            let action = json!({"type": "search", "query": "high water", "sources": [{"type": "url", "url": TABLES}]});
            let mut said = output_message("msg_1", ANSWER);
            let cite = |(url, title)| json!({"type": "url_citation", "url": url, "title": title});
            said["content"][0]["annotations"] = json!(pages.map(cite));
            response(
                json!([{"type": "web_search_call", "id": "ws_Private", "status": "completed", "action": action}, said]),
            )
        }
        GPT_CHAT => {
            let cite = |(url, title)| json!({"type": "url_citation", "url_citation": {"url": url, "title": title}});
            completion(json!({"content": ANSWER, "annotations": pages.map(cite)}), "stop")
        }
        CLAUDE => message(json!(claudes_search()), "end_turn"),
        _ => {
            let mut reply = candidate(json!([{"text": ANSWER}]), "STOP");
            let chunks = pages.map(|(url, title)| json!({"web": {"uri": url, "title": title}}));
            reply["candidates"][0]["groundingMetadata"] = json!({"groundingChunks": chunks});
            reply
        }
    }
}

#[tokio::test]
async fn a_search_is_asked_for_and_gives_each_source_once() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI]) {
        let vendor = Vendor::new(id, stream, [searching(id)]);
        let response = vendor.send(vendor.model().call("When?").params(search())).await;
        let (field, wish) = match id {
            GPT => ("tools", json!([{"type": "web_search"}])),
            GPT_CHAT => ("web_search_options", json!({})),
            CLAUDE => ("tools", json!([{"type": "web_search_20250305", "name": "web_search"}])),
            _ => ("tools", json!([{"googleSearch": {}}])),
        };
        assert_eq!(vendor.last().json()[field], wish, "{id}");
        assert_eq!((response.text(), response.tool_calls().len()), (ANSWER, 0), "{id}");
        assert_eq!(response.sources().cloned().collect::<Vec<_>>(), sources(), "{id}");
    }
}

#[tokio::test]
async fn a_stream_has_an_event_for_each_source() {
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, true, [searching(id)]);
        let (events, _) = events_of(vendor.question().params(search())).await;
        let named = events.into_iter().filter_map(|event| match event {
            Event::Source { source, .. } => Some(source),
            Event::ToolCallStart { .. } => panic!("{id}: the search is not the program's call"),
            _ => None,
        });
        assert_eq!(named.collect::<Vec<_>>(), sources(), "{id}");
    }
}

#[tokio::test]
async fn the_records_of_a_search_go_back_only_to_the_model_that_made_it() {
    for (id, stream) in both_ways([GPT, CLAUDE]) {
        let vendor = Vendor::new(id, stream, [searching(id), answering(id)]);
        let response = vendor.send(vendor.question().params(search())).await;
        vendor.send(response.resume("And low water?")).await;
        match id {
            GPT => assert_eq!(vendor.conversation()[1], searching(id)["output"][0]),
            _ => assert_eq!(items(&vendor.conversation()[1]["content"]), claudes_search()),
        }

        let other = Vendor::new(GEMINI, stream, [answering(GEMINI)]);
        other.send(response.resume("And low water?").model(other.model())).await;
        assert_eq!(other.conversation()[1]["parts"], json!([{"text": ANSWER}]));
    }
}

fn paused() -> Value {
    let [call, ..] = claudes_search();
    message(json!([{"type": "text", "text": "Searching. "}, call]), "pause_turn")
}

#[tokio::test]
async fn a_paused_search_is_sent_back_as_it_is_and_goes_on() {
    for stream in [false, true] {
        let rest = message(json!(claudes_search()[1..]), "end_turn");
        let vendor = Vendor::new(CLAUDE, stream, [paused(), rest]);
        let response = vendor.send(vendor.question().params(search())).await;
        assert_eq!(response.text(), format!("Searching. {ANSWER}"));
        assert_eq!(response.sources().count(), 2);
        let sent = vendor.conversation();
        assert_eq!(
            items(&sent)[1..],
            [json!({"role": "assistant", "content": paused()["content"]})]
        );
    }
}

#[tokio::test]
async fn a_search_that_was_left_paused_is_not_sent_again() {
    let vendor = Vendor::new(CLAUDE, false, [paused(), answering(CLAUDE)]);
    let response = vendor.send(vendor.question().params(search()).max_steps(1)).await;
    assert_eq!(response.outcome(), Some(&Outcome::StepLimit));
    assert_eq!(response.text(), "Searching. ");
    vendor.send(response.resume("Never mind.")).await;
    assert_eq!(
        vendor.conversation()[1]["content"],
        json!([{"type": "text", "text": "Searching. "}])
    );
}

#[tokio::test]
async fn a_model_that_cannot_search_says_so() {
    for id in ["google/gemini-2.5-flash", "mistral/mistral-small-latest"] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let error = vendor.refusal(vendor.question().params(search())).await;
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("web_search"));
    }
}
