//! What an answer rests on.

use haversack::{Citation, Content, Event, History, Limits, Media, Message, Params, Response};
use serde_json::{Value, json};

use crate::fixtures::{answering, candidate, completion, message, output_message, response};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, both_ways, events_of};

const LEAD: &str = "La marée 🌊 says: ";
const CLAIM: &str = "high water is at six";
const URL: &str = "https://example.com/tables";

/// [`LEAD`] and [`CLAIM`], of which the claim is cited, with `shift` added to its place.
fn citing(id: &str, shift: u64) -> Value {
    let text = format!("{LEAD}{CLAIM}.");
    let start = LEAD.chars().count() as u64 + shift;
    let place = json!({"type": "url_citation", "url": URL, "title": "Tables", "start_index": start, "end_index": start + CLAIM.len() as u64});
    match id {
        GPT => {
            let mut said = output_message("msg_1", &text);
            said["content"][0]["annotations"] = json!([place]);
            response(json!([said]))
        }
        GPT_CHAT => {
            let annotation = json!({"type": "url_citation", "url_citation": place});
            completion(json!({"content": text, "annotations": [annotation]}), "stop")
        }
        CLAUDE => {
            let cited = json!({"type": "web_search_result_location", "url": URL, "title": "Tables", "cited_text": "six", "encrypted_index": "Private"});
            claudes(cited, "end_turn")
        }
        _ => {
            let start = LEAD.len() as u64 + shift;
            let segment =
                json!({"startIndex": start, "endIndex": start + CLAIM.len() as u64, "text": CLAIM});
            let mut reply =
                candidate(json!([{"text": "Hm.", "thought": true}, {"text": text}]), "STOP");
            reply["candidates"][0]["groundingMetadata"] = json!({
                "groundingChunks": [{"web": {"uri": "https://example.org"}}, {"web": {"uri": URL, "title": "Tables"}}],
                "groundingSupports": [{"segment": segment, "groundingChunkIndices": [1, 7]}],
            });
            reply
        }
    }
}

fn claudes(cited: Value, stop_reason: &str) -> Value {
    let blocks = json!([
        {"type": "text", "text": LEAD},
        {"type": "text", "text": CLAIM, "citations": [cited]},
        {"type": "text", "text": "."},
    ]);
    message(blocks, stop_reason)
}

fn cited(response: &Response) -> Vec<&str> {
    response.citations().into_iter().map(|citation| &response.text()[citation.span]).collect()
}

fn only(response: &Response) -> Citation {
    let [citation] = &response.citations()[..] else { panic!("{:?}", response.citations()) };
    citation.clone()
}

#[tokio::test]
async fn a_span_is_in_bytes_of_the_text_however_the_provider_counts() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, CLAUDE, GEMINI]) {
        let vendor = Vendor::new(id, stream, [citing(id, 0), answering(id)]);
        let response = vendor.ask().await;
        assert_eq!(cited(&response), [CLAIM], "{id}");
        let citation = only(&response);
        assert_eq!(citation.url.as_deref(), Some(URL), "{id}");
        assert_eq!(citation.title.as_deref(), Some("Tables"), "{id}");

        let saved = History::from_json(response.messages().to_json()).unwrap();
        assert_eq!(Vec::from_iter(saved.last().unwrap().citations()), [&citation], "{id}");
        assert!(vendor.send(response.resume("And low water?")).await.citations().is_empty());
    }
}

#[tokio::test]
async fn a_place_outside_the_text_gives_a_span_that_can_be_sliced() {
    for (id, stream) in both_ways([GPT, GPT_CHAT, GEMINI]) {
        let response = Vendor::new(id, stream, [citing(id, u64::MAX / 2)]).ask().await;
        // Gemini says the words too.
        assert_eq!(cited(&response), [if id == GEMINI { CLAIM } else { "" }], "{id}");
    }
}

