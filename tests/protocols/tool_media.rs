//! Media from a tool that the model would refuse.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haversack::{
    Content, ErrorKind, Format, History, Media, MediaSource, Message, ToolCall, ToolResult,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::fixtures::{ANSWER, BREST, answering, png_of};
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, protocol_of};

const ALL: [&str; 4] = [GPT, GPT_CHAT, CLAUDE, GEMINI];
const ROUTED_CLAUDE: &str = "openrouter/anthropic/claude-haiku-4.5";

/// A stored history with a step for each piece of media.
fn history(files: &[Media]) -> History {
    let mut history = History::from(vec![Message::user("Show me.")]);
    for (step, file) in files.iter().enumerate() {
        let call = ToolCall::new(format!("call_{step}"), "tide", BREST);
        let result = ToolResult::new(&call, file.clone());
        history.extend([Message::assistant(call), Message::tool_results([result])]);
    }
    History::from_json(history.to_json()).unwrap()
}

async fn body(id: &str, file: &Media) -> String {
    let vendor = Vendor::new(id, false, [answering(id)]);
    let response = vendor.send(vendor.model().call(history(std::slice::from_ref(file)))).await;
    assert_eq!((response.text(), vendor.requests().len()), (ANSWER, 1));
    vendor.last().body
}

async fn assert_noted(id: &str, file: &Media, why: &str) {
    let body = body(id, file).await;
    assert!(body.contains("omitted: ") && body.contains(why), "{id}, {file:?}: {body:.900}");
    assert!(
        !body.contains("base64\"") && !body.contains("base64,") && !body.contains("inlineData")
    );
}

fn jpeg(width: u16, height: u16) -> Vec<u8> {
    let metadata = [&[0xFF, 0xE1, 0x10, 0x02][..], &[0; 0x1000]].concat();
    let frame = [&[0xFF, 0xC0, 0, 11, 8][..], &height.to_be_bytes(), &width.to_be_bytes()].concat();
    [&[0xFF, 0xD8][..], &metadata, &frame, &[1, 1, 0x11, 0, 0xFF, 0xD9]].concat()
}

#[tokio::test]
async fn what_no_model_can_read_becomes_a_note_that_says_why() {
    for id in ALL {
        for (file, why) in [
            (Media::new("image/svg+xml", "<svg/>"), "takes only image/png"),
            (Media::new("image/png", b""), "empty"),
            (Media::new("image/png", "<html>Not found</html>"), "not of that type"),
            (Media::new("application/pdf", "<html>Not found</html>"), "not of that type"),
            (Media::from_source("image/png", MediaSource::Base64("%%%".into())), "not valid"),
            (Media::new("application/zip", b"PK\x03\x04"), "cannot read"),
        ] {
            assert_noted(id, &file, why).await;
        }
    }
}

#[tokio::test]
async fn each_model_has_its_own_limits_on_every_route() {
    let heavy = Media::new("image/png", [png_of(16, 16), vec![0; 4_000_000]].concat());
    let tall = Media::new("image/png", png_of(16, 9_000));
    let wide = Media::new("image/jpeg", jpeg(8_001, 16));
    for (file, why) in [(heavy, "bytes"), (tall, "16 × 9000"), (wide, "8001 × 16")] {
        assert_noted(CLAUDE, &file, why).await;
        assert_noted(ROUTED_CLAUDE, &file, why).await;
        assert!(!body(GPT, &file).await.contains("omitted"));
    }
    let sound = Media::new("audio/ogg", "OggS");
    for id in [GPT, GPT_CHAT, CLAUDE] {
        assert_noted(id, &sound, "cannot read").await;
    }
    assert!(body(GEMINI, &sound).await.contains("inlineData"));
    let chart = Media::new("image/png", png_of(16, 16));
    assert_noted("groq/openai/gpt-oss-120b", &chart, "reads no images").await;
}

#[tokio::test]
async fn a_good_image_is_sent_under_its_true_type() {
    for id in ALL {
        for (claimed, bytes, sent) in [
            ("image/png", png_of(8_000, 8_000), "image/png"),
            ("image/jpeg", jpeg(640, 480), "image/jpeg"),
            ("image/png", jpeg(640, 480), "image/jpeg"),
            ("application/octet-stream", png_of(16, 16), "image/png"),
        ] {
            let body = body(id, &Media::new(claimed, &bytes)).await;
            assert!(body.contains(&STANDARD.encode(&bytes)) && body.contains(sent), "{id}");
            assert!(claimed == sent || !body.contains(claimed), "{id}");
        }
    }
}

