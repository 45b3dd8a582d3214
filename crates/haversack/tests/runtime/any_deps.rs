//! What needs no deps fits a conversation that has some.

use haversack::hook::{self, AfterStep};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, FnTool, Pipeline, Toolkit, agent, tools};
use serde_json::{Value, json};

use crate::fixtures::{Probe, calls, probe, quick, results, script, system_prompts};

fn ping() -> FnTool {
    let definition = haversack::ToolDefinition::new("ping", "Pings.", haversack::Schema::empty());
    FnTool::from_definition(definition, |_: Context, _: Value| async { Ok("pong") })
}

/// Translates.
#[agent("openai/gpt-5-mini")]
fn translator() -> &'static str {
    "Translate."
}

#[tokio::test]
async fn a_toolkit_without_deps_joins_one_with_them() {
    let plain: Toolkit = tools![..ping()];
    let worker = Agent::new("worker").tools(tools![quick, ..plain.for_any_deps()]);
    let run = worker.run(&probe(&script(&[&["quick", "ping"]])), "Go").await.unwrap();
    assert_eq!(results(run.messages()), ["done", "pong"]);
}

#[tokio::test]
async fn an_agent_without_deps_is_a_tool_and_a_target_with_its_hooks_and_tools() {
    let add_ping = hook::on(|ctx: &Context, _: &mut AfterStep| {
        ctx.run().add_tool(ping());
        Ok(())
    });
    let boss = Agent::<Probe>::new("boss")
        .tools(tools![translator().for_any_deps::<Probe>().into_tool()])
        .handoff(translator().hook(add_ping).for_any_deps());
    let model = ScriptedModel::new()
        .call("translator", json!({"task": "Hello"}))
        .text("Hallo")
        .reply(calls(&["transfer_to_translator"]))
        .reply(calls(&["ping"]))
        .reply(calls(&["ping"]))
        .text("end");

    let run = boss.run(&probe(&model), "Go").await.unwrap();

    let told = results(run.messages());
    assert_eq!([&told[0], &told[3]], ["Hallo", "pong"]);
    assert_eq!(system_prompts(&model).last().unwrap(), "Translate.");
}

#[tokio::test]
async fn streams_loops_and_pipelines_can_be_spawned() {
    let ctx = probe(&script(&[&["quick"]]));
    let work = tokio::spawn(async move {
        let call = haversack::Call::with_context(&ctx, "Go").tools(tools![quick]);
        let response = call.stream().await?.finish().await?;
        let response = response.resume(&ctx, response.execute_tools(&ctx).await).await?;
        let count =
            Pipeline::from_fn(|ctx: Context<Probe>| async move { Ok(ctx.deps.count("quick")) });
        count.run(&response.context()).await
    });
    assert_eq!(*work.await.unwrap().unwrap().deps, 1);
}
