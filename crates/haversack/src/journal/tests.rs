//! The state that is loaded equals the state that was live, after a crash at any fact.

use std::cell::RefCell;
use std::sync::Mutex;

use haversack_wire::{Content, Error, ErrorKind, Request, Schema, Trim};
use serde_json::{Value, json};

use super::reading::Loaded;
use crate::compaction::tokens_of;
use crate::hook::{self, AfterStep};
use crate::machine::RunState;
use crate::store::Commit;
use crate::testing::{ScriptedModel, ScriptedReply};
use crate::{
    Agent, Context, Decision, FnTool, Input, Later, Model, Sessions, ToolDefinition, Toolkit,
};

thread_local! {
    /// The states that stored conversations have had, in order.
    pub(crate) static LIVE: RefCell<Vec<RunState>> = const { RefCell::new(Vec::new()) };
}

/// The calls that have run.
type Ran = Mutex<Vec<String>>;

const TOOLS: [&str; 10] = [
    "plain",
    "guarded",
    "later",
    "trim",
    "steer",
    "stop",
    "helper",
    "transfer_to_other",
    "gone",
    "alone",
];

/// A number below `bound` that is the same in every run.
fn pick(seed: u64, salt: usize, bound: usize) -> usize {
    (crate::digest::stable(format!("{seed} {salt} {seed}").as_bytes()) >> 80) as usize % bound
}

/// From this seed on, replies are long and the window is small.
const CROWDED_FROM: u64 = 12;
const WINDOW: u64 = 1_100;

fn model(seed: u64, is_crowded: bool) -> Model {
    let asked = Mutex::new(0);
    let script = ScriptedModel::from_fn(move |request: &Request| {
        request.history.validate().unwrap();
        let tokens = tokens_of(request.history.iter());
        if is_crowded && request.tools.is_empty() {
            return ScriptedReply::new().text("A summary.").usage(tokens, 1);
        }
        if is_crowded && tokens > WINDOW {
            return ScriptedReply::new().error(Error::new(ErrorKind::ContextLength, "too long"));
        }
        let mut asked = asked.lock().unwrap();
        *asked += 10;
        let reply = ScriptedReply::new().text("Some words".repeat(if is_crowded { 90 } else { 1 }));
        let reply = reply.usage(tokens, 1);
        match pick(seed, *asked, 9) {
            0 => reply.error(Error::new(ErrorKind::Server, "down")),
            1..=3 => reply,
            _ => (1..=1 + pick(seed, *asked + 9, 3)).fold(reply, |reply, call| {
                let tool = TOOLS[pick(seed, *asked + call, TOOLS.len())];
                reply.call(tool, if tool == "helper" { json!({"task": "Go"}) } else { json!({}) })
            }),
        }
    });
    if is_crowded && seed.is_multiple_of(2) {
        script.model().context_window(WINDOW)
    } else {
        script.model()
    }
}

fn agent(name: &str, depth: usize) -> Agent<Ran> {
    let tool = |name: &'static str| {
        let definition =
            ToolDefinition::new(name, "", Schema::empty()).with_sequential(name == "alone");
        let tool =
            FnTool::from_definition(definition, move |ctx: Context<Ran>, _: Value| async move {
                ctx.deps.lock().unwrap().push(ctx.call_id().unwrap().to_owned());
                tokio::task::yield_now().await;
                match name {
                    "later" => return Later::<u32>::new().into_result(),
                    "trim" => ctx.run().trim_messages(Trim::Messages(4)),
                    "steer" => ctx.run().set_instructions("step", ctx.run().steps().to_string()),
                    "stop" => ctx.run().stop(),
                    _ => ctx.state().set("last", name).await?,
                }
                Ok(Content::from("Done. ".repeat(if name == "alone" { 50 } else { 1 })))
            });
        tool.with_approval(move |_, _| name == "guarded")
    };
    let own = ["plain", "guarded", "later", "trim", "steer", "stop", "alone"].map(tool);
    let mut tools = own.into_iter().fold(Toolkit::new(), Toolkit::with);
    if depth < 2 {
        tools = tools.with(agent("helper", depth + 1).into_tool());
    }
    let review = hook::on(|ctx: &Context<Ran>, _: &mut AfterStep| {
        if ctx.run().steps().is_multiple_of(3) {
            ctx.run().trim_messages(Trim::Messages(6));
        }
        Ok(())
    });
    Agent::new(name).tools(tools).hook(review).max_steps(12)
}

