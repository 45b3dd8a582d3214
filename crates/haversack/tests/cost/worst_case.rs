//! How much a request reserves.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Content, Context, Input, Media, Message, Model, Outcome, Params, Price, Sessions, Usd,
};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::shop::{chat_reply, price, served};

/// A token that is read costs a millionth.
fn reading() -> Price {
    Price::per_million(Usd::dollars(1), Usd::ZERO)
}

fn needed(outcome: Option<&Outcome>) -> u64 {
    let Some(Outcome::CostLimit { needed, .. }) = outcome else { panic!("{outcome:?}") };
    needed.nanos() / 1000
}

async fn millionths(model: Model, input: impl Into<Input>) -> u64 {
    needed(model.call(input).max_cost(Usd::ZERO).await.unwrap().outcome())
}

#[tokio::test]
async fn what_the_provider_has_counted_is_reserved_at_its_count() {
    let script = ScriptedModel::from_fn(|_| ScriptedReply::new().text("Yes.").usage(10_000, 5));
    let agent = Agent::new("desk").model(script.model().price(reading()));
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "shop", "ann", "1");
    let long = "word ".repeat(10_000);
    let first = agent.run(&ctx, &*long).max_cost(Usd::ZERO).await.unwrap();
    assert!((50_000..50_200).contains(&needed(first.outcome())));
    agent.run(&ctx, Input::none()).max_cost(Usd::dollars(1)).await.unwrap();
    let second = agent.run(&ctx, "More?").max_cost(Usd::ZERO).await.unwrap();
    assert!((10_005..10_300).contains(&needed(second.outcome())));

    let edit = haversack::hook::on(|_: &Context, event: &mut haversack::hook::BeforeModel| {
        let rest = event.request.history.iter().skip(1).cloned();
        event.request.history =
            [Message::user("數".repeat(10_000))].into_iter().chain(rest).collect();
        Ok(())
    });
    let edited = agent.run(&ctx, Input::none()).hook(edit).max_cost(Usd::ZERO).await.unwrap();
    assert!(needed(edited.outcome()) > 30_000);
}

#[tokio::test]
async fn the_dearest_rate_that_can_apply_is_reserved() {
    let server = Server::new([Answer::silence()]);
    let haiku = served("anthropic/claude-haiku-4-5", &server).max_tokens(100);
    let text = "x".repeat(100_000);
    assert!((125_500..125_700).contains(&millionths(haiku.clone(), &*text).await));
    let hour = Params::new().cache_ttl(std::time::Duration::from_secs(3600));
    assert!((200_500..200_700).contains(&millionths(haiku.clone().params(hour), &*text).await));
    let unseen = Content::new().with(Media::url("https://example.com/atlas.pdf"));
    assert_eq!(millionths(haiku, Message::user(unseen)).await, 250_500);

    let luna = served("openai/gpt-6-luna", &server);
    let plain = millionths(luna.clone(), &*text).await;
    assert!(
        millionths(luna.clone().extra_body("service_tier", "priority"), &*text).await >= 2 * plain
    );
    assert!(millionths(luna, "x".repeat(300_000)).await > 75_000);
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_max_tokens_of_the_budgets_making_that_is_refused_is_halved() {
    let server = Server::with(|request, _| match request.json()["max_tokens"].as_u64().unwrap() {
        ..=4096 => chat_reply(1, 1000),
        _ => Answer::json(json!({"error": {"message": "max_tokens is too large"}})).status(400),
    });
    let response =
        served("together/any", &server).price(price()).call("Go.").max_cost(Usd::cents(50));
    assert_eq!(response.await.unwrap().cost().total(), Some(Usd::cents(1)));
    let sent = server.requests().into_iter().map(|request| request.json()["max_tokens"].clone());
    assert_eq!(Vec::from_iter(sent), [32_000, 16_000, 8_000, 4_000]);
}

#[tokio::test]
async fn a_reply_without_max_tokens_cannot_be_longer_than_what_is_reserved() {
    // The model, the limit in cents, and the `max_tokens` that is sent. A thousand tokens cost a cent.
    let cases = [
        ("openai/gpt-6-luna:completions", 128, None),
        ("openai/gpt-5-pro:completions", 128, Some(32_000)),
        ("xai/grok-4.3:completions", 128, Some(32_000)),
        ("xai/grok-4.3:completions", 5_000, None),
        ("together/made-up", 5_000, Some(32_000)),
    ];
    for (id, cents, expected) in cases {
        let server = Server::new([chat_reply(1, 1)]);
        served(id, &server).price(price()).call("Go.").max_cost(Usd::cents(cents)).await.unwrap();
        let body = server.requests()[0].json();
        let sent = body["max_tokens"].as_u64().or(body["max_completion_tokens"].as_u64());
        assert_eq!(sent, expected, "{id}");
    }
}
