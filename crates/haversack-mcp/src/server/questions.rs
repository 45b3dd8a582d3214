//! A served tool's call, through its questions to the client's user.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use haversack::{
    Context, Error, ErrorKind, Executed, OpenQuestion, Result, ToolCall, ToolError, ToolOutput,
    Toolkit,
};
use haversack_wire::unique_id;
use rmcp::ErrorData;
use rmcp::model::{
    ClientCapabilities, ClientResult, ElicitRequest, ElicitRequestParams, ElicitResult,
    ElicitationCapability, InputRequest, InputRequiredResult, InputResponses, JsonObject,
    ServerRequest,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::form;
use super::handler::{Handler, Request};
use super::offer::Server;
use super::seal::{SECRET_BYTES, Seal};

/// For a question without a deadline of its own.
const OPEN_FOR: Duration = Duration::from_secs(24 * 60 * 60);

/// What a client asks for.
pub(super) struct Wanted<'a> {
    pub(super) kind: &'static str,
    pub(super) name: &'a str,
    pub(super) arguments: JsonObject,
    pub(super) state: Option<String>,
    pub(super) answers: InputResponses,
}

pub(super) enum Ran {
    Ended(ToolOutput),
    /// The client is to ask again, with the answer.
    Needs(InputRequiredResult),
}

/// What the client holds, sealed, while its user thinks.
#[derive(Serialize, Deserialize)]
struct Paused {
    question: OpenQuestion,
    until: SystemTime,
}

impl Paused {
    fn at(question: OpenQuestion) -> Self {
        let until = question.deadline().unwrap_or_else(|| SystemTime::now() + OPEN_FOR);
        Self { question, until }
    }

    fn time_left(&self) -> Duration {
        self.until.duration_since(SystemTime::now()).unwrap_or_default()
    }
}

impl<D: ?Sized + Send + Sync + 'static> Server<D> {
    /// Lets all instances that have this secret, of 32 random bytes or more, take the answers to each
    /// other's questions. Without it only this server and its clones can.
    ///
    /// A served tool asks as any tool does, with a [`Question`](haversack::Question). The user sees
    /// the `message` among its arguments, and a form for its schema, or else the page at its `url`.
    /// A form has texts, numbers, booleans and choices, and nothing nested.
    ///
    /// The client holds the question's state, encrypted, until its deadline or for a day. It is good
    /// only for the same tool and arguments, and the app and user of the context's session. A client
    /// can answer twice, as it can call twice; `ctx.call_id()` is then the same. One that is older than
    /// protocol version 2026-07-28 can be asked on stdio, but not over HTTP.
    ///
    /// ```
    /// use haversack::{Context, Question, Schema, ToolError, serde_json::json, tool, tools};
    /// use haversack_mcp::Server;
    ///
    /// /// Book a table.
    /// #[tool]
    /// fn book(ctx: Context) -> Result<String, ToolError> {
    ///     let Some(answer) = ctx.answer() else {
    ///         let shown = json!({"message": "How many are you?"});
    ///         return Err(Question::new("guests", shown, Schema::of::<u8>()).ask());
    ///     };
    ///     Ok(format!("Booked for {}.", answer.value().ok_or("The guest did not say.")?))
    /// }
    ///
    /// # let secret = [7; 32];
    /// let server = Server::<()>::new("tables", "1.0.0", tools![book])?.secret(secret)?;
    /// # Ok::<_, haversack::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it is too short.
    pub fn secret(self, secret: impl AsRef<[u8]>) -> Result<Self> {
        if secret.as_ref().len() < SECRET_BYTES {
            let message = format!("an MCP server's secret needs at least {SECRET_BYTES} bytes");
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(self.edited(|settings| settings.seal = Arc::new(Seal::of(secret.as_ref()))))
    }
}

