//! Many conversations on one context and one agent.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Shared, tool, tools};
use serde_json::json;

use crate::fixtures::{calls, offered, results};

/// Marks its conversation in every way that it can.
#[tool]
async fn mark(ctx: Context<Shared<u32>>, number: u32) -> haversack::Result<()> {
    ctx.run().set_instructions("number", number.to_string());
    ctx.state().set("temp:number", number).await?;
    tokio::task::yield_now().await;
    ctx.deps.update(|total| *total += 1);
    if number % 2 == 1 {
        ctx.run().transfer_to("odd");
    }
    ctx.run().remove_tool("mark");
    Ok(())
}

/// Reads the mark back.
#[tool]
async fn recall(ctx: Context) -> haversack::Result<Option<u32>> {
    ctx.state().get("temp:number").await
}

#[tokio::test(flavor = "multi_thread", worker_threads = 4)]
async fn a_thousand_conversations_do_not_mix() {
    let model = ScriptedModel::from_fn(|request| {
        let number: u32 = request.history.get(0).unwrap().text().parse().unwrap();
        assert_eq!(offered(request).contains(&"mark"), request.history.len() == 1);
        match request.history.len() {
            1 => ScriptedReply::new().call("mark", json!({"number": number})),
            3 => calls(&["recall"]),
            _ => ScriptedReply::new().text(request.system_prompt().unwrap().as_str()),
        }
    });
    let ctx = Context::new(Shared::new(0_u32)).with_model(model);
    let odd = Agent::new("odd").tools(tools![recall]);
    let agent = Agent::new("even").tools(tools![mark, recall]).handoff(odd);

    let start = |number: u32| tokio::spawn(agent.run(&ctx, number.to_string()).into_future());
    for (number, run) in (0..1_000).map(start).collect::<Vec<_>>().into_iter().enumerate() {
        let run = run.await.unwrap().unwrap();
        assert_eq!(run.text(), number.to_string());
        assert_eq!(results(run.messages())[1], number.to_string());
        assert_eq!(run.agent(), Some(["even", "odd"][number % 2]));
    }
    assert_eq!(ctx.deps.get(), 1_000);
}

#[tokio::test]
async fn a_shared_value_can_be_watched() {
    let count = Shared::new(0);
    let mut changes = count.subscribe();
    count.set(1);
    assert_eq!(changes.next().await, Some(1));
    assert_eq!(count.update(|n| std::mem::replace(n, 2)), 1);
    assert_eq!(changes.next().await, Some(2));
    drop(count);
    assert_eq!(changes.next().await, None);
}
