//! Every request is in its run's cost, and reaches the callback.

use std::time::Duration;

use futures_util::StreamExt;
use haversack::hook::{self, AfterModel};
use haversack::testing::ScriptedModel;
use haversack::{
    Agent, BoxFuture, Budget, Call, CancelToken, Connection, Context, Embedder, EmbeddingModel,
    ErrorKind, Event, FnTool, Message, Model, Outcome, Protocol, Provider, ReplyBuilder, Request,
    Retry, SessionId, Sessions, Usd, call, tools,
};
use haversack_testkit::replies::{KEY, Wire};
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::json;

use crate::shop::{
    answer, calling, chat_reply, look, price, priced, ran_out, served, sum, usd, watched,
};

#[derive(serde::Deserialize, schemars::JsonSchema)]
pub(crate) struct Nothing {}

#[tokio::test]
async fn a_reply_a_run_and_a_session_have_their_costs_by_model() {
    let server = Server::new([chat_reply(100_000, 0)]);
    let expert = Agent::new("expert")
        .description("Knows.")
        .model(served("openai/gpt-6-luna:completions", &server));
    let asking = haversack::testing::ScriptedReply::new()
        .call("expert", json!({"task": "Think."}))
        .usage(1, 2000);
    let script = ScriptedModel::new().reply(answer(1)).reply(asking).reply(answer(4));
    let agent = Agent::new("desk").model(priced(&script)).tools(tools![..vec![expert.into_tool()]]);
    let sessions = Sessions::in_memory();
    let id = SessionId::new("shop", "ann", "1");
    let (ctx, charges) = watched(&Context::new(()).with_session_id(&sessions, &id));

    let first = agent.run(&ctx, "One?").await.unwrap();
    let second = agent.run(&ctx, "Two?").await.unwrap();
    assert_eq!(first.run_cost().total(), Some(Usd::cents(1)));
    assert_eq!(second.cost().total(), Some(Usd::cents(4)));
    let run = second.run_cost();
    let shares =
        Vec::from_iter(run.by_model().map(|(model, it)| format!("{model} {} {it}", it.requests())));
    assert_eq!(
        shares,
        [format!("{} 2 $0.06", script.model()), "openai/gpt-6-luna:completions 1 $0.01".into()]
    );
    assert_eq!(second.total_cost().total(), Some(Usd::cents(8)));
    assert_eq!(sessions.cost(&id).await.unwrap(), second.total_cost());
    assert_eq!(sum(&charges), second.total_cost());
    let is_last =
        |event: &Event| matches!(event, Event::ReplyEnd { cost, .. } if *cost == second.cost());
    assert!(second.transcript().iter().any(is_last));
}

#[call(model)]
async fn refined(ctx: Context, model: &Model, question: &str) -> haversack::Result<String> {
    Ok(format!("{question} {}", Call::with_context(&ctx, question).model(model).await?.text()))
}

#[tokio::test]
async fn what_a_prompt_spends_is_the_runs_and_under_its_limit() {
    let script = ScriptedModel::from_fn(|_| answer(2));
    let model = priced(&script).max_tokens(2000);
    let ctx = Context::new(());
    let response = refined(&ctx, &model, "Why?").await.unwrap();
    assert_eq!(response.run_cost().total(), Some(Usd::cents(4)));

    let response = refined(&ctx, &model, "Why?").max_cost(usd("0.025")).await.unwrap();
    assert_eq!((ran_out(&response), response.run_cost().total()), (Some(""), Some(Usd::cents(2))));
    assert!(refined(&ctx, &model, "Why?").max_cost(Usd::ZERO).await.is_err());
    assert_eq!(script.requests().len(), 3);
}

