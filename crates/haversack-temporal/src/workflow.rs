//! A session's workflow. It holds no data, and only says when to look at the journal.
//!
//! Workflows of earlier releases are replayed by this code, so a change to the commands that it gives
//! needs `ctx.patched`. The histories in `tests/histories` check that, and must never be made anew.

#![allow(unreachable_pub, reason = "Temporal's macros make public items")]

use std::pin::pin;
use std::time::Duration;

use haversack::SessionId;
use serde::{Deserialize, Serialize};
use temporalio_client::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, CancellableFuture, ContinueAsNewOptions,
    SyncWorkflowContext, WorkflowCancellationToken, WorkflowContext, WorkflowResult,
    WorkflowTermination,
};

use crate::activities::Activities;

/// A worker that takes a workflow over replays at most about this many.
const MOST_EVENTS: u32 = 250;
/// A wait that ends without a word, as by `Sessions::stop`, is found to be over within this.
const DAY: Duration = Duration::from_secs(24 * 3600);
pub(crate) const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub(crate) session: SessionId,
    pub(crate) heartbeat_ms: u64,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    More,
    Waiting { ms_to_deadline: Option<u64> },
    Done,
}

#[workflow]
#[derive(Default)]
pub struct SessionWorkflow {
    /// Something was submitted after the last look began.
    is_woken: bool,
}

#[workflow_methods]
impl SessionWorkflow {
    #[run(name = "haversack.session")]
    pub async fn run(ctx: &mut WorkflowContext<Self>, job: Job) -> WorkflowResult<()> {
        while !ctx.cancellation_token().is_cancelled() {
            // The next run begins with a look, so it needs to be told of no signal.
            if ctx.history_length() > MOST_EVENTS {
                ctx.continue_as_new(job.clone(), ContinueAsNewOptions::default())?;
            }
            ctx.state_mut(|state| state.is_woken = false);
            let report = advance(ctx, &job, ctx.cancellation_token()).await;
            match report {
                _ if ctx.state(|state| state.is_woken) => {}
                Ok(Report::More) | Err(ActivityExecutionError::Cancelled(_)) => {}
                Ok(Report::Waiting { ms_to_deadline }) => {
                    wait(ctx, ms_to_deadline.map_or(DAY, Duration::from_millis).min(DAY)).await;
                }
                Ok(Report::Done) => return Ok(()),
                Err(error) => return Err(error.into()),
            }
        }
        let uncancelled = WorkflowCancellationToken::new;
        ctx.execute_activity(Activities::stop, job.session.clone(), options(&job, uncancelled()))
            .await?;
        while advance(ctx, &job, uncancelled()).await? == Report::More {}
        Err(WorkflowTermination::cancelled())
    }

    #[signal(name = "wake")]
    pub fn wake(&mut self, _ctx: &mut SyncWorkflowContext<Self>, _input: ()) {
        self.is_woken = true;
    }
}

async fn advance(
    ctx: &WorkflowContext<SessionWorkflow>,
    job: &Job,
    token: WorkflowCancellationToken,
) -> Result<Report, ActivityExecutionError> {
    ctx.execute_activity(Activities::advance, job.session.clone(), options(job, token)).await
}

async fn wait(ctx: &WorkflowContext<SessionWorkflow>, at_most: Duration) {
    let mut timer = pin!(ctx.timer(at_most));
    let is_woken = temporalio_sdk::workflows::select! {
        _ = timer => false,
        woken = ctx.wait_condition(|state| state.is_woken) => woken.is_ok(),
    };
    if is_woken {
        timer.cancel();
    }
}

/// A tool may take any time, so only the heartbeat counts. The activity says when to give up.
fn options(job: &Job, token: WorkflowCancellationToken) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(365 * DAY)
        .heartbeat_timeout(Duration::from_millis(job.heartbeat_ms))
        .retry_policy(RetryPolicy::builder().maximum_interval(LONGEST_BACKOFF).build())
        .cancellation_token(token)
        .build()
}

#[cfg(test)]
mod tests {
    use temporalio_client::WorkflowHistory;
    use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

    use super::SessionWorkflow;

    async fn replays(json: &str) -> bool {
        let options = WorkflowReplayerOptions::new().register_workflow::<SessionWorkflow>();
        let replayer = WorkflowReplayer::new(options.unwrap().build()).unwrap();
        let history = WorkflowHistory::from_json(json.as_bytes()).unwrap();
        replayer.replay_workflow(history).await.inspect_err(|error| eprintln!("{error}")).is_ok()
    }

    #[tokio::test]
    async fn the_histories_of_the_first_release_replay() {
        for name in ["approved", "cancelled", "continued", "failed", "overdue"] {
            let path = format!("{}/tests/histories/{name}.json", env!("CARGO_MANIFEST_DIR"));
            let json = std::fs::read_to_string(path).unwrap();
            assert!(replays(&json).await, "{name}");
            assert!(!replays(&json.replace("haversack.advance", "other")).await, "{name}");
        }
    }
}