fn root() -> Agent<Ran> {
    agent("root", 0).handoff(agent("other", 1))
}

/// Runs so many times, each with whatever the session needs to go on.
async fn converse(ctx: &Context<Ran>, seed: u64, runs: usize) {
    for run in 0..runs {
        let standing = root().run(ctx, Input::none()).restore().await.unwrap();
        let input: Input = match (standing.pending_approvals(), standing.pending_results()) {
            ([call, ..], _) if pick(seed, run, 3) == 0 => Decision::deny(call.id(), "No.").into(),
            ([call, ..], _) => Decision::approve(call.id()).into(),
            (_, [call, ..]) => Decision::result(call.id(), 7).into(),
            _ if standing.outcome().is_none() && pick(seed, run, 4) > 0 => Input::none(),
            _ => format!("Message {run}").into(),
        };
        let call = root().run(ctx, input);
        let ended = match run % 2 {
            0 => call.await,
            _ => async { call.stream().await?.finish().await }.await,
        };
        if let Err(error) = ended {
            assert_eq!(error.kind(), ErrorKind::Server, "seed {seed}: {error}");
        }
    }
}

fn context(model: Model, sessions: &Sessions, ran: Vec<String>) -> Context<Ran> {
    Context::new(Mutex::new(ran)).with_model(model).with_session(sessions, "app", "ann", "s")
}

/// Ids and all, which equality leaves out.
fn whole(state: &RunState) -> Value {
    json!(state)
}

#[tokio::test]
async fn the_loaded_state_is_the_live_one_and_goes_on_without_running_a_call_again() {
    let mut crashes = 0;
    let mut summaries = 0;
    for seed in 0..CROWDED_FROM + 10 {
        let is_crowded = seed >= CROWDED_FROM;
        LIVE.take();
        let sessions = Sessions::in_memory();
        let ctx = context(model(seed, is_crowded), &sessions, Vec::new());
        converse(&ctx, seed, if is_crowded { 8 } else { 6 }).await;
        let live: Vec<_> = LIVE.take().iter().map(whole).collect();
        let entries = sessions.store().load(ctx.session()).await.unwrap().entries;

        summaries += entries.iter().filter(|line| line.contains(r#""summary":{"#)).count();
        let mut unseen = &live[..];
        for length in 1..=entries.len() {
            let loaded = Loaded::fold(&entries[..length]).unwrap();
            let state = whole(&loaded.state);
            let at = unseen.iter().position(|live| *live == state);
            unseen = &unseen
                [at.unwrap_or_else(|| panic!("seed {seed}: line {length} was never live"))..];
            assert_eq!(serde_json::from_value::<RunState>(state).unwrap(), loaded.state);

            let mut onward = RunState::default();
            let started = loaded.facts.iter().filter_map(|fact| {
                onward.apply(fact);
                onward
                    .started_by(fact)
                    .filter(|call| call.name() != "helper")
                    .map(|call| call.id().to_owned())
            });
            let mut ran: Vec<_> = started.collect();
            ran.dedup();
            let survivor = Sessions::in_memory();
            let mut commit = Commit::new(0, "crashed");
            commit.entries = entries[..length].to_vec();
            survivor.store().commit(ctx.session(), commit).await.unwrap();
            let ctx = context(model(seed + 100, is_crowded), &survivor, ran);
            converse(&ctx, seed, 1).await;
            let mut ran = ctx.deps.lock().unwrap().clone();
            ran.sort();
            assert!(ran.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}, line {length}");
            crashes += 1;
        }
    }
    assert!(crashes > 500 && summaries > 5, "{crashes}, {summaries}");
}
