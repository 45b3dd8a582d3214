use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, CancelToken, Content, Error, ErrorKind, Media, Message, Result, Sessions};
use haversack::{Input, tool, tools};
use serde_json::json;

use crate::{last_request, results, said, session};

/// Take a photo.
#[tool]
fn photo() -> Content {
    Content::from("A photo.").with(Media::new("image/png", b"broken"))
}

/// Fetch a page.
#[tool]
fn page() -> &'static str {
    "A lewd page."
}

/// Calls both tools, and fails with `kind` on any request that has `poison`.
fn refusing(poison: &'static str, kind: ErrorKind) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| match request.history.len() {
        _ if request.history.to_json().contains(poison) => failure(Error::new(kind, "no")),
        1 => ScriptedReply::new().call("photo", json!({})).call("page", json!({})),
        _ => ScriptedReply::new().text("Done."),
    })
}

fn failure(error: Error) -> ScriptedReply {
    ScriptedReply::new().error(error)
}

fn scout() -> Agent {
    Agent::new("scout").tools(tools![photo, page])
}

#[tokio::test]
async fn a_result_that_the_provider_refuses_fails_no_later_turn() -> Result<()> {
    for (poison, kind, kept) in
        [("image/png", ErrorKind::BadRequest, 1), ("lewd", ErrorKind::Refusal, 0)]
    {
        let sessions = Sessions::in_memory();
        let model = refusing(poison, kind);
        let ctx = session(&sessions, &model);
        assert_eq!(scout().run(&ctx, "Look.").await.unwrap_err().kind(), kind);
        assert_eq!(scout().run(&ctx, "Well?").await?.text(), "Done.");

        let asked = model.requests().len();
        scout().run(&ctx, "More.").await?;
        assert_eq!(model.requests().len(), asked + 1, "the results stay out of the view");
        let view = last_request(&model);
        assert_eq!(said(&view), ["Look.", "Well?", "More."]);
        assert_eq!(results(&view).iter().filter(|it| !it.contains("left out")).count(), kept);
        assert_eq!(results(&sessions.history(ctx.session()).await?), ["A photo.", "A lewd page."]);
    }
    Ok(())
}

#[tokio::test]
async fn results_stay_if_they_were_not_the_cause() -> Result<()> {
    let model = refusing("Rude", ErrorKind::BadRequest);
    let ctx = session(&Sessions::in_memory(), &model);
    scout().run(&ctx, "Look.").max_steps(1).await?;
    scout().run(&ctx, "Rude!").await.unwrap_err();
    scout().run(&ctx, "Sorry.").await?;
    assert_eq!(said(&last_request(&model)), ["Look.", "Sorry."]);
    assert_eq!(results(&last_request(&model)), ["A photo.", "A lewd page."]);
    Ok(())
}

#[tokio::test]
async fn an_outage_costs_no_message() -> Result<()> {
    let overloaded = Error::new(ErrorKind::Server, "overloaded").with_status(529);
    let [busy, unpaid] = [ErrorKind::RateLimit, ErrorKind::Quota].map(|it| Error::new(it, "no"));
    for error in [overloaded, busy, unpaid] {
        let model = ScriptedModel::new().reply(failure(error.clone())).reply(failure(error));
        let ctx = session(&Sessions::in_memory(), &model.clone().text("Found it."));
        scout().run(&ctx, "It is order 7.").await.unwrap_err();
        scout().run(&ctx, "Hello?").await.unwrap_err();
        scout().run(&ctx, Input::none()).await?;
        assert_eq!(said(&last_request(&model)), ["It is order 7.", "Hello?"]);
    }
    Ok(())
}

#[tokio::test]
async fn one_failure_costs_no_message_that_was_stopped_or_sent_before() -> Result<()> {
    let sessions = Sessions::in_memory();
    let model =
        ScriptedModel::new().reply(failure(Error::new(ErrorKind::Server, "no"))).text("Ok.");
    let ctx = session(&sessions, &model);
    let stop = CancelToken::new();
    stop.cancel();
    scout().run(&ctx, "Stopped").cancel_on(&stop).await?;
    sessions.send(ctx.session(), Message::user("Sent")).await?;
    scout().run(&ctx, "Given").await.unwrap_err();
    scout().run(&ctx, Input::none()).await?;
    assert_eq!(said(&last_request(&model)), ["Stopped", "Sent", "Given"]);
    Ok(())
}
