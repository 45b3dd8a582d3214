//! A whole run as one value.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use crate::machine::Fact;

const FORMAT_VERSION: u32 = 2;

/// All of a run that has no session: its history, the results that its open calls have, what waits
/// at any depth, its steering, its active agent and what it has spent. It serializes, and every
/// later release reads it. [`Response::save`](crate::Response::save) makes one.
///
/// Give it as the input of the same call or agent. Await that to go on, or `restore` it first to
/// pass a decision. Tools and models are saved by name, as in a stored session.
///
/// Whoever can write a saved run chooses what runs, and each copy takes a decision anew. Where a
/// decision must hold once only, use a stored session.
///
/// ```
/// use haversack::{Agent, Context, Decision, SavedRun, serde_json, tool, tools};
/// # use haversack::testing::ScriptedModel;
///
/// /// Close the account.
/// #[tool(approval)]
/// fn close() {}
///
/// # #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
/// # let model = ScriptedModel::new().call("close", serde_json::json!({})).text("Closed.");
/// let clerk = Agent::new("clerk").model(model).tools(tools![close]);
/// let ctx = Context::new(());
/// let json = serde_json::to_string(&clerk.run(&ctx, "Close it.").await?.save())?;
///
/// let saved: SavedRun = serde_json::from_str(&json)?;
/// let paused = clerk.run(&ctx, saved).restore().await?;
/// let approval = Decision::approve(paused.pending_approvals()[0].id());
/// assert_eq!(paused.resume(&ctx, approval).await?.text(), "Closed.");
/// # Ok(()) }
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SavedRun {
    #[serde(deserialize_with = "known_version")]
    version: u32,
    facts: Arc<[Fact]>,
}

impl SavedRun {
    pub(crate) fn new(facts: Vec<Fact>) -> Self {
        Self { version: FORMAT_VERSION, facts: facts.into() }
    }

    pub(crate) fn facts(&self) -> &[Fact] {
        &self.facts
    }
}

fn known_version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    let advice = match u32::deserialize(deserializer)? {
        FORMAT_VERSION => return Ok(FORMAT_VERSION),
        ..FORMAT_VERSION => {
            "this is no saved run; a history is read with `History::from_json`".into()
        }
        newer => format!(
            "the run is in format {newer}, and this haversack reads format {FORMAT_VERSION}; \
             upgrade haversack"
        ),
    };
    Err(serde::de::Error::custom(advice))
}

impl fmt::Debug for SavedRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedRun").finish_non_exhaustive()
    }
}
