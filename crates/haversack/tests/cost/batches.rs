//! Many calls under one cap, and what each of them learns when it is reached.

use futures_util::future::join_all;
use haversack::testing::ScriptedModel;
use haversack::{Agent, Budget, Call, Context, ErrorKind, FnTool, Shared, Usd, tools};
use serde_json::json;

use crate::charges::Nothing;
use crate::shop::{answer, priced, ran_out};

#[tokio::test]
async fn calls_past_a_budget_in_memory_fail_as_out_of_money() {
    let script = ScriptedModel::from_fn(|_| answer(1));
    let budget = Budget::in_memory(Usd::cents(3));
    let ctx = Context::new(()).with_model(priced(&script).max_tokens(1000));
    let capped = ctx.with_budget(&budget);
    let calls = (0..10).map(|_| Call::with_context(&capped, "Go.").into_future());
    let responses = join_all(calls).await.into_iter().map(Result::unwrap);
    let refused = Vec::from_iter(responses.filter(|response| response.parse().is_err()));
    assert_eq!((refused.len(), script.requests().len()), (7, 3));
    for response in refused {
        assert_eq!(ran_out(&response), Some(budget.name()));
        let error = response.parse().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CostLimit);
        assert!(error.message().contains("$0.01"), "{error}");
    }
    assert_eq!(budget.balance().await.unwrap().spent, Usd::cents(3));

    let other = Budget::in_memory(Usd::cents(3));
    assert_ne!(other.name(), budget.name());
    Call::with_context(&ctx.with_budget(&other), "Go.").await.unwrap().parse().unwrap();
}

#[tokio::test]
async fn a_nested_run_fails_as_out_of_money_too() {
    let dear = priced(&ScriptedModel::new()).max_tokens(1000);
    let kind = Shared::new(None);
    let seen = kind.clone();
    let expert = Agent::new("expert").model(&dear);
    let ask = FnTool::new("ask", "Asks.", move |ctx: Context, Nothing {}| {
        let dear = dear.clone();
        let seen = seen.clone();
        async move {
            let asked = Call::with_context(&ctx, "Well?").model(dear).await;
            seen.set(asked.err().map(|error| error.kind()));
            Ok("Asked.")
        }
    });
    let script = ScriptedModel::new()
        .call("ask", json!({}))
        .call("expert", json!({"task": "Think."}))
        .text("Done.");
    let desk = Agent::new("desk").model(script).tools(tools![..ask, ..expert]);
    let ctx = Context::new(()).with_budget(&Budget::in_memory(Usd::ZERO));
    let response = desk.run(&ctx, "Go.").await.unwrap();
    assert_eq!(kind.get(), Some(ErrorKind::CostLimit));
    let told = response.messages().get(4).unwrap().results().next().unwrap().text();
    assert!(told.as_str().contains("cost limit reached"), "{told}");
}
