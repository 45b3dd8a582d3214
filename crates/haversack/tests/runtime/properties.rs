//! Whatever happens in a run, every request holds a valid history.

use std::collections::HashSet;
use std::sync::Mutex;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Call, CancelToken, Context, Error, ErrorKind, Handoff, History, Input, Message, Role,
    Shared, ToolError, Trim, tool, tools,
};
use haversack_testkit::property::{Pick as _, Seeded, seeded};
use haversack_testkit::replies::Wire;
use haversack_testkit::requests::export;
use haversack_testkit::server::Server;
use rand::RngExt as _;
use serde_json::json;

#[derive(Default)]
struct Chaos {
    token: Shared<CancelToken>,
    ran: Mutex<HashSet<String>>,
    ran_twice: Shared<bool>,
}

const DEEDS: [&str; 14] = [
    "succeed",
    "succeed",
    "stop",
    "abort",
    "cancel",
    "trim",
    "trim tokens",
    "rewrite",
    "transfer",
    "answer",
    "escalate",
    "fail",
    "fatal",
    "panic",
];

/// Does what it is told to.
#[tool]
async fn act(ctx: Context<Chaos>, deed: &str, size: usize) -> Result<&'static str, ToolError> {
    if !ctx.deps.ran.lock().unwrap().insert(ctx.call_id().unwrap().into()) {
        ctx.deps.ran_twice.set(true);
    }
    for _ in 0..size % 3 {
        tokio::task::yield_now().await;
    }
    match deed {
        "stop" => ctx.run().stop(),
        "abort" => ctx.run().abort(),
        "cancel" => ctx.deps.token.get().cancel(),
        "trim" => ctx.run().trim_messages(Trim::Messages(size)),
        "trim tokens" => ctx.run().trim_messages(Trim::Tokens(size * 20)),
        "rewrite" => ctx.run().set_messages(vec![Message::user("Summary.")])?,
        "transfer" => ctx.run().transfer_to("second"),
        "answer" => ctx.run().answer_with_result(),
        "escalate" => ctx.run().escalate("help"),
        "fail" => return Err("No.".into()),
        "fatal" => return Err(ToolError::fatal("Never.")),
        // Unlike `panic!`, this prints nothing.
        "panic" => std::panic::resume_unwind(Box::new("oops")),
        _ => {}
    }
    Ok("did")
}

fn first() -> Agent<Chaos> {
    Agent::new("first").instructions("One.").tools(tools![act]).handoff(second)
}

fn second() -> Agent<Chaos> {
    let back = Handoff::to(first).without_tool_traffic();
    Agent::new("second").instructions("Two.").tools(tools![act]).handoff(back)
}

fn random_reply(random: &mut Seeded) -> ScriptedReply {
    let mut reply = ScriptedReply::new();
    match random.random_range(0..10) {
        0 => return reply.error(Error::new(ErrorKind::Server, "down")),
        1 | 2 => return reply.text("An answer."),
        3 => reply = reply.thought("Hm."),
        4 | 5 => reply = reply.text("One moment."),
        _ => {}
    }
    (0..=random.random_range(0..4)).fold(reply, |reply, _| match random.random_range(0..8) {
        0 => reply.call(random.pick(&["transfer_to_first", "transfer_to_second"]), json!({})),
        1 => reply.call(random.pick(&["act", "unknown"]), json!({"deed": 1})),
        _ => reply
            .call("act", json!({"deed": random.pick(&DEEDS), "size": random.random_range(0..8)})),
    })
}

/// Has a conversation of several turns, and gives the history of each request.
async fn converse(seed: u64) -> Vec<History> {
    let replies = Mutex::new(seeded(seed));
    let model = ScriptedModel::from_fn(move |_| random_reply(&mut replies.lock().unwrap()));
    let ctx = Context::new(Chaos::default()).with_model(&model);
    let start = |history: History| match seed % 2 {
        0 => first().run(&ctx, history),
        _ => Call::with_context(&ctx, history).tools(tools![act]).handoff(second),
    };
    let mut random = seeded(!seed);
    let mut next = start(vec![Message::user("Go.")].into());
    for _ in 0..10 {
        ctx.deps.token.set(CancelToken::new());
        let call = next.cancel_on(&ctx.deps.token.get());
        let streamed = random.random_bool(0.5);
        let answered =
            async { if streamed { call.stream().await?.finish().await } else { call.await } };
        next = match answered.await {
            Ok(response) if !response.tool_calls().is_empty() => {
                response.resume(&ctx, response.execute_tools(&ctx).await)
            }
            Ok(response) => {
                response.messages().validate().unwrap_or_else(|why| panic!("seed {seed}: {why}"));
                response.resume(
                    &ctx,
                    [Input::none(), "Go on.".into()][random.random_range(0..2)].clone(),
                )
            }
            Err(error) => {
                assert!(
                    matches!(error.kind(), ErrorKind::Server | ErrorKind::Tool),
                    "{seed}: {error}"
                );
                start(error.history().unwrap().clone())
            }
        };
    }
    assert!(!ctx.deps.ran_twice.get(), "seed {seed}");
    model.requests().into_iter().map(|request| request.history).collect()
}

/// The rule, stated apart from `History::validate`, which the engine relies on.
fn is_valid(history: &History) -> bool {
    let mut open: Vec<&str> = Vec::new();
    for message in history.iter() {
        if !message.results().map(|result| result.call_id()).eq(open) {
            return false;
        }
        open = message.tool_calls().map(|call| call.id()).collect();
    }
    let role = |message: Option<&Message>| message.map(Message::role);
    role(history.get(0)) == Some(Role::User) && role(history.last()) != Some(Role::Assistant)
}

#[tokio::test]
async fn any_sequence_of_events_leaves_a_valid_history() {
    let mut requests = 0;
    for seed in 0..400 {
        for history in converse(seed).await {
            assert!(is_valid(&history), "seed {seed}: {history:#?}");
            requests += 1;
        }
    }
    assert!(requests > 2_000, "{requests}");
}

/// With `HAVERSACK_REQUESTS_OUT`, the bodies are kept for a check against the vendors' types.
#[tokio::test]
async fn a_sample_of_those_histories_can_be_sent_in_every_protocol() {
    let mut longest = Vec::new();
    for seed in 0..40 {
        longest.extend(converse(seed).await.into_iter().max_by_key(History::len));
    }
    for wire in Wire::all().filter(|wire| !wire.stream) {
        let server = Server::with(move |_, _| wire.text("ok"));
        let ctx = Context::new(Chaos::default()).with_model(wire.model(&server));
        for history in &longest {
            assert_eq!(first().run(&ctx, history).await.unwrap().text(), "ok");
        }
        for (seed, sent) in server.requests().iter().enumerate() {
            export(&format!("steered, seed {seed}"), wire.protocol, sent);
        }
    }
}
