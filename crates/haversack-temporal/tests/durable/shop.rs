//! The agents of the tests. They know nothing of Temporal.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Error, ErrorKind, Request, Role, ToolError, Toolkit, tool, tools};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Is in the deps, the messages and the results, and must be in no history of Temporal's.
pub(crate) const SECRET: &str = "classified";

#[derive(Serialize, Deserialize)]
pub(crate) struct Seed {
    pub(crate) tenant: String,
}

/// It cannot be serialized.
pub(crate) struct Shop {
    pub(crate) tenant: String,
    pub(crate) key: &'static str,
    pub(crate) folder: PathBuf,
}

/// Appends a line to a file that all processes share: the process, the session and `what`.
fn take_effect(ctx: &Context<Shop>, what: &str) -> std::io::Result<()> {
    let line = format!("{} {} {what}\n", std::process::id(), ctx.session().id());
    let path = ctx.deps.folder.join("effects");
    OpenOptions::new().create(true).append(true).open(path)?.write_all(line.as_bytes())
}

/// Pack a box.
#[tool]
async fn pack(ctx: Context<Shop>, number: usize, millis: u64) -> Result<String, ToolError> {
    take_effect(&ctx, &format!("pack {number}"))?;
    tokio::time::sleep(Duration::from_millis(millis)).await;
    Ok(format!("Packed {number} with the {} key.", ctx.deps.key))
}

/// Refund an order.
#[tool(approval)]
fn refund(ctx: Context<Shop>) -> Result<String, ToolError> {
    take_effect(&ctx, "refund")?;
    Ok(format!("Refunded for {}.", ctx.deps.tenant))
}

/// Ask the warehouse, which calls back.
#[tool]
fn stock() -> u32;

/// Ask the courier, who may not.
#[tool(deadline = "2s")]
fn courier() -> String;

/// Does as the user says: `pack BOXES MILLIS`, `fail KIND`, or a tool's name. It packs no more once
/// the folder has a file `enough`. Its answer is the last result.
fn model(folder: &Path) -> ScriptedModel {
    let enough = folder.join("enough");
    ScriptedModel::from_fn(move |request: &Request| {
        let turn = request.history.iter().rev().take_while(|it| it.role() != Role::User);
        let results: Vec<_> = turn.flat_map(|message| message.results()).collect();
        let order = request.history.last_user_message().unwrap().text();
        let words: Vec<_> = order.split(' ').collect();
        let number = |at: usize| words[at].parse::<usize>().unwrap();
        let reply = ScriptedReply::new();
        match (words[0], results.first()) {
            ("pack", _) if results.len() < number(1) && !enough.exists() => {
                reply.call("pack", json!({"number": results.len(), "millis": number(2)}))
            }
            ("pack", _) => reply.text(json!({"boxes": results.len()}).to_string()),
            ("fail", _) => {
                let kind: ErrorKind = serde_json::from_value(words[1].into()).unwrap();
                reply.error(Error::new(kind, SECRET).with_provider("scripted"))
            }
            (_, Some(last)) => reply.text(last.text().to_string()),
            ("billing", None) => reply.call("billing", json!({"task": "refund"})),
            (tool, None) => reply.call(tool, json!({})),
        }
    })
}

pub(crate) fn clerk(folder: &Path) -> (Agent<Shop>, ScriptedModel) {
    let model = model(folder);
    let billing = Agent::new("billing").model(&model).tools(tools![refund]);
    let own: Toolkit<Shop> = tools![pack, refund, stock, courier];
    let retrying = model.model().retry(haversack::Retry::new());
    let clerk = Agent::new("clerk").model(retrying).tools(own.with(billing.into_tool()));
    (clerk.max_steps(1000), model)
}
