//! Ways around a limit, which are closed.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use haversack::store::{Commit, InMemoryStore};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, BoxFuture, Budget, Call, Compaction, Context, Embedder, Error, ErrorKind, FnTool, Input,
    Model, Price, Result, Retry, Sessions, Usd, tools,
};
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::json;

use crate::charges::Nothing;
use crate::shop::{answer, calling, price, priced, ran_out, served, sum, usd, watched};

#[tokio::test]
async fn a_tools_run_in_another_session_is_under_the_limit_of_the_tools_own() {
    let inner = ScriptedModel::from_fn(|_| answer(2));
    let model = priced(&inner).max_tokens(2000);
    let consult = FnTool::new("consult", "Asks.", move |ctx: Context, Nothing {}| {
        let model = model.clone();
        async move {
            let ctx = ctx.with_session(Sessions::in_memory(), "shop", "ann", "aside");
            for _ in 0..10 {
                Call::with_context(&ctx, "And?").model(&model).await?;
            }
            Ok("Asked.")
        }
    });
    let script = ScriptedModel::new().reply(calling("consult", 1)).reply(answer(1));
    let agent = Agent::new("desk").model(priced(&script)).tools(tools![..vec![consult]]);
    let response = agent.max_cost(Usd::cents(7)).run(&Context::new(()), "Go.").await.unwrap();
    assert_eq!((ran_out(&response), response.run_cost().total()), (Some(""), Some(Usd::cents(7))));
    assert_eq!(inner.requests().len(), 3);
}

#[tokio::test]
async fn neither_state_nor_deleting_a_user_reaches_a_budget() {
    let sessions = Sessions::in_memory();
    let budget = Budget::new(&sessions, "ann", Usd::dollars(1));
    let ctx = Context::new(()).with_model(priced(&ScriptedModel::new().reply(answer(3))));
    let shop = ctx.with_budget(&budget).with_session(&sessions, "shop", "ann", "1");
    Call::with_context(&shop, "Go.").await.unwrap();
    shop.state().remove("app:ann").await.unwrap();
    sessions.delete_user("shop", "ann").await.unwrap();

    let namesake = ctx.with_session(&sessions, "haversack:budgets", "ann", "1");
    let state = namesake.state();
    let errors = [
        state.remove("app:ann").await.unwrap_err(),
        state.update("app:ann", |_| 0).await.unwrap_err(),
        state.get::<u8>("app:ann").await.unwrap_err(),
        state.entries().await.unwrap_err(),
    ];
    assert!(errors.iter().all(|error| error.message().contains("holds the budgets")));
    assert_eq!(budget.balance().await.unwrap().spent, Usd::cents(3));
}

#[tokio::test]
async fn a_budget_is_drawn_on_once_for_each_store_however_many_handles_name_it() {
    let shared = Arc::new(InMemoryStore::new());
    let stores = [Sessions::new(shared.clone()), Sessions::new(shared), Sessions::in_memory()];
    // Two reservations would not fit.
    let budgets = stores.map(|sessions| Budget::new(&sessions, "month", Usd::cents(5)));
    let model = priced(&ScriptedModel::new().reply(answer(1))).max_tokens(3000);
    let ctx = budgets.iter().fold(Context::new(()), |ctx, budget| ctx.with_budget(budget));
    Call::with_context(&ctx, "Go.").model(model).await.unwrap();
    for budget in budgets {
        let balance = budget.balance().await.unwrap();
        assert_eq!((balance.spent, balance.reserved), (Usd::cents(1), Usd::ZERO));
    }
}

fn stored() -> Context {
    Context::new(()).with_session(Sessions::in_memory(), "shop", "ann", "1")
}

/// Runs `agent` until `server` has a request, and gives the session as a worker that died then left it.
async fn after_a_crash(agent: &Agent, ctx: &Context, server: &Server) -> Context {
    let as_it_is_sent = async {
        while server.requests().is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        ctx.sessions().unwrap().store().load(ctx.session()).await.unwrap()
    };
    let left = tokio::select! {
        _ = agent.run(ctx, "Go.").into_future() => unreachable!("the server is silent"),
        journal = as_it_is_sent => journal,
    };
    let next = stored();
    let mut commit = Commit::new(0, "copy");
    commit.entries = left.entries;
    next.sessions().unwrap().store().commit(next.session(), commit).await.unwrap();
    next
}

#[tokio::test]
async fn a_request_that_died_with_its_worker_counts_against_max_cost() {
    let server = Server::new([Answer::silence()]);
    let agent = Agent::new("desk").max_cost(Usd::cents(5));
    let ctx = stored().with_model(served("groq/any", &server).price(price()).max_tokens(3000));
    let ctx = after_a_crash(&agent, &ctx, &server).await;
    let script = ScriptedModel::new().reply(answer(1));
    agent.run(&ctx.with_model(priced(&script).max_tokens(3000)), Input::none()).await.unwrap();
    assert_eq!(script.requests()[0].params.max_tokens, Some(2000));
}

