//! A user's message is a fact before any request, and counts once.

use haversack::hook::{self, BeforeModel, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{CancelToken, Context, Error, ErrorKind, Event, Input, Message, Outcome, Result};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::obedient::{self, said};
use crate::shop::{Desk, Shop, Way};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    a_reply_that_breaks_off_is_in_the_record_and_asked_for_again,
    a_reply_that_the_user_stops_stays,
    a_stream_that_is_dropped_keeps_its_text_in_the_record,
] each_way: [
    the_question_outlasts_a_failed_request_and_counts_once,
    a_held_response_can_be_resumed_again_after_a_failure,
    a_message_that_is_refused_does_not_fail_the_next,
    a_message_that_fails_for_another_reason_fails_one_more_turn_at_most,
    a_guard_judges_a_message_that_is_sent_again,
    a_message_that_a_hook_rewrites_counts_once_after_a_crash,
    a_known_id_gives_its_turn,
    a_known_id_waits_for_its_turn_to_end,
    an_invalid_input_is_not_stored,
]);

fn failing(kind: ErrorKind) -> ScriptedModel {
    let reply = ScriptedReply::new().text("Half a reply").usage(7, 3);
    ScriptedModel::new().reply(reply.error(Error::new(kind, "no")))
}

pub(crate) fn kinds(events: &[Event]) -> Vec<String> {
    events.iter().map(|event| json!(event)["type"].as_str().unwrap().to_owned()).collect()
}

async fn the_question_outlasts_a_failed_request_and_counts_once(shop: &Shop<'_>) -> Result<()> {
    for (id, input) in [("none", Input::none()), ("again", "Hello".into())] {
        let ctx = shop.context_of("ann", id).await;
        shop.run_in(&ctx.with_model(failing(ErrorKind::Server)), "Hello").await.unwrap_err();
        let restored = shop.call(&ctx, Input::none()).restore().await?;
        assert_eq!((said(restored.messages()), restored.outcome()), (vec!["Hello".into()], None));
        assert_eq!(kinds(&restored.transcript()).last().unwrap(), "failed");

        let run = shop.run_in(&ctx, input).await?;
        assert_eq!((run.text(), run.messages().len()), ("Noted.", 2));
        assert_eq!(run.total_usage().total_tokens(), 21, "the failed request was paid for");
        assert_eq!(shop.run_in(&ctx, "Hello").await?.messages().len(), 4, "it had its answer");
    }
    Ok(())
}

async fn a_held_response_can_be_resumed_again_after_a_failure(shop: &Shop<'_>) -> Result<()> {
    let ctx = shop.context().await;
    let first = shop.run_in(&ctx, "One").await?;
    let failed = first.resume(&ctx, "Two").model(failing(ErrorKind::Server));
    shop.way.finish(&ctx, failed).await.unwrap_err();
    let second = shop.way.finish(&ctx, first.resume(&ctx, "Two")).await?;
    assert_eq!(said(second.messages()), ["One", "Two"]);
    assert_eq!(&shop.backend.open().await.history(ctx.session()).await?, second.messages());
    Ok(())
}

async fn a_message_that_is_refused_does_not_fail_the_next(shop: &Shop<'_>) -> Result<()> {
    let guard = hook::on(|_: &Context<Desk>, before: &mut BeforeModel| {
        let is_bad = said(&before.request.history).contains(&"Huge".into());
        if is_bad { Err("too much".into()) } else { Ok(()) }
    });
    for kind in [ErrorKind::ContextLength, ErrorKind::BadRequest] {
        shop.run_with("Huge", |call| call.model(failing(kind))).await.unwrap_err();
    }
    shop.run_with("Huge", |call| call.hook(guard.clone())).await.unwrap_err();
    let run = shop.run_with("Small", |call| call.hook(guard)).await?;
    assert_eq!(said(run.messages()), ["Small"]);
    assert_eq!(kinds(&run.transcript()).iter().filter(|it| *it == "user_message").count(), 4);
    Ok(())
}

async fn a_known_id_gives_its_turn(shop: &Shop<'_>) -> Result<()> {
    let message = |id: &str, text: &str| Message::user(text).with_id(id);
    assert_eq!(shop.run(message("a", "log")).await?.text(), "logged");
    assert_eq!(shop.run(message("a", "log")).await?.text(), "logged");
    assert_eq!(shop.run(message("b", "ship")).await?.text(), "shipped");
    let earlier = shop.run(message("a", "log")).await?;
    assert_eq!((earlier.text(), earlier.messages().len()), ("logged", 4));
    assert_eq!(shop.desk.done(), ["logged", "shipped"]);
    let ctx = earlier.context();
    assert_eq!(earlier.resume(&ctx, "More").await.unwrap_err().kind(), ErrorKind::Conflict);
    assert_eq!(said(shop.run(message("c", "log")).await?.messages()), ["log", "ship", "log"]);
    Ok(())
}

async fn a_known_id_waits_for_its_turn_to_end(shop: &Shop<'_>) -> Result<()> {
    let message = || Message::user("wait").with_id("a");
    let run = |call: crate::shop::ShopCall| call.run_tools();
    let (first, second) = tokio::join!(shop.run_with(message(), run), async {
        shop.desk.arrival().await;
        let open = async {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
            shop.desk.open_door();
        };
        tokio::join!(shop.run_with(message(), run), open).0
    });
    assert_eq!([first?.text(), second?.text()], ["waited"; 2]);
    assert_eq!((shop.desk.done().len(), shop.model.requests().len()), (1, 2));
    Ok(())
}

