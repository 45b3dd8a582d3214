//! `max_cost` and named budgets, in one process.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures_util::future::join_all;
use haversack::store::Owner;
use haversack::testing::ScriptedModel;
use haversack::{
    Agent, BoxFuture, Budget, Call, CancelToken, Context, ErrorKind, FinishReason, FnTool, Input,
    Model, Outcome, Provider, ReplyBuilder, Request, Result, Sessions, Thinking, Usage, Usd, agent,
    tools,
};
use haversack_testkit::server::{Answer, Server};

use crate::charges::Nothing;
use crate::shop::{answer, calling, chat_reply, look, price, priced, ran_out, served, usd};

/// Takes a while to write 1,000 tokens, and notes how many requests it has had at once.
#[derive(Default)]
struct Slow {
    at_work: AtomicUsize,
    most_at_work: AtomicUsize,
}

impl Provider for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            self.most_at_work.fetch_max(self.at_work.fetch_add(1, SeqCst) + 1, SeqCst);
            tokio::time::sleep(Duration::from_millis(20)).await;
            self.at_work.fetch_sub(1, SeqCst);
            *reply.usage_mut() = Usage::new(1, 1000);
            reply.text(&request.params.max_tokens.unwrap().to_string()).map(drop)
        })
    }
}

/// Each of its requests reserves 30 cents, and costs one.
fn slow() -> (Arc<Slow>, Model) {
    let provider = Arc::new(Slow::default());
    (provider.clone(), Model::from_provider(provider, "any").price(price()).max_tokens(30_000))
}

fn limits_sent(script: &ScriptedModel) -> Vec<Option<u32>> {
    script.requests().iter().map(|request| request.params.max_tokens).collect()
}

#[agent("openai/gpt-6-luna", tools = [look], max_cost = Usd::cents(10))]
fn looker(_ctx: Context) -> String {
    "Look around.".into()
}

#[tokio::test]
async fn running_out_keeps_the_conversation() {
    let script = ScriptedModel::from_fn(|request| match request.history.tool_calls().count() {
        ..4 => calling("look", 3),
        _ => answer(1),
    });
    let ctx = Context::new(()).with_model(priced(&script).max_tokens(5000));
    let response = looker().run(&ctx, "Go.").await.unwrap();
    assert!(
        matches!(response.outcome(), Some(Outcome::CostLimit { budget: None, needed, .. }) if *needed == usd("0.01024"))
    );
    assert_eq!(limits_sent(&script), [Some(5000), Some(5000), Some(4000)]);
    assert_eq!(response.run_cost().total(), Some(Usd::cents(9)));

    let response = response.resume(&ctx, Input::none()).await.unwrap();
    assert_eq!((response.text(), response.messages().tool_calls().count()), ("Done.", 4));
}

#[tokio::test]
async fn the_limit_lasts_through_a_hand_written_loop() {
    let script = ScriptedModel::from_fn(|_| calling("look", 3));
    let model = priced(&script).max_tokens(3000);
    let mut response = model.call("Go.").tools(tools![look]).max_cost(Usd::cents(7)).await.unwrap();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools().await;
        response = response.resume(outputs).await.unwrap();
    }
    assert_eq!((ran_out(&response), response.run_cost().total()), (Some(""), Some(Usd::cents(6))));
}

#[tokio::test]
async fn a_reply_that_the_budget_cuts_short_ends_the_run_as_out_of_money() {
    let script = ScriptedModel::from_fn(|_| answer(2).finish_reason(FinishReason::MaxTokens));
    let lowered = priced(&script).call("Go.").max_cost(Usd::cents(2)).await.unwrap();
    assert_eq!(ran_out(&lowered), Some(""));
    assert_eq!(lowered.messages().last().unwrap().text(), "Done.");
    let own = priced(&script).max_tokens(2000).call("Go.").max_cost(Usd::cents(2)).await.unwrap();
    assert_eq!(own.outcome(), Some(&Outcome::Finished));

    let thinking = priced(&script).thinking(Thinking::High).call("Go.").max_cost(Usd::cents(4));
    assert_eq!(ran_out(&thinking.await.unwrap()), Some(""));
    priced(&script).call("Go.").max_cost(Usd::dollars(2)).await.unwrap();
    assert_eq!(limits_sent(&script), [Some(2000), Some(2000), Some(32_000)]);
}

#[tokio::test]
async fn nested_calls_wait_for_each_other_and_are_not_cut_short() {
    let (provider, model) = slow();
    let fan_out = FnTool::new("fan_out", "Asks many.", move |ctx: Context, Nothing {}| {
        let model = model.clone();
        async move {
            let asked = (0..8)
                .map(|n| Call::with_context(&ctx, format!("{n}?")).model(&model).into_future());
            Ok(join_all(asked)
                .await
                .into_iter()
                .map(|it| it.unwrap().text().to_owned())
                .collect::<Vec<_>>())
        }
    });
    let script = ScriptedModel::new().call("fan_out", serde_json::json!({})).text("Done.");
    let agent =
        Agent::new("desk").model(script).tools(tools![..vec![fan_out]]).max_cost(Usd::cents(70));
    let response = agent.run(&Context::new(()), "Go.").await.unwrap();
    assert_eq!(
        response
            .messages()
            .get(2)
            .unwrap()
            .results()
            .next()
            .unwrap()
            .text()
            .as_str()
            .matches("30000")
            .count(),
        8
    );
    assert_eq!(
        (provider.most_at_work.load(SeqCst), response.run_cost().total()),
        (2, Some(Usd::cents(8)))
    );
}

