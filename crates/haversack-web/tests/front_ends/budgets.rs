//! A budget that is used up.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Budget, Context, Price, Sessions, Usd};
use haversack_web::Chat;
use http::Request;
use http_body_util::BodyExt;
use serde_json::json;

#[tokio::test]
async fn the_browser_is_told_and_can_try_again_once_there_is_more() {
    let script = ScriptedModel::new().text("Brest.");
    let model = script.model().price(Price::per_million(Usd::dollars(1), Usd::dollars(1)));
    let chat = Chat::new(Agent::<()>::new("guide").model(model));
    let sessions = Sessions::in_memory();
    let answer = async |dollars, request: Request<String>| {
        let budget = Budget::new(&sessions, "month", Usd::dollars(dollars));
        let ctx = Context::new(()).with_budget(&budget);
        let response = chat.ai_sdk(request, |id| ctx.with_session(&sessions, "shop", "u1", id));
        let body = response.await.into_body().collect().await.unwrap().to_bytes();
        String::from_utf8(body.into()).unwrap()
    };
    let post = |message| {
        let body = json!({"id": "c1", "messages": [message]}).to_string();
        Request::post("/chat").header("content-type", "application/json").body(body).unwrap()
    };
    let get = |path: &str| Request::get(path).body(String::new()).unwrap();
    let again = || post(json!({"id": "m1-reply", "role": "assistant", "parts": []}));

    let asks = json!({"id": "m1", "role": "user", "parts": [{"type": "text", "text": "A port?"}]});
    for (dollars, request) in
        [(0, post(asks)), (0, again()), (9, get("/c1/messages")), (9, get("/c1/stream"))]
    {
        let shown = answer(dollars, request).await;
        assert!(shown.contains(r#""ending":"budget""#) && shown.contains("used up"), "{shown}");
    }
    assert!(script.requests().is_empty(), "only looking spends nothing");

    let shown = answer(9, again()).await;
    assert!(shown.contains("Brest.") && shown.contains(r#""ending":"finished""#), "{shown}");
    answer(9, again()).await;
    assert_eq!(script.requests().len(), 1);
}
