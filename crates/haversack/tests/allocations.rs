//! What a conversation allocates on its own thread, the HTTP client's share included. Unlike time,
//! these counts hardly vary, so they can guard the figures in `docs/performance.md`.

use std::hint::black_box;

use allocation_counter::{AllocationInfo, measure};
use haversack::{
    Agent, Context, FnTool, History, Message, Model, Role, ToolCall, ToolResult, call, tool, tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use tokio::runtime::Builder;

const LINE: &str = "The pilot book calls the entrance \"narrow but well marked\".\n";
const PAGE_BYTES: usize = 2048;

fn page() -> String {
    LINE.repeat(PAGE_BYTES / LINE.len())
}

/// Read a page of the pilot book.
#[tool]
async fn read(_ctx: Context<()>, query: &str, number: u32) -> String {
    black_box((query, number));
    page()
}

/// Search the charts.
#[tool]
async fn search(query: &str) -> String {
    query.to_owned()
}

#[call(model, tools = [search, read])]
fn pilot(_ctx: Context<()>, model: &Model, messages: Vec<Message>) -> Vec<Message> {
    messages
}

fn question() -> Vec<Message> {
    vec![Message::user("How is the entrance?")]
}

fn plain_wires() -> impl Iterator<Item = Wire> {
    Wire::all().filter(|wire| !wire.stream)
}

/// What `work` allocates the second time, when the pool and all that is made once are there.
fn once_warm(work: impl AsyncFn()) -> AllocationInfo {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(work());
    measure(|| runtime.block_on(work()))
}

/// The hand-written loop, with so many calls before the answer.
fn tool_loop(wire: Wire, calls: usize) -> AllocationInfo {
    let arguments = r#"{"query":"Brest","number":1}"#;
    let call = |step| wire.reply("", &[(&format!("call_{step}"), "read", arguments)]);
    let answers: Vec<Answer> = (0..calls).map(call).chain([wire.text("Narrow.")]).collect();
    let server = Server::with(move |_, index| answers[index % answers.len()].clone());
    let ctx = Context::new(());
    let model = wire.model(&server);
    once_warm(async || {
        let mut response = pilot(&ctx, &model, question()).await.unwrap();
        while !response.tool_calls().is_empty() {
            let outputs = response.execute_tools(&ctx).await;
            assert!(!outputs[0].result().is_error());
            response = response.resume(&ctx, outputs).await.unwrap();
        }
        assert_eq!((response.text(), response.steps() as usize), ("Narrow.", calls + 1));
    })
}

fn stream(wire: Wire, deltas: usize) -> AllocationInfo {
    let text = "tide ".repeat(deltas);
    let server = Server::new([wire.text(&text)]);
    let ctx = Context::new(());
    let model = wire.model(&server);
    once_warm(async || {
        let response = wire.send(pilot(&ctx, &model, question())).await.unwrap();
        assert_eq!(response.text(), text);
    })
}

#[test]
fn a_short_loop_stays_within_its_allocations() {
    for wire in plain_wires() {
        let count = tool_loop(wire, 1).count_total;
        assert!(count <= 270, "{wire:?}: {count}");
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Query {
    query: String,
}

/// A run of one call and the answer, with so many more tools on offer.
fn agent_loop(wire: Wire, idle_tools: usize) -> AllocationInfo {
    let call = wire.reply("", &[("call_1", "read", r#"{"query":"Brest","number":1}"#)]);
    let answers = [call, wire.text("Narrow.")];
    let server = Server::with(move |_, index| answers[index % 2].clone());
    let idle = (0..idle_tools).map(|number| {
        FnTool::new(format!("idle_{number}"), "Idle.", async |_: Context<()>, Query { query }| {
            Ok(query)
        })
    });
    let tools = tools![search, read, ..Vec::from_iter(idle)];
    let ctx = Context::new(());
    let agent = Agent::new("pilot").model(wire.model(&server)).tools(tools);
    once_warm(async || assert_eq!(agent.run(&ctx, question()).await.unwrap().text(), "Narrow."))
}

#[test]
fn an_agent_allocates_as_the_loop_does_however_many_tools_it_has() {
    for wire in plain_wires() {
        let [few, many] = [0, 18].map(|tools| agent_loop(wire, tools).count_total);
        assert!(few <= 270 && many <= few + 10, "{wire:?}: {few}, and with 20 tools {many}");
    }
}

#[test]
fn a_step_allocates_no_more_often_as_the_history_grows() {
    for wire in plain_wires() {
        let [at_10, at_20, at_90, at_100] =
            [10, 20, 90, 100].map(|n| tool_loop(wire, n).count_total);
        let early = (at_20 - at_10) / 10;
        let late = (at_100 - at_90) / 10;
        assert!(early <= 155 && late <= early + 10, "{wire:?}: {early}, and later {late}");
    }
}

/// Sends `history`, and gives what that allocated, and the conversation with one more question.
fn sending(wire: Wire, history: History) -> (AllocationInfo, History) {
    let server = Server::new([wire.text("Narrow.")]);
    let model = wire.model(&server);
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let send =
        |history| runtime.block_on(model.call(history).into_future()).unwrap().messages().clone();
    send(History::from(question()));
    let mut answered = History::new();
    let allocated = measure(|| answered = send(history));
    answered.extend(question());
    (allocated, answered)
}

fn calls_with(arguments: &str) -> History {
    let step = |step| {
        let call = ToolCall::new(format!("call_{step}"), "read", arguments);
        [Message::assistant(call.clone()), Message::tool_results([ToolResult::new(&call, "Six.")])]
    };
    question().into_iter().chain((0..500).flat_map(step)).collect()
}

#[test]
fn messages_that_were_sent_before_are_not_written_again() {
    for wire in plain_wires() {
        let (first, history) = sending(wire, calls_with(r#"{"query":"Brest"}"#));
        let first = first.bytes_total;
        let second = sending(wire, history).0.bytes_total;
        assert!(second < first / 2, "{wire:?}: {first}, and then {second}");
    }
}

#[test]
fn large_arguments_are_not_kept_a_second_time() {
    let arguments = format!(r#"{{"query":"{}"}}"#, "x".repeat(10_000));
    for wire in plain_wires() {
        let kept = sending(wire, calls_with(&arguments)).0.bytes_current;
        assert!(kept < 500 * 10_000 / 4, "{wire:?}: {kept}");
    }
}

#[test]
fn a_delta_allocates_its_text_and_little_else() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let thousand = stream(wire, 2000).count_total - stream(wire, 1000).count_total;
        assert!(thousand <= 1100, "{wire:?}: {thousand}");
    }
}

#[test]
fn conversations_in_flight_hold_their_text_once() {
    const CONVERSATIONS: usize = 50;
    const MESSAGES: usize = 49;
    for wire in plain_wires() {
        let server = Server::new([wire.text("Narrow.")]);
        let ctx = Context::new(());
        let model = wire.model(&server);
        let converse = async |_| {
            let roles = [Role::User, Role::Assistant].into_iter().cycle().take(MESSAGES);
            let messages = roles.map(|role| Message::new(role, page())).collect();
            assert_eq!(pilot(&ctx, &model, messages).await.unwrap().text(), "Narrow.");
        };
        let peak = once_warm(async || {
            futures_util::future::join_all((0..CONVERSATIONS).map(&converse)).await;
        });
        let copies = peak.bytes_max as f64 / (CONVERSATIONS * MESSAGES * PAGE_BYTES) as f64;
        assert!(copies <= 1.75, "{wire:?}: {copies:.2}");
    }
}
