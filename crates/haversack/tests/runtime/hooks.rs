//! Each point at which a hook can act.

use haversack::hook::{
    self, AfterModel, AfterStep, AfterTool, BeforeHandoff, BeforeModel, BeforeTool, HookResult,
    RunEnd, StreamChunk, UserMessage,
};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, ErrorKind, Event, Hook, Message, Outcome, call, tools};
use serde_json::{Value, json};

use crate::fixtures::{Probe, echo, events, probe, quick, results, script, texts};

fn worker() -> Agent<Probe> {
    Agent::new("worker").tools(tools![quick, echo])
}

fn echoing() -> ScriptedModel {
    ScriptedModel::new().call("echo", json!({"text": "hi"})).text("end")
}

struct Logger;

macro_rules! log_each {
    ($($method:ident($event:ty),)*) => {
        impl Hook<Probe> for Logger {$(
            async fn $method(&self, ctx: &Context<Probe>, _: &mut $event) -> HookResult {
                tokio::task::yield_now().await;
                ctx.deps.note(stringify!($method));
                Ok(())
            }
        )*}
    };
}

log_each! {
    user_message(UserMessage),
    before_model(BeforeModel),
    stream_chunk(StreamChunk),
    after_model(AfterModel),
    before_tool(BeforeTool),
    after_tool(AfterTool),
    before_handoff(BeforeHandoff),
    after_step(AfterStep),
    run_end(RunEnd),
}

#[tokio::test]
async fn a_hook_sees_every_point_in_order() {
    let ctx = probe(&script(&[&["transfer_to_next"]]));
    let run = worker().hook(Logger).handoff(Agent::new("next")).run(&ctx, "Go");
    run.stream().await.unwrap().finish().await.unwrap();

    let mut log = ctx.deps.log.get();
    log.dedup();
    let reply = "before_model stream_chunk after_model";
    let step = "before_tool after_tool after_step before_handoff";
    assert_eq!(log.join(" "), format!("user_message {reply} {step} {reply} after_step run_end"));
}

#[call("openai/gpt-5-mini", tools = [quick], hooks = [Logger])]
fn hooked(ctx: Context<Probe>) -> &'static str {
    "Go"
}

#[tokio::test]
async fn hooks_attach_to_a_call_and_its_hand_written_loop() {
    let ctx = probe(&script(&[&["quick"]]));
    let response = hooked(&ctx).await.unwrap();
    response.resume(&ctx, response.execute_tools(&ctx).await).await.unwrap();
    let first = "user_message before_model after_model before_tool quick after_tool after_step";
    let second = "before_model after_model after_step run_end";
    assert_eq!(ctx.deps.log.get().join(" "), format!("{first} {second}"));
}

#[tokio::test]
async fn each_hook_sees_the_change_of_the_one_before() {
    let model = script(&[]);
    let sync = hook::on(|_: &Context<_>, user: &mut UserMessage| {
        user.set_text(format!("{} one", user.message.text()));
        Ok(())
    });
    let not_sync = hook::on_async(|_: Context<_>, mut user: UserMessage| async move {
        user.set_text(format!("{} two", user.message.text()));
        Ok(user)
    });
    worker().hook(sync).hook(not_sync).run(&probe(&model), "zero").await.unwrap();
    assert_eq!(texts(&model.requests()[0].history), ["zero one two"]);
}

#[tokio::test]
async fn a_rejected_message_is_neither_sent_nor_kept() {
    let model = script(&[]);
    let ctx = probe(&model);
    let guarded = worker().hook(hook::on(|_: &Context<Probe>, user: &mut UserMessage| {
        if user.message.text().contains("password") {
            user.reject("No passwords.");
        }
        Ok(())
    }));
    let run = guarded.run(&ctx, "My password is hunter2").await.unwrap();
    assert!(
        matches!(run.outcome(), Some(Outcome::Rejected { reason, .. }) if reason == "No passwords.")
    );
    assert!(model.requests().is_empty());
    assert_eq!(texts(run.resume(&ctx, "Hi").await.unwrap().messages()), ["Hi", "end"]);
}

#[tokio::test]
async fn a_prefill_does_not_hide_the_message_before_it() {
    let model = script(&[]);
    let shout = hook::on(|_: &Context<Probe>, user: &mut UserMessage| {
        user.set_text(user.message.text().to_uppercase());
        Ok(())
    });
    let turn = |asked: &str, said: &str| [Message::user(asked), Message::assistant(said)];
    let input = [turn("old", "Yes."), turn("new", "{")].concat();
    worker().hook(shout).run(&probe(&model), input).await.unwrap();
    assert_eq!(texts(&model.requests()[0].history), ["old", "Yes.", "NEW", "{"]);
}

#[tokio::test]
async fn an_edit_of_the_request_holds_for_that_request_alone() {
    let model = echoing();
    let edit = hook::on(|ctx: &Context<Probe>, before: &mut BeforeModel| {
        if ctx.run().steps() == 0 {
            before.request.params.max_tokens = Some(5);
            before.request.history.push(Message::user("P.S."));
        }
        Ok(())
    });
    worker().hook(edit).run(&probe(&model), "Go").await.unwrap();
    let sent = model.requests().into_iter().map(|r| (r.params.max_tokens, r.history.len()));
    assert_eq!(sent.collect::<Vec<_>>(), [(Some(5), 2), (None, 3)]);
}

