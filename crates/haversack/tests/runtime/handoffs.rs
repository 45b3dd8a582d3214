//! Passing a conversation between agents.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Call, Context, ErrorKind, Handoff, Message, Model, Outcome, Protocol, agent, tool, tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    Probe, calls, echo, offered, probe, quick, results, script, system_prompts, texts,
};

/// Lists the agents so far.
#[tool]
fn route(ctx: Context) -> String {
    ctx.run().visited_agents().join(">")
}

/// Starts.
#[agent(tools = [quick, route], handoffs = [b, c])]
fn a(ctx: Context<Probe>) -> &'static str {
    ctx.run().set_instructions("shared", "Be kind.");
    "A."
}

/// Is second.
#[agent(tools = [echo], handoffs = [c])]
fn b(ctx: Context<Probe>) -> &'static str {
    "B."
}

#[agent(handoffs = [a])]
fn c(ctx: Context<Probe>) -> &'static str {
    "C."
}

#[tokio::test]
async fn a_chain_comes_back_to_its_coordinator() {
    let model = script(&[&["transfer_to_b"], &["transfer_to_c"], &["transfer_to_a"], &["route"]]);
    let run = a().run(&probe(&model), "Go").await.unwrap();

    assert_eq!(results(run.messages())[3], "a>b>c>a");
    let sent = ["A", "B", "C", "A", "A"].map(|name| format!("{name}.\n\nBe kind."));
    assert_eq!(system_prompts(&model), sent);
    let requests = model.requests();
    assert_eq!(offered(&requests[0]), ["quick", "route", "transfer_to_b", "transfer_to_c"]);
    assert!(requests[0].tools[2].description().ends_with("Is second."));
    assert_eq!(offered(&requests[1]), ["echo", "transfer_to_c"]);
    assert_eq!(requests[4].history.len(), 9);
}

#[tokio::test]
async fn the_step_limit_counts_across_a_cycle() {
    let model = ScriptedModel::from_fn(|request| calls(&[offered(request).last().unwrap()]));
    let run = a().max_steps(5).run(&probe(&model), "Go").await.unwrap();
    assert_eq!((run.outcome(), model.requests().len()), (Some(&Outcome::StepLimit), 5));
}

#[tokio::test]
async fn of_two_transfers_the_first_wins_and_every_call_has_a_result() {
    let ctx = probe(&script(&[&["transfer_to_c", "quick", "transfer_to_b"]]));
    let run = a().run(&ctx, "Go").await.unwrap();
    assert_eq!(run.agent(), Some("c"));
    let second = "Not transferred: the conversation went to `c`, which was asked for first.";
    assert_eq!(results(run.messages()), ["Transferred to `c`.", "done", second]);
}

#[tokio::test]
async fn the_next_agent_brings_its_model_and_answers_the_next_turn() {
    let first = script(&[&["transfer_to_expert"]]);
    let second = script(&[]).text("still me");
    let triage = Agent::new("triage").model(&first).handoff(Agent::new("expert").model(&second));
    let ctx = Context::new(());
    let run = triage.run(&ctx, "Go").await.unwrap().resume(&ctx, "And then?").await.unwrap();
    assert_eq!((run.text(), run.agent(), first.requests().len()), ("still me", Some("expert"), 1));
}

#[tokio::test]
async fn the_contexts_model_reaches_the_next_agent_and_the_calls_does_not() {
    let of_call = script(&[&["transfer_to_expert"]]);
    let of_context = script(&[]);
    let triage = Agent::new("triage").handoff(Agent::new("expert").model("nowhere/unused"));
    triage.run(&probe(&of_context), "Go").model(&of_call).await.unwrap();
    assert_eq!((of_call.requests().len(), of_context.requests().len()), (1, 1));
}

#[tokio::test]
async fn a_handoff_can_filter_the_history() {
    let model = script(&[&["quick"], &["transfer_to_b"]]);
    let shout = |history: haversack::History| {
        history.iter().map(|message| message.with_text(message.text().to_uppercase())).collect()
    };
    let handoff = Handoff::to(b).without_tool_traffic().filter(shout);
    let triage = Agent::new("triage").tools(tools![quick]).handoff(handoff);
    triage.run(&probe(&model), "Go").await.unwrap();
    assert_eq!(texts(&model.requests()[2].history), ["GO"]);
}

#[tokio::test]
async fn a_filter_that_breaks_the_history_is_an_error() {
    let orphan = |history: haversack::History| history.iter().take(2).cloned().collect();
    let triage = Agent::new("triage").handoff(Handoff::to(b).filter(orphan));
    let error = triage.run(&probe(&script(&[&["transfer_to_b"]])), "Go").await.unwrap_err();
    assert_eq!((error.kind(), error.history().unwrap().len()), (ErrorKind::InvalidInput, 3));
}

#[tokio::test]
async fn the_hand_written_loop_hands_over_too() {
    let model = script(&[&["transfer_to_b"]]);
    let ctx = probe(&model);
    let opening = [Message::system("Triage."), Message::user("Go")];
    let response = Call::with_context(&ctx, opening).handoff(b).await.unwrap();
    let response = response.resume(&ctx, response.execute_tools(&ctx).await).await.unwrap();
    assert_eq!(response.agent(), Some("b"));
    assert_eq!(system_prompts(&model), ["Triage.", "B."]);
}

#[tokio::test]
async fn the_targets_share_the_output_type() {
    let model = ScriptedModel::new()
        .reply(calls(&["transfer_to_counter"]))
        .reply(ScriptedReply::new().text(r#"{"value": [1, 2]}"#));
    let counter = Agent::new("counter").format::<Vec<u8>>();
    let triage = Agent::new("triage").format::<Vec<u8>>().handoff(counter);
    let run = triage.run(&Context::new(()).with_model(&model), "Go").await.unwrap();
    assert_eq!(run.parse().unwrap(), [1, 2]);
}

#[tokio::test]
async fn reasoning_goes_or_stays_with_the_call_that_it_led_to() {
    let wire = Wire { protocol: Protocol::OpenAiResponses, stream: false };
    let call =
        |id, name| json!({"type": "function_call", "call_id": id, "name": name, "arguments": "{}"});
    let reasoning =
        json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "x"});
    let output = [reasoning, call("c1", "transfer_to_b"), call("c2", "quick")];
    let whole = ["reasoning", "function_call", "function_call", "function_call_output"];

    for (handoff, items) in [
        (Handoff::to(b), [&whole[..], &["function_call_output"]].concat()),
        (Handoff::to(b).without_tool_traffic(), vec![]),
    ] {
        let first = Answer::json(json!({"status": "completed", "output": output}));
        let server = Server::new([first, wire.text("end")]);
        let model = Model::new(wire.model_id()).base_url(server.url()).api_key("test");
        let triage = Agent::new("triage").model(model).tools(tools![quick]).handoff(handoff);

        triage.run(&Context::new(Probe::default()), "Go").await.unwrap();

        let input = server.requests()[1].json()["input"].as_array().unwrap().clone();
        assert_eq!(
            input[1..].iter().map(|item| item["type"].clone()).collect::<Vec<Value>>(),
            items
        );
    }
}