impl<D: ?Sized + Send + Sync + 'static> Handler<D> {
    pub(super) async fn run(
        &self,
        tools: &Toolkit<D>,
        wanted: Wanted<'_>,
        request: &Request,
    ) -> Result<Ran, ErrorData> {
        let Wanted { kind, name, arguments, state, mut answers } = wanted;
        let ctx = (self.context)();
        let mut arguments = Value::Object(arguments);
        // Not the request's id, which clients choose and repeat: tools use this one as a key.
        let mut call = ToolCall::new(unique_id("call_"), name, arguments.to_string());
        arguments.sort_all_objects();
        let purpose = || json!([kind, name, arguments, owner(&ctx)]).to_string();
        let mut answered = None;
        if let Some(state) = state {
            let paused = self.reopen(&state, &purpose())?;
            call = ToolCall::new(paused.question.call_id(), name, call.arguments().clone());
            let Some(reply) = answers.remove(paused.question.shown().name()) else {
                return self.hand_over(&call, &paused, &purpose(), request);
            };
            let reply = serde_json::from_value(reply).map_err(|_| {
                ErrorData::invalid_params("Invalid answer: it has no action.", None)
            })?;
            let answer = form::read(&paused.question, reply);
            answered = Some((paused.question, answer));
        }
        loop {
            let Executed { output, question, .. } =
                self.execute(tools, &ctx, &call, answered, request).await?;
            let Some(paused) = question.map(Paused::at) else { return Ok(self.ended(output)) };
            if request.protocol_version().is_some_and(|version| !version.has_initialize()) {
                return self.hand_over(&call, &paused, &purpose(), request);
            }
            match self.unless_cancelled(request, self.ask(&paused, request)).await? {
                Ok(reply) => {
                    let answer = form::read(&paused.question, reply);
                    answered = Some((paused.question, answer));
                }
                Err(error) => return Ok(self.ended(ToolOutput::failed(&call, error))),
            }
        }
    }

    fn ended(&self, output: ToolOutput) -> Ran {
        (self.server.settings.inspector)(&output);
        Ran::Ended(output)
    }

    fn reopen(&self, state: &str, purpose: &str) -> Result<Paused, ErrorData> {
        let opened = self.server.settings.seal.open(state, purpose);
        let paused = opened.and_then(|json| serde_json::from_slice::<Paused>(&json).ok());
        paused.filter(|paused| !paused.time_left().is_zero()).ok_or_else(|| {
            let why = "The question is no longer open: its state has expired, is another call's, or \
                       is from an instance with another `Server::secret`.";
            ErrorData::invalid_params(why, None)
        })
    }

    /// As a server asks since protocol version 2026-07-28.
    fn hand_over(
        &self,
        call: &ToolCall,
        paused: &Paused,
        purpose: &str,
        request: &Request,
    ) -> Result<Ran, ErrorData> {
        let question = &paused.question;
        let Some(form) = form::write(question) else {
            return Ok(self.ended(ToolOutput::failed(call, no_form(question))));
        };
        if let Some(missing) = missing_for(&form, request) {
            return Err(ErrorData::missing_required_client_capability(missing));
        }
        let asked =
            (question.shown().name().into(), InputRequest::Elicitation(ElicitRequest::new(form)));
        let paused = json!(paused).to_string();
        let sealed = self.server.settings.seal.close(paused.into(), purpose);
        let sealed = sealed.ok_or_else(|| ErrorData::internal_error("It cannot ask now.", None))?;
        Ok(Ran::Needs(InputRequiredResult::new(Some([asked].into()), Some(sealed))))
    }

    /// As a server asks before that, with the client's request kept open.
    async fn ask(&self, paused: &Paused, request: &Request) -> Result<ElicitResult, ToolError> {
        let question = &paused.question;
        let form = form::write(question).ok_or_else(|| no_form(question))?;
        if !self.is_duplex || missing_for(&form, request).is_some() {
            return Err(ToolError::new(
                "The tool has a question for the user, and this client cannot be asked.",
            ));
        }
        let asking =
            request.peer.send_request(ServerRequest::ElicitRequest(ElicitRequest::new(form)));
        match tokio::time::timeout(paused.time_left(), asking).await {
            Ok(Ok(ClientResult::ElicitResult(reply))) => Ok(reply),
            _ => Err(ToolError::new("The tool's question to the user was not answered.")),
        }
    }
}

/// A context without a stored session makes its ids up.
fn owner<D: ?Sized + Send + Sync + 'static>(ctx: &Context<D>) -> Option<(&str, &str)> {
    ctx.sessions().map(|_| (ctx.session().app(), ctx.session().user()))
}

/// What the client would have to be capable of, unless it is.
fn missing_for(form: &ElicitRequestParams, request: &Request) -> Option<ClientCapabilities> {
    let has = request.client_capabilities().and_then(|all| all.elicitation);
    let needs = ElicitationCapability::new();
    let (is_capable, needs) = match form {
        ElicitRequestParams::UrlElicitationParams { .. } => {
            (has.is_some_and(|it| it.url.is_some()), needs.with_url(Default::default()))
        }
        // To name no mode is to take forms.
        _ => (
            has.is_some_and(|it| it.form.is_some() || it.url.is_none()),
            needs.with_form(Default::default()),
        ),
    };
    let mut missing = ClientCapabilities::default();
    missing.elicitation = Some(needs);
    (!is_capable).then_some(missing)
}

fn no_form(question: &OpenQuestion) -> ToolError {
    let name = question.shown().name();
    let message = format!("the answer to `{name}` is nested, which no form of MCP can be");
    Error::new(ErrorKind::Unsupported, message).into()
}