#[tokio::test]
async fn runs_wait_for_two_budgets_in_either_order() {
    let sessions = Sessions::in_memory();
    let [team, firm] = ["team", "firm"].map(|name| Budget::new(&sessions, name, Usd::cents(85)));
    let (provider, model) = slow();
    let ctx = Context::new(()).with_model(model);
    let orders = [
        ctx.with_budget(&team).with_budget(&firm),
        ctx.with_budget(&firm).with_budget(&team).with_budget(&firm),
    ];
    let runs =
        orders.iter().cycle().take(20).map(|ctx| Call::with_context(ctx, "Go.").into_future());
    assert!(join_all(runs).await.into_iter().all(|run| run.unwrap().text() == "30000"));
    assert!(provider.most_at_work.load(SeqCst) <= 2);
    for budget in [team, firm] {
        let balance = budget.balance().await.unwrap();
        assert_eq!((balance.spent, balance.reserved), (Usd::cents(20), Usd::ZERO));
    }
}

#[tokio::test]
async fn a_run_that_waits_can_be_cancelled_and_a_slow_one_keeps_its_lease() {
    let server = Server::new([Answer::silence()]);
    let sessions = Sessions::in_memory().with_lease(Duration::from_millis(300));
    let budget = Budget::new(&sessions, "month", Usd::cents(50));
    let model = served("groq/any", &server).price(price()).max_tokens(30_000);
    let ctx = Context::new(()).with_model(model).with_budget(&budget);
    let token = CancelToken::new();
    let waiting = async {
        while server.requests().is_empty() {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(700)).await;
            token.cancel();
        };
        let (response, ()) =
            tokio::join!(Call::with_context(&ctx, "Second.").cancel_on(&token), cancel);
        response.unwrap()
    };
    let second = tokio::select! {
        _ = Call::with_context(&ctx, "First.").into_future() => unreachable!("the server is silent"),
        second = waiting => second,
    };
    assert_eq!(
        (second.outcome(), second.total_cost().is_empty()),
        (Some(&Outcome::Cancelled), true)
    );
    assert_eq!(server.requests().len(), 1);
}

#[tokio::test]
async fn a_stored_turn_goes_on_once_the_budget_is_raised() {
    let sessions = Sessions::in_memory();
    let script = ScriptedModel::new().reply(answer(1));
    let agent = Agent::new("desk").model(priced(&script));
    let ctx = Context::new(()).with_session(&sessions, "shop", "ann", "1");
    let month = |cents| Budget::new(&sessions, "ann/\0'é", Usd::cents(cents));
    assert_eq!(
        ran_out(&agent.run(&ctx.with_budget(&month(1)), "Hello?").await.unwrap()),
        Some("ann/\0'é")
    );
    let response = agent.run(&ctx.with_budget(&month(100)), Input::none()).await.unwrap();
    assert_eq!((response.text(), response.messages().len()), ("Done.", 2));
    assert_eq!(month(100).balance().await.unwrap().spent, Usd::cents(1));
    month(100).delete().await.unwrap();
    assert_eq!(month(100).balance().await.unwrap().spent, Usd::ZERO);
}

#[tokio::test]
async fn nothing_is_sent_without_a_price_or_a_ledger() {
    let server = Server::new([chat_reply(1, 1)]);
    let unpriced = served("groq/made-up", &server);
    let known = served("groq/any", &server).price(price());
    for model in [unpriced.clone(), known.clone().fallback(unpriced)] {
        let error = model.call("Go.").max_cost(Usd::dollars(9)).await.unwrap_err();
        assert!(
            error.kind() == ErrorKind::Config && error.message().contains("groq/made-up"),
            "{error}"
        );
    }
    let sessions = Sessions::in_memory();
    sessions
        .store()
        .set_state(Owner::App("haversack:budgets"), "damaged", Some("{}"))
        .await
        .unwrap();
    let ctx = Context::new(()).with_model(known.clone().fallback(known));
    for name in ["damaged".into(), "long".repeat(200)] {
        let ctx = ctx.with_budget(&Budget::new(&sessions, name, Usd::dollars(9)));
        let error = Call::with_context(&ctx, "Go.").await.unwrap_err();
        assert_eq!(
            (error.kind(), error.history().unwrap().len()),
            (ErrorKind::Store, 1),
            "{error}"
        );
    }
    assert!(server.requests().is_empty());
}

#[tokio::test]
async fn a_refused_request_costs_nothing_and_an_uncounted_one_all_that_it_reserved() {
    let uncounted = haversack_testkit::replies::Wire::CHAT.text("Done.");
    let server =
        Server::new([Answer::new(429, "Slow down."), Answer::new(500, "Oops."), uncounted]);
    let budget = Budget::new(&Sessions::in_memory(), "month", Usd::dollars(1));
    let model = served("groq/any", &server).price(price()).max_tokens(30_000);
    let ctx = Context::new(()).with_model(model).with_budget(&budget);
    for (is_ok, cents) in [(false, 0), (false, 0), (true, 30)] {
        assert_eq!(Call::with_context(&ctx, "Go.").await.is_ok(), is_ok);
        let balance = budget.balance().await.unwrap();
        assert_eq!((balance.spent, balance.reserved), (Usd::cents(cents), Usd::ZERO));
    }
}

#[test]
fn a_blocking_call_is_settled_when_it_returns() {
    let budget = Budget::new(&Sessions::in_memory(), "month", Usd::cents(3));
    let model = priced(&ScriptedModel::from_fn(|_| answer(2))).max_tokens(2000);
    let ctx = Context::new(()).with_model(model).with_budget(&budget);
    let ask = || Call::with_context(&ctx, "Go.").blocking().call().unwrap().text().to_owned();
    assert_eq!([ask(), ask()], ["Done.", ""]);
}