#[tokio::test]
async fn so_does_that_of_a_nested_agent() {
    let desk = |own: ScriptedReply, of_expert: Model| {
        let expert = Agent::<()>::new("expert").description("Knows.");
        let expert = expert.model(of_expert.price(price()).max_tokens(3000)).into_tool();
        let own = priced(&ScriptedModel::new().reply(own)).max_tokens(1000);
        Agent::new("desk").model(own).tools(tools![..expert]).max_cost(Usd::cents(6))
    };
    let server = Server::new([Answer::silence()]);
    let asking = ScriptedReply::new().call("expert", json!({"task": "Think."})).usage(10, 1000);
    let ctx = after_a_crash(&desk(asking, served("groq/any", &server)), &stored(), &server).await;
    let expert = ScriptedModel::new().reply(answer(1));
    let response = desk(answer(1), expert.model()).run(&ctx, Input::none()).await.unwrap();
    assert_eq!(expert.requests()[0].params.max_tokens, Some(2000));
    assert_eq!(response.text(), "Done.", "it is counted only once");
}

#[tokio::test]
async fn so_does_that_for_a_summary() {
    let ctx = stored();
    let long = "word ".repeat(3000);
    let talker = ScriptedModel::from_fn(move |_| ScriptedReply::new().text(&long));
    for _ in 0..4 {
        Agent::new("desk").model(&talker).run(&ctx, "More.").await.unwrap();
    }
    let script = ScriptedModel::new().reply(answer(1));
    let model = priced(&script).max_tokens(5000).context_window(12_000);
    let agent = Agent::new("desk").model(model).max_cost(Usd::cents(5));
    let server = Server::new([Answer::silence()]);
    let writer = served("groq/any", &server).price(price());
    let summing_up = agent.clone().compaction(Compaction::new().model(writer));
    let ctx = after_a_crash(&summing_up, &ctx, &server).await;
    agent.compaction(Compaction::off()).run(&ctx, Input::none()).await.unwrap();
    let asked = server.requests()[0].json();
    let lost = asked["max_tokens"].as_u64().or(asked["max_completion_tokens"].as_u64()).unwrap();
    assert_eq!(script.requests()[0].params.max_tokens, Some(5000 - lost as u32));
}

#[tokio::test]
async fn a_request_that_was_refused_does_not() {
    let busy = ScriptedReply::new().error(Error::new(ErrorKind::Auth, "no"));
    let script = ScriptedModel::new().reply(busy).reply(answer(1));
    let model = priced(&script).max_tokens(3000).retry(Retry::none());
    let agent = Agent::new("desk").model(model).max_cost(Usd::cents(5));
    let ctx = Context::new(()).with_session(Sessions::in_memory(), "shop", "ann", "1");
    agent.run(&ctx, "Go.").await.unwrap_err();
    agent.run(&ctx, Input::none()).await.unwrap();
    assert_eq!(script.requests()[1].params.max_tokens, Some(3000));
}

#[tokio::test]
async fn nobody_waits_for_ever_for_a_stream_that_is_not_read() {
    let piece = json!({"choices": [{"delta": {"content": "Well"}}]});
    let server = Server::new([Answer::events([piece]).then(Ending::Stall)]);
    let sessions = Sessions::in_memory().with_lease(Duration::from_millis(20));
    let ctx = Context::new(()).with_budget(&Budget::new(&sessions, "month", Usd::cents(5)));
    let stalled = served("groq/any", &server).price(price()).max_tokens(3000);
    let mut stream = Call::with_context(&ctx, "First.").model(stalled).stream().await.unwrap();
    assert_eq!(stream.text_stream().next().await.unwrap().unwrap(), "Well");

    let script = ScriptedModel::new().reply(answer(1));
    Call::with_context(&ctx, "Second.").model(priced(&script).max_tokens(3000)).await.unwrap();
    assert_eq!(script.requests()[0].params.max_tokens, Some(2000));
}

struct Own;

impl Embedder for Own {
    fn id(&self) -> &str {
        "acme/own"
    }

    fn embed<'a>(&'a self, texts: &'a [&'a str]) -> BoxFuture<'a, Result<Vec<Vec<f32>>>> {
        Box::pin(async move { Ok(vec![vec![1.0]; texts.len()]) })
    }
}

#[tokio::test]
async fn a_programs_own_embedder_can_be_drawn_from_a_budget() {
    let price = Price::per_million(Usd::dollars(1), Usd::ZERO);
    let sessions = Sessions::in_memory().with_embedder(Own.metered(price));
    let budget = Budget::new(&sessions, "month", usd("0.00005"));
    let ctx = Context::new(()).with_session(&sessions, "shop", "ann", "1").with_budget(&budget);
    let (ctx, charges) = watched(&ctx);
    ctx.memory().add("Tea").await.unwrap();
    assert_eq!((sum(&charges).requests(), sum(&charges).total()), (1, None));
    assert_eq!(budget.balance().await.unwrap().spent, usd("0.000035"));
    assert_eq!(ctx.memory().search("tea", 1).await.unwrap_err().kind(), ErrorKind::CostLimit);
}
