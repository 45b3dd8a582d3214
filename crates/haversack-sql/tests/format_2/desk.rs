//! The program that wrote the fixtures, and that goes on from them.

use std::sync::Mutex;
use std::time::Duration;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Compaction, Context, Error, ErrorKind, Later, Message, Model, Params};
use haversack::{Pipeline, Price, Question, Request, Result, Role, Schema, Sessions, ToolError};
use haversack::{Trim, Usd, tool, tools};
use serde_json::json;

pub(crate) const SUMMARY: &str = "They spoke of tides.";
const AGES: Duration = Duration::from_secs(1_000 * 365 * 86_400);

pub(crate) struct Desk {
    done: Mutex<Vec<String>>,
    model: ScriptedModel,
}

impl Desk {
    pub(crate) fn alone() -> Context<Self> {
        let ctx =
            Context::new(Self { done: Mutex::default(), model: ScriptedModel::from_fn(obey) });
        ctx.with_model(ctx.deps.priced())
    }

    pub(crate) fn priced(&self) -> Model {
        self.model.model().price(Price::per_million(Usd::dollars(1), Usd::dollars(10)))
    }

    pub(crate) fn at(sessions: &Sessions, id: &str) -> Context<Self> {
        Self::alone().with_session(sessions, "app", "ann", id)
    }

    pub(crate) fn done(&self) -> Vec<String> {
        self.done.lock().unwrap().clone()
    }

    pub(crate) fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    fn did(&self, what: String) -> String {
        self.done.lock().unwrap().push(what.clone());
        what
    }

    /// It has settings, and so is found again by its id.
    fn large(&self) -> Model {
        Model::from_provider(self.model.clone(), "large")
    }
}

/// Does what the last message says, and answers results by repeating how they begin.
fn obey(request: &Request) -> ScriptedReply {
    let reply = ScriptedReply::new();
    let last = request.history.last().unwrap();
    let text = last.text().to_string();
    let size: usize = request.history.iter().map(|it| it.text().as_str().len()).sum();
    let (verb, rest) = text.split_once(' ').unwrap_or((&text, ""));
    let reply = match verb {
        _ if size > 4_000 => return reply.error(Error::new(ErrorKind::ContextLength, "too long")),
        _ if last.role() == Role::Tool => reply.text(starts_of_results(last).join(" | ")),
        "Arrange" => reply
            .call("helper", json!({ "task": "Settle" }))
            .call("render", json!({}))
            .call("book", json!({})),
        "Delegate" => reply.call("helper", json!({ "task": rest })),
        "Settle" => reply.call("pay", json!({})).call("refund", json!({ "amount": 5 })),
        "Call" => reply.call(rest, json!({})),
        "Act" => reply.call("act", json!({ "how": rest })),
        "Find" => reply.call("search_tools", json!({ "query": rest })),
        "Fetch" => reply.call("read_stored_result", json!({ "id": rest, "search": "The end" })),
        "Talk" => reply.text("The tide comes and goes. ".repeat(48)),
        "Break" => reply.text("Half a").error(Error::new(ErrorKind::CutStream, "cut")),
        "Bad" => reply.error(Error::new(ErrorKind::BadRequest, "bad").with_provider("scripted")),
        _ => reply.thought("Hm.").text("Good day to you."),
    };
    reply.usage(request.history.to_json().len() as u64 / 8, 10)
}

fn starts_of_results(message: &Message) -> Vec<String> {
    message.results().map(|it| it.text().as_str().chars().take(70).collect()).collect()
}

/// Pay the bill.
#[tool]
pub(crate) async fn pay(ctx: Context<Desk>) -> Result<String> {
    ctx.state().update("payments", |count: Option<u32>| count.unwrap_or(0) + 1).await?;
    ctx.run().emit("paid", json!({ "cents": 5 }));
    Ok(ctx.deps.did("paid".into()))
}

/// Refund the user.
#[tool(approval)]
pub(crate) fn refund(ctx: Context<Desk>, amount: u32) -> String {
    ctx.deps.did(format!("refunded {amount}"))
}

/// Render the film.
#[tool]
fn render(ctx: Context<Desk>) -> Later<String> {
    ctx.deps.did("began to render".into());
    ctx.run().set_instructions("film", "Mention the film.");
    Later::within(AGES)
}

/// Book a table.
#[tool]
fn book(ctx: Context<Desk>) -> Result<String, ToolError> {
    let Some(answer) = ctx.answer() else {
        let question = Question::new("how_many", json!({}), Schema::of::<u8>());
        return Err(question.with_state(json!(12)).ask());
    };
    Ok(format!("table {} for {}", answer.state(), answer.value().ok_or("No answer.")?))
}

/// Read the manual.
#[tool]
fn manual() -> String {
    "A line of it. ".repeat(150) + "The end is 42."
}

/// The time of high tide.
#[tool]
fn tide() -> &'static str {
    "six"
}

/// Steer the run, or end it.
#[tool]
pub(crate) fn act(ctx: Context<Desk>, how: String) -> Result<&'static str> {
    let run = ctx.run();
    match &*how {
        "answer" => run.answer_with_result(),
        "abort" => run.abort(),
        "escalate" => run.escalate("too hard"),
        "transfer" => run.transfer_to("billing"),
        "trim" => run.trim_messages(Trim::Messages(2)),
        "steer" => {
            run.set_instructions("tone", "Be kind.");
            run.remove_instructions("none");
            run.set_description("Steered.");
            run.set_model(ctx.deps.large());
            run.set_params(Params::new().temperature(0.5));
            run.set_tools(tools![act, pay, manual]);
            run.remove_tool("manual");
            run.set_messages(run.messages().iter().skip(2).cloned().collect::<Vec<_>>())?;
        }
        _ => run.stop(),
    }
    Ok("acted")
}

pub(crate) fn actor() -> Agent<Desk> {
    Agent::new("clerk").instructions("You serve.").tools(tools![act])
}

pub(crate) fn clerk(ctx: &Context<Desk>) -> Agent<Desk> {
    let helper: Agent<Desk> = Agent::new("helper").tools(tools![pay, refund]);
    let writer = ScriptedModel::from_fn(|_| ScriptedReply::new().text(SUMMARY).usage(900, 9));
    let tools = tools![pay, refund, render, book, manual].with(helper.into_tool());
    actor()
        .tools(tools.with_all(tools![tide].deferred()))
        .spare_model(ctx.deps.large())
        .handoff(Agent::new("billing").instructions("You bill."))
        .compaction(Compaction::new().offload_over(400).model(writer))
}

/// Turns after which a search and a large result are behind a summary.
pub(crate) const LONG_TALK: [&str; 7] =
    ["Find tide", "Call manual", "Talk 1", "Talk 2", "Talk 3", "Talk 4", "Hello"];

/// Its first stage gives `found` and is saved. Its second fails unless it `can_finish`.
pub(crate) fn pipeline(found: u32, can_finish: bool) -> Pipeline<String, u32> {
    let first = Pipeline::from_fn(move |_: Context<String>| async move { Ok(found) });
    first.saved("first").then(Pipeline::from_fn(move |ctx: Context<u32>| async move {
        if can_finish { Ok(*ctx.deps) } else { Err(Error::new(ErrorKind::Server, "down")) }
    }))
}
