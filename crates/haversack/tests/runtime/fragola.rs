//! A counterpart of each example on Fragola's page about its agent context.

use haversack::hook::{self, AfterStep, BeforeModel};
use haversack::{Agent, Context, Message, Outcome, Params, Role, Trim, tool, tools};

use crate::fixtures::{Probe, offered, probe, quick, results, script, system_prompts};

fn agent() -> Agent<Probe> {
    Agent::new("assistant").instructions("Help.").tools(tools![quick])
}

fn before_model(act: impl Fn(&Context<Probe>) + Send + Sync + 'static) -> Agent<Probe> {
    agent().hook(hook::on(move |ctx: &Context<Probe>, _: &mut BeforeModel| {
        act(ctx);
        Ok(())
    }))
}

#[tokio::test]
async fn a_listener_reads_the_step_count_and_the_name() {
    let ctx = probe(&script(&[&["quick"][..]; 4]));
    let watched = before_model(|ctx| {
        if ctx.run().steps() > 3 {
            ctx.deps.note(format!("{} is slow", ctx.run().agent().unwrap()));
        }
    });
    watched.run(&ctx, "Go").await.unwrap();
    assert_eq!(ctx.deps.count("assistant is slow"), 1);
}

/// Counts what the user has said.
#[tool]
fn inspect_history(ctx: Context) -> usize {
    ctx.run().messages().by_role(Role::User).count()
}

#[tokio::test]
async fn a_tool_inspects_the_history() {
    let ctx = probe(&script(&[&["inspect_history"]]));
    let history = [Message::user("One"), Message::assistant("Yes?"), Message::user("Two")];
    let run = agent().tools(tools![inspect_history]).run(&ctx, history).await.unwrap();
    assert_eq!(results(run.messages()), ["2"]);
}

#[tokio::test]
async fn scoped_instructions_come_and_go_and_the_preview_is_what_is_sent() {
    let model = script(&[&["quick"], &["quick"]]);
    let ctx = probe(&model);
    let french = before_model(|ctx| {
        match ctx.run().steps() {
            0 => ctx.run().set_instructions("language", "Reply in French."),
            2 => ctx.run().remove_instructions("language"),
            _ => {}
        }
        ctx.deps.note(ctx.run().system_prompt().as_str());
    });
    french.run(&ctx, "Go").await.unwrap();

    let sent = ["Help.\n\nReply in French.", "Help.\n\nReply in French.", "Help."];
    assert_eq!(system_prompts(&model), sent);
    assert!(ctx.deps.log.get().iter().filter(|line| *line != "quick").eq(sent));
}

#[tokio::test]
async fn after_a_step_the_history_can_be_searched() {
    let ctx = probe(&script(&[&["quick", "quick"]]));
    let search = hook::on(|ctx: &Context<Probe>, _: &mut AfterStep| {
        let messages = ctx.run().messages();
        let asked = messages.last_user_message().unwrap().text();
        ctx.deps.note(format!("{} calls for {asked}", messages.tool_calls().count()));
        Ok(())
    });
    agent().hook(search).run(&ctx, "tea").await.unwrap();
    assert_eq!(ctx.deps.count("2 calls for tea"), 2);
}

#[tokio::test]
async fn a_long_history_is_pruned_before_the_request() {
    let model = script(&[]);
    let pruning = before_model(|ctx| {
        if ctx.run().messages().len() > 50 {
            ctx.run().trim_messages(Trim::Messages(10));
        }
    });
    let turn = |n: u32| [Message::assistant("Yes?"), Message::user(n.to_string())];
    let long: Vec<_> = (0..30).flat_map(turn).skip(1).collect();
    let run = pruning.run(&probe(&model), long).await.unwrap();
    assert_eq!((model.requests()[0].history.len(), run.messages().len()), (9, 10));
    assert_eq!(system_prompts(&model), ["Help."]);
}

#[tokio::test]
async fn options_and_tools_are_updated() {
    let model = script(&[&["inspect_history"]]);
    let ctx = probe(&model);
    let changing = before_model(|ctx| {
        ctx.deps.note(ctx.run().description());
        ctx.run().set_description("Updated.");
        ctx.run().set_params(Params::new().temperature(0.8));
        ctx.run().add_tool(inspect_history {});
    });
    let run = changing.description("Original.").run(&ctx, "Go").await.unwrap();

    assert_eq!(ctx.deps.log.get(), ["Original.", "Updated."]);
    for request in model.requests() {
        assert_eq!(request.params.temperature, Some(0.8));
        assert_eq!(offered(&request), ["quick", "inspect_history"]);
    }
    assert_eq!(results(run.messages()), ["1"]);
}

/// Halts the agent.
#[tool]
fn halt(ctx: Context) {
    ctx.run().abort();
}

#[tokio::test]
async fn a_listener_stops_and_a_tool_halts() {
    let model = script(&[&["halt"]]);
    let stopped = before_model(|ctx| ctx.run().stop()).run(&probe(&model), "Go").await.unwrap();
    assert_eq!((stopped.outcome(), model.requests().len()), (Some(&Outcome::Stopped), 0));
    let halted = agent().tools(tools![halt]).run(&probe(&model), "Go").await.unwrap();
    assert_eq!((halted.outcome(), model.requests().len()), (Some(&Outcome::Aborted), 1));
}

/// Reads what the hook has counted.
#[tool]
async fn counted(ctx: Context) -> haversack::Result<[Option<u32>; 2]> {
    Ok([ctx.state().get("requests").await?, ctx.state().get("app:requests").await?])
}

#[tokio::test]
async fn hooks_and_tools_share_a_local_and_a_global_store() {
    let count = hook::on_async(|ctx: Context<_>, event: BeforeModel| async move {
        for key in ["requests", "app:requests"] {
            ctx.state().update(key, |n: Option<u32>| n.unwrap_or(0) + 1).await?;
        }
        Ok(event)
    });
    let counting = agent().tools(tools![counted]).hook(count);
    let store = haversack::Sessions::in_memory();
    for (user, expected) in [("u1", "[1,1]"), ("u2", "[1,3]")] {
        let ctx = probe(&script(&[&["counted"]])).with_session(store.clone(), "shop", user, "s");
        assert_eq!(results(counting.run(&ctx, "Go").await.unwrap().messages()), [expected]);
    }
}
