//! The state that is loaded equals the state that was live, after a crash at any fact.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Mutex;

use haversack_wire::{Content, Error, ErrorKind, Message, Price, Request, Role, Schema, Trim, Usd};
use serde_json::{Value, json};

use super::reading::Loaded;
use crate::compaction::tokens_of;
use crate::hook::{self, AfterStep};
use crate::machine::{Fact, RunState, Waiting};
use crate::store::Commit;
use crate::testing::{ScriptedModel, ScriptedReply};
use crate::{
    Advanced, Agent, CancelToken, Context, Decision, FnTool, Input, Later, Model, Outcome,
    Sessions, ToolDefinition, Toolkit,
};

thread_local! {
    /// The states that stored conversations have had, in order.
    pub(crate) static LIVE: RefCell<Vec<RunState>> = const { RefCell::new(Vec::new()) };
}

/// The calls that have run.
type Ran = Mutex<Vec<String>>;

/// `helper` twice, so that enough runs are stopped while a nested one waits.
const TOOLS: [&str; 13] = [
    "plain",
    "guarded",
    "later",
    "trim",
    "steer",
    "stop",
    "helper",
    "helper",
    "transfer_to_other",
    "gone",
    "alone",
    "search_tools",
    "hidden",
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
                let tool = match is_crowded && call == 2 {
                    // Often enough for a summary to take one.
                    true => "search_tools",
                    false => TOOLS[pick(seed, *asked + call, TOOLS.len())],
                };
                let arguments = match tool {
                    "helper" => json!({"task": "Go"}),
                    "search_tools" => json!({"query": "hidden"}),
                    _ => json!({}),
                };
                reply.call(tool, arguments)
            }),
        }
    });
    let model = script.model().price(Price::per_million(Usd::dollars(1), Usd::dollars(1)));
    if is_crowded && seed.is_multiple_of(2) { model.context_window(WINDOW) } else { model }
}

