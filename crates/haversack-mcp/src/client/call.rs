//! The call of a server's tool, through its progress and its questions, to its result.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use haversack::{Context, ErrorKind, ToolError};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ElicitRequestParams, InputRequest, InputRequiredResult,
    InputResponses, ProgressNotificationParam,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::elicitation::{self, reply_to};
use super::exchange::{Exchange, HELD_FOR, Heard};
use super::failure::MAY_HAVE_RUN;
use super::link::Client;

/// How often a server may have a request made again without asking anything.
const MAX_ROUNDS: u32 = 10;
/// Events are stored and streamed, so after the first of a call the rest come at this pace at most.
const UNPACED_EVENTS: u32 = 100;
const EVENT_PACE: Duration = Duration::from_millis(250);
const MAX_MESSAGE_CHARS: usize = 1000;

/// What is stored with a question.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Asking {
    /// The first of its open questions is being asked.
    Round(Round),
    Held {
        key: String,
        question: Box<ElicitRequestParams>,
    },
}

/// What a server needs before it is asked again.
#[derive(Default, Serialize, Deserialize)]
struct Round {
    state: Option<String>,
    open: BTreeMap<String, ElicitRequestParams>,
    answers: InputResponses,
}

pub(super) struct Call<'a> {
    pub(super) client: &'a Client,
    pub(super) ctx: &'a Context,
    pub(super) params: CallToolRequestParams,
}

impl Call<'_> {
    /// Its `Err` may be a question, and it is then run again.
    pub(super) async fn run(&self) -> Result<CallToolResult, ToolError> {
        let (mut round, mut held) = self.resumed()?;
        let mut progress = Progress { ctx: self.ctx, count: 0, last: Instant::now() };
        for count in 0..MAX_ROUNDS {
            if let Some(question) = round.open.values().next().cloned() {
                let question = self.question(&question)?;
                return Err(question.with_state(json!(Asking::Round(round))).ask());
            }
            if count > 0 {
                tokio::time::sleep(Duration::from_millis(50) * count).await;
            }
            let mut exchange = match held.take() {
                Some(exchange) => exchange,
                None => self.begin(round).await?,
            };
            round = loop {
                match exchange.next().await.map_err(|error| self.client.reporter().call(&error))? {
                    Heard::Progress(made) => progress.emit(made),
                    Heard::Result(result) => return Ok(result),
                    Heard::Needs(needs) => break self.round(needs)?,
                    Heard::Question(question, reply) => {
                        let asked = self.question(&question)?.within(HELD_FOR);
                        let key = self.client.0.settings.held.keep(exchange, reply);
                        return Err(asked.with_state(json!(Asking::Held { key, question })).ask());
                    }
                }
            };
        }
        Err(self.unusable(&format!("had a call made {MAX_ROUNDS} times, and gave no result")))
    }

    /// Where the call stands with the answer that it has been given, if any.
    fn resumed(&self) -> Result<(Round, Option<Exchange>), ToolError> {
        let Some(answer) = self.ctx.answer() else { return Ok((Round::default(), None)) };
        match Asking::deserialize(answer.state())? {
            Asking::Round(mut round) => {
                if let Some((name, question)) = round.open.pop_first() {
                    round.answers.insert(name, json!(reply_to(&question, answer.value())));
                }
                Ok((round, None))
            }
            Asking::Held { key, question } => {
                let (exchange, reply) =
                    self.client.0.settings.held.take(&key).ok_or_else(|| {
                        let problem = "asked over a connection that this process does not have";
                        let told = format!("The tool's question is no longer open. {MAY_HAVE_RUN}");
                        let cause = self.client.reporter().error(ErrorKind::Connection, problem);
                        ToolError::new(told).with_source(cause)
                    })?;
                // A server that has stopped waiting says so in its result.
                let _ = reply.send(reply_to(&question, answer.value()));
                Ok((Round::default(), Some(exchange)))
            }
        }
    }

    async fn begin(&self, round: Round) -> Result<Exchange, ToolError> {
        let session = self.client.session().await.map_err(super::failure::unreached)?;
        let mut params = self.params.clone();
        params.request_state = round.state;
        params.input_responses = Some(round.answers).filter(|answers| !answers.is_empty());
        let begun = Exchange::begin(session, self.client.0.runtime.clone(), params).await;
        begun.map_err(|error| self.client.reporter().call(&error))
    }

    fn round(&self, needs: InputRequiredResult) -> Result<Round, ToolError> {
        let mut round = Round { state: needs.request_state, ..Round::default() };
        for (name, request) in needs.input_requests.unwrap_or_default() {
            match request {
                InputRequest::Elicitation(asked) => _ = round.open.insert(name, asked.params),
                InputRequest::ListRoots(_) => _ = round.answers.insert(name, json!({"roots": []})),
                _ => return Err(self.unusable("asks for sampling, which is not offered")),
            }
        }
        Ok(round)
    }

    fn question(&self, asked: &ElicitRequestParams) -> Result<haversack::Question, ToolError> {
        if !self.client.0.settings.takes_questions {
            return Err(
                self.unusable("asks the user; allow that with the connector's `elicitation`")
            );
        }
        elicitation::question(self.client.reporter().server(), &self.params.name, asked)
            .map_err(|why| self.unusable(&format!("asks what cannot be asked: {why}")))
    }

    fn unusable(&self, problem: &str) -> ToolError {
        super::failure::for_model(self.client.reporter().error(ErrorKind::Protocol, problem))
    }
}

struct Progress<'a> {
    ctx: &'a Context,
    count: u32,
    last: Instant,
}

impl Progress<'_> {
    fn emit(&mut self, made: ProgressNotificationParam) {
        let is_due = self.count < UNPACED_EVENTS || self.last.elapsed() >= EVENT_PACE;
        if !is_due || self.ctx.call_id().is_none() {
            return;
        }
        self.count = self.count.saturating_add(1);
        self.last = Instant::now();
        let message: Option<String> =
            made.message.map(|text| text.chars().take(MAX_MESSAGE_CHARS).collect());
        let data = json!({"progress": made.progress, "total": made.total, "message": message});
        self.ctx.run().emit(crate::PROGRESS, data);
    }
}
