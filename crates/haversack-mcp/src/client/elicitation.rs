//! A server's question to the user.

use haversack::{Decision, Question, Schema, ToolCall};
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A server's question to the user, asked in the middle of a call.
///
/// With a connector's `elicitation()`, the run then ends as waiting. The question is among its
/// [`pending_results`](haversack::Response::pending_results), as a call of [`Elicitation::NAME`]
/// with an id of its own, and takes one [`Decision`]. The model sees neither question nor answer.
///
/// ```no_run
/// use haversack::{Agent, Context, serde_json::json, tools};
/// use haversack_mcp::{Client, Elicitation};
///
/// # async fn example() -> haversack::Result<()> {
/// let tools = Client::stdio("./bookings").elicitation().await?.tools().await?;
/// let ctx = Context::new(());
/// let agent = Agent::new("host").model("openai/gpt-6-luna").tools(tools![..tools]);
/// let mut response = agent.run(&ctx, "Book a table.").await?;
/// while let Some(asked) = response.pending_results().iter().find_map(Elicitation::of) {
///     println!("{} asks: {}", asked.server(), asked.message());
///     response = response.resume(&ctx, asked.accept(json!({"guests": 4}))).await?;
/// }
/// # Ok(()) }
/// ```
///
/// # Across a restart
///
/// The question is stored with the run, and its answer is taken once, in any process.
///
/// - A server of protocol version 2026-07-28 has ended its request, and all that it needs to go on
///   is stored too. Any process that has the tool makes the request again with the answer, at any
///   time until the tool's deadline.
/// - An older server keeps its request open. The answer has to reach the process that was asked,
///   and a tool from the same connector, within 15 minutes. Otherwise the call fails as one that may
///   have taken effect, and is not made again. Over stdio such a server does not say which call it
///   asks for, so the question waits until the other calls have ended, and if two calls ask at
///   once both are refused.
///
/// A child process that knows both versions is spoken to in the older.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Elicitation {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    id: String,
    server: String,
    tool: String,
    message: String,
    schema: Option<Value>,
    url: Option<String>,
}

impl Elicitation {
    /// The name of the calls that stand for questions. Their arguments are `server`, `tool`,
    /// `message`, and `schema` or `url`.
    pub const NAME: &str = "mcp_elicitation";

    /// The question that a waiting call stands for, if it is one.
    pub fn of(call: &ToolCall) -> Option<Self> {
        let arguments = (call.name() == Self::NAME).then(|| call.arguments().as_str())?;
        Some(Self { id: call.id().to_owned(), ..serde_json::from_str(arguments).ok()? })
    }

    /// Who asks: the origin of the server's address, or its program. Show it with the question.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// The server's name for the tool whose call waits.
    pub fn tool(&self) -> &str {
        &self.tool
    }

    /// The question, in the server's words.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The JSON schema of the form to fill in, unless there is a [`url`](Self::url).
    pub fn schema(&self) -> Option<&Value> {
        self.schema.as_ref()
    }

    /// The http or https page that the user is to visit. Open it only if they agree, and accept with `{}`.
    pub fn url(&self) -> Option<&str> {
        self.url.as_deref()
    }

    /// Answers with the form's fields. Those that are left out take their defaults. If they do not
    /// fit the schema, the run refuses the decision and goes on waiting.
    pub fn accept(&self, fields: impl Into<Value>) -> Decision {
        Decision::result(&self.id, fields)
    }

    /// Tells the server that the user will not answer.
    pub fn decline(&self) -> Decision {
        Decision::deny(&self.id, "")
    }
}

/// Its `Err` says why it cannot be asked.
pub(super) fn question(
    server: &str,
    tool: &str,
    asked: &ElicitRequestParams,
) -> Result<Question, String> {
    let (message, schema, url) = match asked {
        ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
            (message, Some(json!(requested_schema)), None)
        }
        ElicitRequestParams::UrlElicitationParams { message, url, .. }
            if url.starts_with("https://") || url.starts_with("http://") =>
        {
            (message, None, Some(url.clone()))
        }
        _ => return Err("it is neither a form nor a web page".into()),
    };
    let answer = match schema.clone() {
        Some(form) => Schema::new(with_defaults_optional(form)).map_err(|why| why.to_string())?,
        None => Schema::empty(),
    };
    let shown = Elicitation {
        id: String::new(),
        server: server.to_owned(),
        tool: tool.to_owned(),
        message: message.clone(),
        schema,
        url,
    };
    Ok(Question::new(Elicitation::NAME, json!(shown), answer))
}

fn with_defaults_optional(mut form: Value) -> Value {
    let fields = form["properties"].clone();
    if let Some(Value::Array(required)) = form.get_mut("required") {
        required.retain(|name| fields[name.as_str().unwrap_or_default()].get("default").is_none());
    }
    form
}

pub(super) fn reply_to(asked: &ElicitRequestParams, answer: Option<&Value>) -> ElicitResult {
    let Some(answer) = answer else { return ElicitResult::new(ElicitationAction::Decline) };
    let accepted = ElicitResult::new(ElicitationAction::Accept);
    let ElicitRequestParams::FormElicitationParams { requested_schema, .. } = asked else {
        return accepted;
    };
    // Only what was asked for leaves the process.
    let fields = requested_schema.properties.iter().filter_map(|(name, field)| {
        let given = answer.get(name).filter(|value| !value.is_null()).cloned();
        Some((name.clone(), given.or_else(|| json!(field).get("default").cloned())?))
    });
    accepted.with_content(fields.collect())
}
