//! What holds when a conversation goes on: hooks, limits and the prompt's system messages.

use haversack::hook::{self, BeforeModel};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Call, Context, Error, ErrorKind, History, Message, Outcome, call, tools};

use crate::fixtures::{Probe, calls, probe, quick, script, system_prompts};

#[tokio::test]
async fn a_hook_that_a_resume_adds_holds_through_handoffs() {
    let model = script(&[&["transfer_to_b"]]).reply(calls(&["transfer_to_c"]));
    let ctx = probe(&model.reply(calls(&["transfer_to_a"])).text("end"));
    let note = |name: &'static str| {
        hook::on(move |ctx: &Context<Probe>, _: &mut BeforeModel| {
            ctx.deps.note(name);
            Ok(())
        })
    };
    let c = Agent::new("c").handoff(Agent::new("a"));
    let a = Agent::new("a").handoff(Agent::new("b").hook(note("b")).handoff(c));
    let run = a.run(&ctx, "Go").await.unwrap();

    run.resume(&ctx, "More").hook(note("guard")).await.unwrap();
    assert_eq!(ctx.deps.log.get(), ["b", "guard", "b", "guard", "guard"]);
}

#[tokio::test]
async fn a_choice_for_the_active_agent_leaves_that_for_the_first() {
    let of_a = script(&[&["transfer_to_b"]]);
    let of_b = ScriptedModel::new().text("B.");
    let b = Agent::new("b").model(of_b.reply(calls(&["transfer_to_a"]))).handoff(Agent::new("a"));
    let a = Agent::new("a").model("nowhere/unused").handoff(b);
    let ctx = Context::new(());
    let run = a.run(&ctx, "Go").model(&of_a).await.unwrap();

    let cooler = haversack::Params::new().temperature(0.0);
    assert_eq!(run.resume(&ctx, "More").params(cooler).await.unwrap().text(), "end");
}

#[tokio::test]
async fn open_calls_go_on_with_what_is_left_of_the_limits() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["quick"]).usage(100, 0)));
    let call = || Call::with_context(&ctx, "Go").tools(tools![quick]);
    let few_steps = call().max_steps(3).await.unwrap();
    let few_tokens = call().max_total_tokens(50).await.unwrap();

    for (rest, outcome, steps) in [
        (few_steps.run_tools(&ctx), Outcome::StepLimit, 3),
        (few_steps.run_tools(&ctx).max_steps(5), Outcome::StepLimit, 5),
        (few_steps.run_tools(&ctx).max_total_tokens(200), Outcome::TokenLimit, 2),
        (few_tokens.run_tools(&ctx), Outcome::TokenLimit, 1),
        (few_tokens.run_tools(&ctx).max_steps(9), Outcome::TokenLimit, 1),
    ] {
        let ended = rest.await.unwrap();
        assert_eq!((ended.outcome(), ended.steps()), (Some(&outcome), steps));
        assert_eq!(ended.run_tools(&ctx).await.unwrap().steps(), 2 * steps);
    }
}

#[call]
fn brief(question: &str) -> [Message; 2] {
    [Message::system("Be brief."), Message::user(question)]
}

#[tokio::test]
async fn a_history_of_the_same_prompt_does_not_double_its_system_message() {
    let outage = ScriptedReply::new().error(Error::new(ErrorKind::Auth, "down"));
    let model = ScriptedModel::from_fn(|_| ScriptedReply::new().text("Yes.")).reply(outage);
    let error = brief("Well?").model(&model).await.unwrap_err();
    let saved = History::from_json(error.history().unwrap().to_json()).unwrap();

    brief("").model(&model).input(saved.clone()).await.unwrap();
    let restored = brief("").model(&model).input(saved).restore().await.unwrap();
    restored.resume("And?").await.unwrap();
    assert_eq!(system_prompts(&model), ["Be brief."; 3]);

    let other = [Message::system("Be kind."), Message::user("Well?")];
    brief("").model(&model).input(other).await.unwrap();
    assert_eq!(system_prompts(&model)[3], "Be kind.\n\nBe brief.");
}