#[tokio::test]
async fn a_hook_can_reply_for_the_model() {
    let model = ScriptedModel::new();
    let cached = worker().hook(hook::on(|_: &Context<Probe>, before: &mut BeforeModel| {
        before.reply_with("From the cache.");
        Ok(())
    }));
    assert_eq!(cached.run(&probe(&model), "Go").await.unwrap().text(), "From the cache.");
    let mut stream = cached.run(&probe(&model), "Go").stream().await.unwrap();
    assert!(
        matches!(&events(&mut stream).await[0], Event::Text { text, .. } if text == "From the cache.")
    );
    assert!(model.requests().is_empty());
}

#[tokio::test]
async fn a_changed_chunk_is_changed_in_the_reply_too() {
    let ctx = probe(&ScriptedModel::new().text("the code is 1234"));
    let redact = hook::on(|_: &Context<Probe>, chunk: &mut StreamChunk| {
        if let Event::Text { text, .. } = &mut chunk.event {
            *text = text.replace(|c: char| c.is_ascii_digit(), "#");
        }
        Ok(())
    });
    let mut stream = worker().hook(redact).run(&ctx, "Go").stream().await.unwrap();
    assert!(!format!("{:?}", events(&mut stream).await).contains("1234"));
    assert_eq!(texts(stream.finish().await.unwrap().messages()), ["Go", "the code is ####"]);
}

#[tokio::test]
async fn a_chunk_hook_can_abort_the_reply() {
    let ctx = probe(&ScriptedModel::new().text("fine fine forbidden more"));
    let censor = hook::on(|ctx: &Context<Probe>, chunk: &mut StreamChunk| {
        if matches!(&chunk.event, Event::Text { text, .. } if text.contains("forbidden")) {
            ctx.run().abort();
        }
        Ok(())
    });
    let mut stream = worker().hook(censor).run(&ctx, "Go").stream().await.unwrap();
    assert!(!format!("{:?}", events(&mut stream).await).contains("forbidden"));
    let run = stream.finish().await.unwrap();
    assert_eq!((run.outcome(), run.messages().len()), (Some(&Outcome::Aborted), 1));
}

#[tokio::test]
async fn replies_and_results_can_be_rewritten() {
    let reply = hook::on(|_: &Context<Probe>, after: &mut AfterModel| {
        after.set_text(after.reply.message.text().to_uppercase());
        Ok(())
    });
    let result = hook::on(|_: &Context<Probe>, after: &mut AfterTool| {
        after.set_content(format!("<{}>", after.output().text()));
        Ok(())
    });
    let run = worker().hook(reply).hook(result).run(&probe(&echoing()), "Go").await.unwrap();
    assert_eq!((run.text(), results(run.messages())), ("END", vec!["<hi>".into()]));
}

async fn result_with(before: impl Fn(&mut BeforeTool) + Send + Sync + 'static) -> String {
    let hook = hook::on(move |_: &Context<Probe>, tool: &mut BeforeTool| {
        before(tool);
        Ok(())
    });
    results(worker().hook(hook).run(&probe(&echoing()), "Go").await.unwrap().messages()).remove(0)
}

#[tokio::test]
async fn a_call_can_be_edited_denied_or_answered() {
    assert_eq!(result_with(|tool| tool.arguments["text"] = "edited".into()).await, "edited");
    let invalid = result_with(|tool| tool.arguments["text"] = Value::from(7)).await;
    assert!(invalid.starts_with("Invalid arguments") && invalid.contains("text"), "{invalid}");
    let denied = "The call was denied and did not run. Not today.";
    assert_eq!(result_with(|tool| tool.deny("Not today.")).await, denied);
    assert_eq!(result_with(|tool| tool.respond_with("cached")).await, "cached");
}

#[tokio::test]
async fn a_handoff_hook_filters_what_the_next_agent_gets() {
    let model = script(&[&["transfer_to_next"]]);
    let brief = hook::on(|ctx: &Context<Probe>, handoff: &mut BeforeHandoff| {
        let note = format!("{} to {}", ctx.run().agent().unwrap(), handoff.to());
        handoff.messages = vec![Message::user(note)].into();
        Ok(())
    });
    worker().hook(brief).handoff(Agent::new("next")).run(&probe(&model), "Go").await.unwrap();
    assert_eq!(texts(&model.requests()[1].history), ["worker to next"]);
}

#[tokio::test]
async fn a_hook_that_fails_fails_the_run_and_lets_nothing_through() {
    let ctx = probe(&script(&[&["quick"]]));
    let broken = hook::on(|_: &Context<Probe>, _: &mut BeforeTool| Err("no policy server".into()));
    let error = worker().hook(broken).run(&ctx, "Go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Hook);
    assert_eq!(error.to_string(), "a `before_tool` hook failed: no policy server");
    assert_eq!(ctx.deps.count("quick"), 0);
    error.history().unwrap().validate().unwrap();
}

#[tokio::test]
async fn a_result_is_withheld_when_its_hook_fails() {
    let broken = hook::on(|_: &Context<Probe>, _: &mut AfterTool| Err("cannot redact".into()));
    let error = worker().hook(broken).run(&probe(&echoing()), "Go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Hook);
    assert_eq!(results(error.history().unwrap()), ["The tool failed with an internal error."]);
}