fn started_stream() -> Answer {
    Answer::events([
        json!({"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 10_000, "output_tokens": 0}}}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
    ])
}

#[tokio::test]
async fn a_retry_is_charged_unless_it_was_refused() {
    let wire = Wire { protocol: Protocol::Anthropic, stream: true };
    let refused = Answer::json(wire.overloaded()).status(529);
    let down = Server::new([refused, started_stream()]);
    let up = Server::new([Answer::events([
        json!({"choices": [{"delta": {"content": "Done."}, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1, "completion_tokens": 3000}}).to_string(),
        "[DONE]".into(),
    ])]);
    let retry = Retry::new().max_retries(2).initial_delay(Duration::ZERO);
    let model = wire.model(&down).retry(retry).fallback(served("groq/any", &up).price(price()));
    let (ctx, charges) = watched(&Context::new(()).with_model(model));
    let response = wire.send(Call::with_context(&ctx, "Hello?")).await.unwrap();
    let seen = Vec::from_iter(
        charges.lock().unwrap().iter().map(|(cost, has_replied)| (cost.to_string(), *has_replied)),
    );
    let cut = ("at least $0.01".to_owned(), false);
    assert_eq!(seen, [cut.clone(), cut, ("$0.03".into(), true)]);
    assert_eq!(
        (response.cost().total(), response.cost().is_complete()),
        (Some(Usd::cents(5)), false)
    );
}

/// Says one word and no more, as this vendor at this host. It connects to nothing.
struct Stalling(&'static str, &'static str);

impl Provider for Stalling {
    fn name(&self) -> &str {
        self.0
    }

    fn server(&self, _: &Request) -> Option<(String, u16)> {
        Some((self.1.into(), 443))
    }

    fn send<'a>(
        &'a self,
        _: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, haversack::Result<()>> {
        Box::pin(async move {
            reply.usage_mut().input_tokens = 10_000;
            reply.text("Well")?;
            std::future::pending::<haversack::Result<()>>().await
        })
    }
}

/// What budgets count for a stream of `model` that is stopped so long after its first word.
async fn stopped_after(seconds: u64, model: Model) -> Usd {
    let model = model.price(price()).max_tokens(100_000);
    let token = CancelToken::new();
    let call = model.call("Hello?").max_cost(Usd::dollars(2)).cancel_on(&token);
    let mut stream = call.stream().await.unwrap();
    assert_eq!(stream.text_stream().next().await.unwrap().unwrap(), "Well");
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
    token.cancel();
    stream.finish().await.unwrap().total_cost().budgeted()
}

#[tokio::test]
async fn a_cancelled_stream_counts_with_what_it_may_have_written() {
    let vendor = Stalling("anthropic", "api.anthropic.com");
    let model = Model::from_provider(vendor, "claude-haiku-4-5").max_tokens(60_000);
    let budget = Budget::new(&Sessions::in_memory(), "month", Usd::dollars(1));
    let (ctx, charges) = watched(&Context::new(()).with_model(model).with_budget(&budget));
    let token = CancelToken::new();
    let mut stream = Call::with_context(&ctx, "Hello?").cancel_on(&token).stream().await.unwrap();
    assert_eq!(stream.text_stream().next().await.unwrap().unwrap(), "Well");
    token.cancel();
    let response = stream.finish().await.unwrap();
    assert_eq!(response.outcome(), Some(&Outcome::Cancelled));
    let cost = response.total_cost();
    assert_eq!((cost.to_string(), &cost), ("at least $0.01".into(), &sum(&charges)));
    // It had reserved 30 cents.
    assert!((usd("0.0225")..Usd::cents(10)).contains(&cost.budgeted()), "{}", cost.budgeted());
    while budget.balance().await.unwrap().reserved > Usd::ZERO {
        tokio::task::yield_now().await;
    }
    assert_eq!(budget.balance().await.unwrap().spent, cost.budgeted());
}

#[tokio::test]
async fn a_cancelled_request_keeps_its_reservation_where_the_model_writes_on() {
    for (id, streams) in [("groq/any", true), ("vllm/any", false)] {
        let server = Server::new([Answer::silence()]);
        let model = served(id, &server).price(price()).max_tokens(3000);
        let token = CancelToken::new();
        let call = model.call("Hello?").max_cost(Usd::dollars(1)).cancel_on(&token);
        let ask = async { if streams { call.stream().await?.finish().await } else { call.await } };
        let cancel = async {
            while server.requests().is_empty() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            token.cancel();
        };
        let (response, ()) = tokio::join!(ask, cancel);
        assert_eq!(response.unwrap().total_cost().budgeted(), Usd::cents(3), "{id}");
    }
}

#[tokio::test]
async fn a_stream_that_is_stopped_after_a_silence_counts_the_thinking_that_it_may_hide() {
    for (vendor, host) in
        [("openai", "api.openai.com"), ("azure", "acme.openai.azure.com"), ("vllm", "localhost")]
    {
        let counted = stopped_after(9, Model::from_provider(Stalling(vendor, host), "any")).await;
        assert!((Usd::cents(25)..Usd::cents(50)).contains(&counted), "{host}: {counted}");
    }
}

#[tokio::test]
async fn a_stream_that_is_stopped_behind_a_gateway_keeps_its_reservation() {
    let piece = json!({"choices": [{"delta": {"content": "Well"}}]});
    let server = Server::new([Answer::events([piece]).then(Ending::Stall)]);
    assert_eq!(stopped_after(0, served("openai/any:completions", &server)).await, Usd::dollars(1));
    for vendor in ["anthropic", "azure", "vllm"] {
        let model = Model::from_provider(Stalling(vendor, "gateway.test"), "any");
        assert_eq!(stopped_after(0, model).await, Usd::dollars(1), "{vendor}");
    }
}

#[tokio::test]
async fn a_reply_that_a_hook_withholds_and_a_callback_that_panics_lose_nothing() {
    let sessions = Sessions::in_memory();
    let id = SessionId::new("shop", "ann", "1");
    let ctx = Context::new(()).with_session_id(&sessions, &id).on_charge(|_| panic!("a bug"));
    let (ctx, charges) = watched(&ctx);
    let refuse = hook::on(|ctx: &Context, _: &mut AfterModel| {
        assert_eq!(ctx.run().total_cost().total(), Some(Usd::cents(3)));
        Err("no".into())
    });
    let agent =
        Agent::new("desk").model(priced(&ScriptedModel::new().reply(answer(3)))).hook(refuse);
    assert_eq!(
        agent.run(&ctx, "Hello?").await.unwrap_err().message(),
        "a `after_model` hook failed: no"
    );
    assert_eq!(sessions.cost(&id).await.unwrap().total(), Some(Usd::cents(3)));
    assert_eq!(sum(&charges).total(), Some(Usd::cents(3)));
}

fn long_talk() -> Vec<Message> {
    let turn = |_| {
        [
            Message::user("Tell me more. ".repeat(100)),
            Message::assistant("There is more. ".repeat(100)),
        ]
    };
    Vec::from_iter((0..12).flat_map(turn).chain([Message::user("And now?")]))
}

#[tokio::test]
async fn a_summary_that_the_budget_cuts_short_is_not_kept() {
    let cut = |_: &_| answer(2).finish_reason(haversack::FinishReason::MaxTokens);
    let model = priced(&ScriptedModel::from_fn(cut)).context_window(20_000);
    let talk = [long_talk(), vec![Message::assistant("Now.")], long_talk()].concat();
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "shop", "ann", "1");
    let agent = Agent::new("desk").model(model).max_cost(Usd::cents(2));
    let response = agent.run(&ctx, talk.clone()).await.unwrap();
    assert_eq!((ran_out(&response), response.run_cost().requests()), (Some(""), 1));
    assert_eq!(response.messages().len(), talk.len());
}

#[tokio::test]
async fn a_summary_is_charged_and_drawn_from_the_budget() {
    let script = ScriptedModel::from_fn(|_| answer(1));
    let budget = Budget::new(&Sessions::in_memory(), "month", Usd::dollars(5));
    let (ctx, charges) = watched(&Context::new(()).with_budget(&budget));
    let agent = Agent::new("desk").model(priced(&script).context_window(8000)).tools(tools![look]);
    let response = agent.run(&ctx, long_talk()).await.unwrap();
    let requests = script.requests().len() as u64;
    assert!(requests > 1 && response.steps() == 1);
    assert_eq!(response.run_cost().total(), Some(Usd::cents(requests)));
    assert_eq!(sum(&charges), response.run_cost());
    assert_eq!(budget.balance().await.unwrap().spent, Usd::cents(requests));
}

#[tokio::test]
async fn embeddings_are_charged_to_the_context_that_asks_for_them() {
    let vectors =
        json!({"data": [{"index": 0, "embedding": [1.0, 0.0]}], "usage": {"prompt_tokens": 50}});
    let server = Server::new([Answer::json(vectors)]);
    let connection = Connection::new().base_url(server.url()).api_key(KEY);
    let embedder = EmbeddingModel::new("openai/text-embedding-3-small").connection(connection);
    let sessions = Sessions::in_memory().with_embedder(embedder.clone());
    let budget = Budget::new(&sessions, "month", Usd::dollars(5));
    let ctx = Context::new(()).with_session(&sessions, "shop", "ann", "1");
    let (ctx, charges) = watched(&ctx.with_budget(&budget));
    let own = embedder.clone();
    let recall = FnTool::new("recall", "Recalls.", move |ctx: Context, Nothing {}| {
        let own = own.clone();
        async move {
            ctx.memory().search("tea", 1).await?;
            own.embed(&["jam"]).await?;
            Ok(ctx.run().total_cost().to_string())
        }
    });
    let script = ScriptedModel::new().reply(calling("recall", 1)).reply(answer(1));
    let agent = Agent::new("desk").model(priced(&script)).tools(tools![..vec![recall]]);
    let response = agent.run(&ctx, "Hello?").await.unwrap();
    assert_eq!(
        response.messages().iter().flat_map(Message::results).next().unwrap().text(),
        "$0.010002"
    );
    assert_eq!(response.run_cost().total(), Some(usd("0.020002")));
    assert_eq!(response.total_usage().input_tokens, 20);

    ctx.memory().add("Likes tea.").await.unwrap();
    ctx.paying_for(embedder.embed(&["jam"])).await.unwrap();
    assert_eq!(
        embedder.embed_with_usage(&["jam"]).await.unwrap().cost.total(),
        Some(usd("0.000001"))
    );
    assert_eq!(sum(&charges).total(), Some(usd("0.020004")));
    assert_eq!(budget.balance().await.unwrap().spent, usd("0.020004"));

    let spent = ctx.with_budget(&Budget::new(&sessions, "month", Usd::cents(2)));
    assert_eq!(spent.memory().search("tea", 1).await.unwrap_err().kind(), ErrorKind::CostLimit);
    assert_eq!(server.requests().len(), 5);
}