#[tokio::test]
async fn a_stream_and_a_transcript_tell_of_each_citation() {
    let of = |events: Vec<Event>| {
        let citations = events.into_iter().filter_map(|event| match event {
            Event::Citation { citation, .. } => Some(*citation),
            _ => None,
        });
        citations.collect::<Vec<_>>()
    };
    for id in [GPT, GPT_CHAT, CLAUDE, GEMINI] {
        let vendor = Vendor::new(id, true, [citing(id, 0)]);
        let (events, response) = events_of(vendor.question()).await;
        assert_eq!(of(events), [only(&response)], "{id}");
        assert_eq!(of(response.transcript()), [only(&response)], "{id}");
    }
}

#[tokio::test]
async fn claude_cites_the_documents_that_it_was_given() {
    let place = json!({"type": "page_location", "document_index": 0, "document_title": "tides.pdf", "file_id": null, "cited_text": "HW 06:00", "start_page_number": 2, "end_page_number": 4});
    for stream in [false, true] {
        let vendor = Vendor::new(CLAUDE, stream, [claudes(place.clone(), "end_turn")]);
        let pdf = Media::new("application/pdf", b"%PDF-1.7").with_name("tides.pdf");
        let call = vendor.model().call(Content::from(pdf).with("When?"));
        let response = vendor.send(call.params(Params::new().citations(true))).await;
        assert_eq!(vendor.conversation()[0]["content"][0]["citations"], json!({"enabled": true}));

        let mut expected = Citation::new(LEAD.len()..LEAD.len() + CLAIM.len());
        expected.title = Some("tides.pdf".into());
        expected.document = Some(0);
        expected.quote = Some("HW 06:00".into());
        expected.pages = Some(2..4);
        assert_eq!(only(&response), expected);
    }
}

#[tokio::test]
async fn a_search_of_files_names_the_file() {
    let mut said = output_message("msg_1", "Marée haute.");
    said["content"][0]["annotations"] = json!([{"type": "file_citation", "file_id": "file-1", "filename": "tides.pdf", "index": 5}]);
    let found = only(&Vendor::new(GPT, false, [response(json!([said]))]).ask().await);
    assert_eq!((found.span, found.file_id.as_deref()), (6..6, Some("file-1")));

    let mut reply = citing(GEMINI, 0);
    reply["candidates"][0]["groundingMetadata"]["groundingChunks"][1] =
        json!({"retrievedContext": {"title": "tides.pdf", "text": "HW 06:00", "pageNumber": 3}});
    let found = only(&Vendor::new(GEMINI, false, [reply]).ask().await);
    assert_eq!((found.pages, found.quote.as_deref()), (Some(3..4), Some("HW 06:00")));
}

#[tokio::test]
async fn spans_follow_the_text_of_a_paused_reply_and_go_with_an_edit() {
    let place = json!({"type": "char_location", "document_index": 0, "cited_text": "six", "start_char_index": 0, "end_char_index": 3});
    let pieces = [claudes(place.clone(), "pause_turn"), claudes(place, "end_turn")];
    let response = Vendor::new(CLAUDE, false, pieces).ask().await;
    assert_eq!(cited(&response), [CLAIM, CLAIM]);
    assert_ne!(response.citations()[0].span, response.citations()[1].span);

    let edited: Message = response.messages().last().unwrap().with_text("Redacted.");
    assert_eq!(edited.citations().count(), 0);
}

#[tokio::test]
async fn one_long_source_cited_many_times_counts_against_the_limit() {
    let mut reply = citing(GEMINI, 0);
    let grounding = &mut reply["candidates"][0]["groundingMetadata"];
    grounding["groundingChunks"][1] = json!({"retrievedContext": {"text": "x".repeat(10_000)}});
    grounding["groundingSupports"][0]["groundingChunkIndices"] = json!(vec![1; 200]);
    let vendor = Vendor::new(GEMINI, false, [reply]);
    let mut limits = Limits::default();
    limits.reply_bytes = 1_000_000;
    let error = vendor.model().limits(limits).call("When?").await.unwrap_err();
    assert_eq!(error.kind(), haversack::ErrorKind::LimitExceeded);
}
