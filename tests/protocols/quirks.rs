//! A server that its user describes.

use haversack::quirks::{IdRule, Param, Quirks, Reasoning};
use haversack::{ErrorKind, History, Message, Model, Params, Thinking, tools};
use serde_json::json;

use crate::fixtures::{answering, calling};
use crate::vendor::{MISTRAL, ROUTER, Vendor, tide};

fn described(vendor: &Vendor, quirks: Quirks) -> Model {
    Model::from_provider(vendor.gateway("acme").quirks(quirks), "small")
}

#[tokio::test]
async fn what_is_stated_shapes_the_request() {
    let vendor = Vendor::new(ROUTER, true, [calling(ROUTER), answering(ROUTER)]);
    let quirks = Quirks::new()
        .max_completion_tokens(true)
        .random_seed(true)
        .stream_options(false)
        .strict_tools(true)
        .ids(IdRule::NineAlphanumerics)
        .reasoning(Reasoning::Template)
        .refused(&[Param::TopK]);
    let params = Params::new().max_tokens(50).seed(7).thinking(Thinking::Off);
    let model = described(&vendor, quirks).params(params);
    vendor.send(model.call("When?").tools(tools![tide]).run_tools()).await;

    let body = vendor.last().json();
    assert_eq!([&body["max_completion_tokens"], &body["random_seed"]], [50, 7]);
    assert_eq!(body.get("stream_options"), None);
    assert_eq!(body["tools"][0]["function"]["strict"], true);
    assert_eq!(body["chat_template_kwargs"], json!({"enable_thinking": false}));
    assert_eq!(body["messages"][2]["tool_call_id"].as_str().unwrap().len(), 9);

    let error = vendor.refusal(model.call("When?").params(Params::new().top_k(3))).await;
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[tokio::test]
async fn a_server_can_be_like_a_built_in_one() {
    let vendor = Vendor::new(MISTRAL, false, [answering(MISTRAL)]);
    for model in [vendor.model(), described(&vendor, Quirks::of("mistral").unwrap())] {
        vendor.send(model.call("When?").params(Params::new().seed(7))).await;
        assert_eq!(vendor.last().json()["random_seed"], 7);
    }
    assert_eq!(Quirks::of("mistrel"), None);
}

#[tokio::test]
async fn a_history_that_was_written_for_other_quirks_is_written_anew() {
    let vendor = Vendor::new(ROUTER, false, [answering(ROUTER)]);
    let turn = [Message::user("When?"), Message::assistant("Six."), Message::system("Be brief.")];
    let history: History = turn.into_iter().cycle().take(10).collect();
    for (is_taken, role) in [(true, "system"), (false, "user")] {
        let model = described(&vendor, Quirks::new().late_system(is_taken));
        vendor.send(model.call(history.clone())).await;
        assert_eq!(vendor.conversation()[2]["role"], role);
    }
}