#[tokio::test]
async fn media_that_only_the_server_finds_bad_is_left_out_and_newer_media_still_goes() {
    let gone = Media::url("https://example.com/gone.png");
    let good = Media::url("https://example.com/good.png");
    for id in ALL {
        for (files, requests, has_good) in [
            (vec![gone.clone()], 2, false),
            (vec![gone.clone(), good.clone()], 2, true),
            (vec![good.clone(), gone.clone()], 3, false),
        ] {
            let server = Server::with(move |sent, _| match sent.body.contains("gone.png") {
                true => Answer::json(json!({"error": {"message": "Cannot fetch it."}})).status(400),
                false => Answer::json(answering(id)),
            });
            let vendor = Vendor::on(id, false, server);
            let response = vendor.send(vendor.model().call(history(&files))).await;
            assert_eq!(vendor.requests().len(), requests, "{id}");
            assert_eq!(vendor.last().body.contains("good.png"), has_good, "{id}");
            assert!(vendor.last().body.contains("omitted: the provider refused"));
            assert!(response.messages().to_json().contains("gone.png"));
        }
    }
}

#[tokio::test]
async fn a_refusal_for_another_reason_is_still_an_error() {
    let refusal = Answer::json(json!({"error": {"message": "No such model."}})).status(400);
    let vendor = Vendor::on(CLAUDE, false, Server::new([refusal]));
    let files = [Media::new("image/png", png_of(16, 16))];
    let error = vendor.model().call(history(&files)).await.unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::BadRequest, "No such model."));
    assert_eq!(vendor.requests().len(), 2);
}

#[tokio::test]
async fn a_users_media_that_has_expired_fails_only_its_own_turn() {
    let photo = Content::from("What is this?").with(Media::url("https://example.com/gone.png"));
    let turns = [Message::user(photo), Message::assistant("A buoy."), Message::user("Thanks.")];
    for id in ALL {
        let server = Server::with(move |sent, _| match sent.body.contains("gone.png") {
            true => Answer::json(json!({"error": {"message": "Cannot fetch it."}})).status(400),
            false => Answer::json(answering(id)),
        });
        let vendor = Vendor::on(id, false, server);
        let error = vendor.model().call(turns[0].clone()).await.unwrap_err();
        assert_eq!((error.kind(), vendor.requests().len()), (ErrorKind::BadRequest, 1), "{id}");

        let response = vendor.send(vendor.model().call(turns.to_vec())).await;
        assert!(vendor.last().body.contains("omitted: the provider refused"), "{id}");
        assert!(response.messages().to_json().contains("gone.png"));
    }
}

#[tokio::test]
async fn an_answer_is_never_asked_for_again_without_its_document() {
    let invoice = Content::from("The total?").with(Media::url("https://example.com/invoice.png"));
    for id in ALL {
        let refusal = Answer::json(json!({"error": {"message": "Cannot fetch it."}})).status(400);
        let invalid = Wire { protocol: protocol_of(id), stream: false }.text("Many.");
        let vendor = Vendor::on(id, false, Server::new([invalid, refusal]));
        let number = Format::parser("Digits alone.", |text| text.parse::<u32>()).retries(1);
        let error = vendor.model().call(invoice.clone()).format_with(number).await.unwrap_err();
        assert_eq!((error.kind(), vendor.requests().len()), (ErrorKind::BadRequest, 2), "{id}");
        assert!(vendor.last().body.contains("invoice.png"), "{id}");
    }
}

#[tokio::test]
async fn a_passing_refusal_costs_no_media() {
    let server = Server::new([Answer::new(409, ""), Answer::json(answering(CLAUDE))]);
    let vendor = Vendor::on(CLAUDE, false, server);
    let retry = haversack::Retry::new().initial_delay(std::time::Duration::ZERO);
    let files = [Media::new("image/png", png_of(16, 16))];
    vendor.model().retry(retry).call(history(&files)).await.unwrap();
    assert_eq!(vendor.requests()[0].body, vendor.requests()[1].body);
}
