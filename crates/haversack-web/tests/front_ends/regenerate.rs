//! A new answer does not make tools run a second time behind the model's back.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, SessionId, Sessions, tool, tools};
use haversack_web::Chat;
use http::Request;
use http_body_util::BodyExt;
use serde_json::{Value, json};

/// Send the parcel.
#[tool]
fn ship(ctx: Context, is_last_word: bool) -> &'static str {
    if is_last_word {
        ctx.run().stop();
    }
    "Shipped."
}

struct Shop {
    chat: Chat,
    sessions: Sessions,
}

impl Shop {
    fn new(script: &ScriptedModel) -> Self {
        let clerk = Agent::new("clerk").model(script).tools(tools![ship]);
        Self { chat: Chat::new(clerk), sessions: Sessions::in_memory() }
    }

    fn context(&self, id: &str) -> Context {
        Context::new(()).with_session(&self.sessions, "shop", "u1", id)
    }

    async fn send(&self, id: &str, trigger: &str) -> String {
        let message = json!({"id": id, "role": "user", "parts": [{"type": "text", "text": "Go."}]});
        let named = (trigger == "regenerate-message").then(|| format!("{id}-reply"));
        let body =
            json!({"id": "c1", "messages": [message], "trigger": trigger, "messageId": named});
        let response = self.chat.ai_sdk(post(body), |id| self.context(id)).await;
        String::from_utf8(response.into_body().collect().await.unwrap().to_bytes().into()).unwrap()
    }

    /// What is stored, as the text or the result of each message.
    async fn said(&self) -> Vec<String> {
        let history = self.sessions.history(&SessionId::new("shop", "u1", "c1")).await.unwrap();
        let texts = history.iter().map(|it| it.results().next().map_or(it.text(), |it| it.text()));
        texts.map(String::from).collect()
    }
}

fn post(body: Value) -> Request<String> {
    let request = Request::post("/chat").header("content-type", "application/json");
    request.body(body.to_string()).unwrap()
}

fn shipping(is_last_word: bool) -> ScriptedModel {
    ScriptedModel::new().call("ship", json!({"is_last_word": is_last_word}))
}

#[tokio::test]
async fn the_steps_whose_tools_have_run_stay_for_the_model_and_on_the_page() {
    let shop = Shop::new(&shipping(false).text("Gone.").text("On its way.").text("Sent."));
    shop.send("m1", "submit-message").await;
    for answer in ["On its way.", "Sent."] {
        let page = shop.send("m1", "regenerate-message").await;
        assert!(page.contains("Shipped.") && !page.contains("Gone."), "{page}");
        assert_eq!(shop.said().await, ["Go.", "", "Shipped.", answer]);
    }
}

#[tokio::test]
async fn a_turn_that_ended_with_its_tools_is_given_an_answer() {
    for is_last in [true, false] {
        let script = if is_last { shipping(true) } else { shipping(true).text("Later.") };
        let shop = Shop::new(&script.text("Sent."));
        shop.send("m1", "submit-message").await;
        if !is_last {
            shop.send("m2", "submit-message").await;
        }
        shop.send("m1", "regenerate-message").await;
        assert_eq!(shop.said().await, ["Go.", "", "Shipped.", "Sent."]);
    }
}

#[tokio::test]
async fn a_rewind_of_ag_ui_with_the_same_words_keeps_them_too() {
    let shop = Shop::new(&shipping(false).text("Gone.").text("Sent."));
    for rewinds in [false, true] {
        let body = json!({
            "threadId": "c1",
            "runId": format!("r-{rewinds}"),
            "messages": [{"id": "m1", "role": "user", "content": "Go."}],
            "forwardedProps": {"rewind": rewinds},
        });
        let response = shop.chat.ag_ui(post(body), |id| shop.context(id)).await;
        response.into_body().collect().await.unwrap();
    }
    assert_eq!(shop.said().await, ["Go.", "", "Shipped.", "Sent."]);
}