async fn an_invalid_input_is_not_stored(shop: &Shop<'_>) -> Result<()> {
    let call = haversack::ToolCall::new("c", "log", "{}");
    let error = shop.run([Message::user("Go"), Message::assistant(call)]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidInput);
    assert_eq!(shop.run(Input::none()).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(shop.backend.open().await.list_all(shop.id("", "").app()).await?, []);
    Ok(())
}

async fn a_reply_that_breaks_off_is_in_the_record_and_asked_for_again(
    backend: &Backend,
) -> Result<()> {
    let shop = Shop::new(backend, Way::StreamedAgent);
    shop.run_with("Hello", |call| call.model(failing(ErrorKind::CutStream))).await.unwrap_err();
    let run = shop.run(Input::none()).await?;
    assert_eq!(shop.last_request().history.len(), 1);
    let transcript = run.transcript();
    let expected = ["user_message", "text", "reply_cut", "failed", "text", "reply_end", "outcome"];
    assert_eq!(kinds(&transcript), expected);
    assert_eq!(json!(transcript[1])["text"], "Half a reply");
    assert_eq!(json!(transcript[2])["is_kept"], false);
    assert_eq!(backend.open().await.transcript(&shop.id("ann", "s")).await?.events, transcript);
    Ok(())
}

/// A model that writes two words, knows what it has read, and then hangs.
fn hanging() -> haversack::Model {
    struct Hanging;
    impl haversack::Provider for Hanging {
        fn name(&self) -> &str {
            "hanging"
        }

        fn send<'a>(
            &'a self,
            _: &'a haversack::Request,
            reply: &'a mut haversack::ReplyBuilder,
        ) -> haversack::BoxFuture<'a, Result<()>> {
            Box::pin(async {
                reply.usage_mut().input_tokens = 40;
                reply.tool_call(Some("c"), "log")?;
                reply.text("Two words")?;
                std::future::pending().await
            })
        }
    }
    haversack::Model::from_provider(Hanging, "model")
}

async fn a_reply_that_the_user_stops_stays(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let token = CancelToken::new();
    let ctx = shop.context().await;
    let mut stream = shop.call(&ctx, "Hello").model(hanging()).cancel_on(&token).stream().await?;
    while !matches!(stream.next_event().await, Some(Ok(Event::Text { .. }))) {}
    token.cancel();
    let stopped = stream.finish().await?;

    for run in [stopped, shop.call(&ctx, Input::none()).restore().await?] {
        assert_eq!((run.outcome(), run.text()), (Some(&Outcome::Cancelled), "Two words"));
        assert_eq!(run.total_usage().input_tokens, 40);
        assert_eq!(kinds(&run.transcript()), ["user_message", "text", "reply_cut", "outcome"]);
    }
    shop.run(Input::none()).await?;
    let sent = shop.last_request().history;
    assert_eq!(&*sent.get(1).unwrap().text(), "Two words");
    assert!(sent.last().unwrap().is_nudge());
    assert_eq!((obedient::results(sent.iter()).len(), shop.desk.done().len()), (0, 0));
    Ok(())
}

async fn a_stream_that_is_dropped_keeps_its_text_in_the_record(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let ctx = shop.context().await;
    let mut stream = shop.call(&ctx, "Hello").model(hanging()).stream().await?;
    while !matches!(stream.next_event().await, Some(Ok(Event::Text { .. }))) {}
    drop(stream);

    let restored = shop.call(&ctx, Input::none()).restore().await?;
    assert_eq!(kinds(&restored.transcript()), ["user_message", "text", "reply_cut"]);
    assert_eq!((restored.outcome(), restored.total_usage().input_tokens), (None, 40));
    assert_eq!(shop.run(Input::none()).await?.messages().len(), 2);
    Ok(())
}

async fn a_message_that_fails_for_another_reason_fails_one_more_turn_at_most(
    shop: &Shop<'_>,
) -> Result<()> {
    for message in ["Poison", "Second"] {
        shop.run_with(message, |call| call.model(failing(ErrorKind::Auth))).await.unwrap_err();
    }
    assert_eq!(said(shop.run(Input::none()).await?.messages()), ["Second"]);
    Ok(())
}

async fn a_guard_judges_a_message_that_is_sent_again(shop: &Shop<'_>) -> Result<()> {
    let guard = hook::on(|ctx: &Context<Desk>, _: &mut UserMessage| {
        ctx.run().stop();
        Ok(())
    });
    for _ in 0..2 {
        let run = shop.run_with("Rude", |call| call.hook(guard.clone())).await?;
        assert_eq!((run.outcome(), run.messages().len()), (Some(&Outcome::Stopped), 1));
    }
    Ok(())
}

async fn a_message_that_a_hook_rewrites_counts_once_after_a_crash(shop: &Shop<'_>) -> Result<()> {
    let lower = hook::on(|_: &Context<Desk>, user: &mut UserMessage| {
        user.set_text(user.message.text().to_lowercase());
        Ok(())
    });
    let run = || shop.run_with("LOG; POLL", |call| call.hook(lower.clone()));
    tokio::select! {
        ended = run() => panic!("{ended:?}"),
        () = shop.desk.arrival() => {}
    }
    shop.desk.open_door();
    assert_eq!(said(run().await?.messages()), ["log; poll"]);
    assert_eq!(shop.desk.done(), ["logged", "polled", "polled"]);
    Ok(())
}
