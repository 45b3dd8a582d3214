//! OpenAI keeps nothing, and reasoning carries across steps all the same.

use haversack::{ErrorKind, Params, Protocol, Thinking, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{ANSWER, answering, calling, reasoning};
use crate::streamer::{self, with};
use crate::vendor::{GPT, GPT_CHAT, ROUTER, Vendor, both_ways, items, tide};

fn calling_after(reasoning: Value) -> Value {
    let mut reply = calling(GPT);
    reply["output"][0] = reasoning;
    reply
}

#[tokio::test]
async fn openai_is_told_to_store_nothing_unless_the_user_says_otherwise() {
    for (id, stream) in both_ways([GPT, GPT_CHAT]) {
        let vendor = Vendor::new(id, stream, [answering(id)]);
        vendor.ask().await;
        assert_eq!(vendor.last().json()["store"], false, "{id}");
        vendor.send(vendor.model().extra_body("store", true).call("When?")).await;
        assert_eq!(vendor.last().json()["store"], true, "{id}");
    }
    let vendor = Vendor::new(ROUTER, false, [answering(ROUTER)]);
    vendor.ask().await;
    assert_eq!(vendor.last().json().get("store"), None);
}

#[tokio::test]
async fn encrypted_reasoning_is_asked_of_a_model_that_reasons_and_goes_back() {
    for stream in [false, true] {
        let vendor = Vendor::new(GPT, stream, [calling(GPT), answering(GPT)]);
        vendor.send(vendor.question().run_tools()).await;
        assert_eq!(vendor.last().json()["include"], json!(["reasoning.encrypted_content"]));
        assert_eq!(vendor.conversation()[1], reasoning());
    }
    let vendor = Vendor::new("openai/gpt-4.1", false, [answering(GPT)]);
    vendor.ask().await;
    assert_eq!(vendor.last().json().get("include"), None);
}

#[tokio::test]
async fn reasoning_that_is_encrypted_only_in_the_last_event_goes_back() {
    let mut events = streamer::events(Protocol::OpenAiResponses, &calling(GPT));
    for event in events.iter_mut().filter(|event| event["item"]["type"] == "reasoning") {
        event["item"]["encrypted_content"] = Value::Null;
    }
    let vendor = Vendor::streaming(GPT, events);
    vendor.answer(&vendor.ask().await).await;
    assert_eq!(vendor.conversation()[1], reasoning());
}

#[tokio::test]
async fn reasoning_that_is_only_an_id_goes_back_only_to_a_server_that_stores() {
    let bare = with(&reasoning(), json!({"encrypted_content": null}));
    for stream in [false, true] {
        let vendor = Vendor::new(GPT, stream, [calling_after(bare.clone()), answering(GPT)]);
        let response = vendor.ask().await;
        vendor.answer(&response).await;
        let sent = vendor.conversation();
        assert_eq!(items(&sent).len(), 6);
        assert!(!sent.to_string().contains("Private"), "{sent}");

        let storing = vendor.model().extra_body("store", true);
        vendor.send(response.resume(response.execute_tools().await).model(storing)).await;
        assert_eq!(vendor.conversation()[1], bare);
    }
}

#[tokio::test]
async fn a_summary_that_is_refused_is_done_without() {
    let message = "Your organization must be verified to generate reasoning summaries.";
    let error =
        json!({"message": message, "param": "reasoning.summary", "code": "unsupported_value"});
    let refusal = Answer::json(json!({"error": error})).status(400);
    let think = |vendor: &Vendor| {
        let call = vendor.model().call("When?").tools(tools![tide]);
        call.params(Params::new().thinking(Thinking::High))
    };
    let vendor =
        Vendor::on(GPT, false, Server::new([refusal.clone(), Answer::json(answering(GPT))]));
    assert_eq!(vendor.send(think(&vendor)).await.text(), ANSWER);
    assert_eq!(vendor.last().json()["reasoning"], json!({"effort": "high"}));

    let vendor = Vendor::on(GPT, false, Server::new([refusal]));
    assert_eq!(think(&vendor).await.unwrap_err().kind(), ErrorKind::BadRequest);
    assert_eq!(vendor.requests().len(), 2);
}