fn agent(name: &str, depth: usize) -> Agent<Ran> {
    let tool = |name: &'static str| {
        let definition = ToolDefinition::new(name, "", Schema::empty())
            .with_sequential(name == "alone")
            .with_deferred(name == "hidden");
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
    let own = ["plain", "guarded", "later", "trim", "steer", "stop", "alone", "hidden"].map(tool);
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

fn root(seed: u64) -> Agent<Ran> {
    let root = agent("root", 0).handoff(agent("other", 1));
    if seed.is_multiple_of(3) { root.max_cost(Usd::dollars(100)) } else { root }
}

async fn entries_of(ctx: &Context<Ran>) -> Vec<String> {
    ctx.sessions().unwrap().store().load(ctx.session()).await.unwrap().entries
}

/// Makes these runs, each with whatever the session needs to go on. Gives the lines that no run wrote.
async fn converse(ctx: &Context<Ran>, seed: u64, runs: Range<usize>) -> Vec<usize> {
    let sessions = ctx.sessions().unwrap();
    let root = root(seed);
    let mut foreign = Vec::new();
    for run in runs {
        let history = sessions.history(ctx.session()).await.unwrap();
        let question = history.by_role(Role::User).filter_map(Message::id).next_back();
        if let Some(id) = question.filter(|_| (seed + run as u64).is_multiple_of(7)) {
            foreign.push(entries_of(ctx).await.len());
            sessions.rewind(ctx.session(), id).await.unwrap();
        }
        let state = Loaded::newest(sessions.store(), ctx.session()).await.unwrap().state;
        let waits_beneath =
            state.open().is_some_and(|it| it.waiting().iter().any(Waiting::is_nested));
        if pick(seed, run + 50, if waits_beneath { 2 } else { 8 }) == 0 {
            let before = entries_of(ctx).await.len();
            sessions.stop(ctx.session()).await.unwrap();
            foreign.extend(before..entries_of(ctx).await.len());
        }
        let standing = root.run(ctx, Input::none()).restore().await.unwrap();
        let is_cut_off = |outcome: &Outcome| outcome.is_limit() || *outcome == Outcome::Cancelled;
        let input: Input = match (standing.pending_approvals(), standing.pending_results()) {
            ([call, ..], _) if pick(seed, run, 3) == 0 => Decision::deny(call.id(), "No.").into(),
            ([call, ..], _) => Decision::approve(call.id()).into(),
            (_, [call, ..]) => Decision::result(call.id(), 7).into(),
            _ if standing.outcome().is_none_or(is_cut_off) && pick(seed, run, 4) > 0 => {
                Input::none()
            }
            _ => format!("Message {run}").into(),
        };
        let work = async {
            match run % 3 {
                0 => drop(root.run(ctx, input).await?),
                1 => drop(root.run(ctx, input).stream().await?.finish().await?),
                _ => {
                    let before = entries_of(ctx).await.len();
                    root.submit(sessions, ctx.session(), input, "root").await?;
                    foreign.extend(before..entries_of(ctx).await.len());
                    while root.advance(ctx, 2, &CancelToken::new()).await? == Advanced::More {}
                }
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = work.await {
            assert_eq!(error.kind(), ErrorKind::Server, "seed {seed}: {error}");
        }
    }
    foreign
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
    let mut journals = String::new();
    let mut has_kept_a_find = false;
    for seed in 0..CROWDED_FROM + 10 {
        let is_crowded = seed >= CROWDED_FROM;
        LIVE.take();
        let sessions = Sessions::in_memory();
        let ctx = context(model(seed, is_crowded), &sessions, Vec::new());
        let foreign = converse(&ctx, seed, 0..if is_crowded { 8 } else { 6 }).await;
        let live: Vec<_> = LIVE.take().iter().map(whole).collect();
        let entries = entries_of(&ctx).await;

        journals += &entries.concat();
        has_kept_a_find |= live.iter().any(|state| state["shelf"]["found_tools"][0] == "hidden");
        let mut unseen = &live[..];
        for length in 1..=entries.len() {
            let loaded = Loaded::fold(&entries[..length]).unwrap();
            let state = whole(&loaded.state);
            let line = loaded.facts.len().checked_sub(1).map_or(0, |last| loaded.line_of(last));
            if let Some(Fact::Rewound { .. }) = loaded.facts.last() {
                let is_back_at = |live: &Value| live["history"] == state["history"];
                assert!(
                    live.iter().any(is_back_at),
                    "seed {seed}: line {length} rewinds to nothing"
                );
            } else if !foreign.contains(&line) {
                let at = unseen.iter().position(|live| *live == state);
                unseen = &unseen
                    [at.unwrap_or_else(|| panic!("seed {seed}: line {length} was never live"))..];
            }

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
            let from_checkpoint = Loaded::newest(survivor.store(), ctx.session()).await.unwrap();
            assert_eq!(whole(&from_checkpoint.state), state, "seed {seed}, line {length}");
            assert_eq!(serde_json::from_value::<RunState>(state).unwrap(), loaded.state);

            let ctx = context(model(seed + 100, is_crowded), &survivor, ran);
            let run = 100 + length % 12;
            converse(&ctx, seed, run..run + 1).await;
            let mut ran = ctx.deps.lock().unwrap().clone();
            ran.sort();
            assert!(ran.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}, line {length}");
            crashes += 1;
        }
    }
    assert!(crashes > 500, "{crashes}");
    assert!(journals.matches(r#""summary":{"#).count() > 5);
    let facts = [r#"{"reserved""#, r#"{"rewound""#, r#"{"cut_short""#, r#""reopened""#];
    for kind in facts.into_iter().chain([r#""checkpoint":"#]) {
        let count = journals.matches(kind).count();
        assert!(count > 2, "only {count} lines have {kind}");
    }
    assert!(has_kept_a_find);
}
