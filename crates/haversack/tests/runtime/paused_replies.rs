//! A reply that the provider pauses, and goes on with when it is sent back.

use haversack::hook::{self, BeforeModel, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Call, Context, FinishReason, Input, Outcome, PartKind, Sessions, Source};
use haversack::{Message, Trim};

fn piece(word: &str) -> ScriptedReply {
    let page = |name: &str| PartKind::Source(Source::new(format!("https://{name}.example"), None));
    ScriptedReply::new().thought(word).text(word).part(page(word)).part(page("both"))
}

fn paused(word: &str) -> ScriptedReply {
    piece(word).finish_reason(FinishReason::Other("pause_turn".into()))
}

fn pausing() -> ScriptedModel {
    ScriptedModel::new().reply(paused("one")).reply(piece("two")).text("three")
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
    for again in [go_on().await.unwrap(), go_on().restore().await.unwrap()] {
        assert_eq!((again.text(), again.sources().count(), again.steps()), ("onetwo", 3, 2));
    }
}

#[tokio::test]
async fn a_prefill_is_no_piece_of_it() {
    let prefilled = vec![Message::user("Go"), Message::assistant("zero")];
    assert_eq!(pausing().model().call(prefilled).await.unwrap().text(), "onetwo");
}

#[tokio::test]
async fn a_piece_that_is_trimmed_away_still_counts() {
    let trim = hook::on(|ctx: &Context<()>, _: &mut BeforeModel| {
        ctx.run().trim_messages(Trim::Messages(2));
        Ok(())
    });
    let model = ScriptedModel::new().reply(paused("one")).reply(paused("two")).text("three");
    let ctx = Context::new(()).with_model(model);
    let ctx = ctx.with_session(Sessions::in_memory(), "app", "ann", "s");
    let response = Call::with_context(&ctx, "Go").hook(trim).await.unwrap();
    assert_eq!((response.text(), response.messages().len()), ("onetwothree", 3));
    let restored = Call::with_context(&ctx, Input::none()).restore().await.unwrap();
    assert_eq!(restored.text(), "onetwothree");
}

#[tokio::test]
async fn it_outlasts_a_message_that_is_rejected() {
    let guard = hook::on(|_: &Context<()>, user: &mut UserMessage| {
        if user.message.text() == "Rude" {
            user.reject("rude");
        }
        Ok(())
    });
    let ctx = Context::new(()).with_model(pausing());
    let cut = Call::with_context(&ctx, "Go").hook(guard).max_steps(1).await.unwrap();
    let rejected = cut.resume(&ctx, "Rude").await.unwrap();
    assert_eq!((rejected.text(), rejected.sources().count()), ("", 0));
    assert_eq!(rejected.resume(&ctx, Input::none()).await.unwrap().text(), "onetwo");
}
