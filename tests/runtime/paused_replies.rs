//! A reply that the provider pauses, and goes on with when it is sent back.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Call, Context, FinishReason, Input, Outcome, PartKind, Sessions, Source};

fn piece(word: &str) -> ScriptedReply {
    let page = |name: &str| PartKind::Source(Source::new(format!("https://{name}.example"), None));
    ScriptedReply::new().thought(word).text(word).part(page(word)).part(page("both"))
}

fn pausing() -> ScriptedModel {
    let paused = piece("one").finish_reason(FinishReason::Other("pause_turn".into()));
    ScriptedModel::new().reply(paused).reply(piece("two")).text("three")
}

#[tokio::test]
async fn its_thoughts_and_sources_are_those_of_all_its_pieces() {
    let response = pausing().model().call("Go").await.unwrap();
    assert_eq!((response.text(), &*response.thoughts()), ("onetwo", "one\n\ntwo"));
    let urls: Vec<_> = response.sources().map(|source| &*source.url).collect();
    assert_eq!(urls, ["https://one.example", "https://both.example", "https://two.example"]);

    let next = response.resume("More").await.unwrap();
    assert_eq!((next.text(), next.sources().count()), ("three", 0));
}

#[tokio::test]
async fn it_goes_on_after_a_limit() {
    let cut = pausing().model().call("Go").max_steps(1).await.unwrap();
    assert_eq!(cut.outcome(), Some(&Outcome::StepLimit));
    assert_eq!(cut.resume(Input::none()).await.unwrap().text(), "onetwo");
}

#[tokio::test]
async fn it_goes_on_in_a_session_that_is_loaded_again() {
    let ctx = Context::new(()).with_model(pausing());
    let ctx = ctx.with_session(Sessions::in_memory(), "app", "ann", "s");
    Call::with_context(&ctx, "Go").max_steps(1).await.unwrap();
    let go_on = || Call::with_context(&ctx, Input::none());

    assert_eq!(go_on().await.unwrap().text(), "onetwo");
    assert_eq!(go_on().await.unwrap().steps(), 2);
}
