//! Asking for a typed answer in a way that the provider has.
//!
//! A provider sees no output, or one in mode `Native` or `Json`. Whatever the mode, the answer comes
//! back as the reply's text, so nothing above this module knows how it was got.

mod answer_tool;
mod relay;

use self::answer_tool::AnswerTool;
use crate::error::{Error, ErrorKind, Result};
use crate::provider::{Capabilities, Provider};
use crate::reply::{ChunkSink, Reply};
use crate::request::{OutputMode, OutputSpec, Request};
use crate::schema::Dialect;

/// A request with a typed answer, as its provider is to see it.
pub(crate) struct Lowered {
    pub(crate) request: Request,
    pub(crate) sink: Option<ChunkSink>,
    answer_tool: Option<AnswerTool>,
}

impl Lowered {
    pub(crate) fn new(
        provider: &dyn Provider,
        request: &Request,
        output: &OutputSpec,
        mut sink: Option<ChunkSink>,
    ) -> Result<Self> {
        if let Some(fault) = output.schema.fault() {
            let message = format!("the schema of `{}` is not usable: {fault}", output.name);
            return Err(Error::new(ErrorKind::Config, message));
        }
        let can = provider.capabilities(request);
        let mode =
            if output.mode == OutputMode::Auto { best_mode(can, request) } else { output.mode };
        let mut request = request.clone();
        request.output =
            Some(OutputSpec { mode, name: provider_name(&output.name).into(), ..output.clone() });
        let mut answer_tool = None;
        match mode {
            OutputMode::Tool => {
                request.output = None;
                answer_tool = AnswerTool::offer(&mut request, output, can, &mut sink);
            }
            OutputMode::Json => {
                request.output.take_if(|_| !can.json_mode);
                describe(&mut request, output);
            }
            _ if can.native_output && can.hides_output_schema => describe(&mut request, output),
            _ if can.native_output => {}
            _ => return Err(no_native_output(provider, &request, output)),
        }
        Ok(Self { request, sink, answer_tool })
    }

    /// `reply` with the answer as its text.
    pub(crate) fn finish(self, reply: Reply) -> Reply {
        match self.answer_tool {
            Some(tool) => tool.finish(reply),
            None => reply,
        }
    }
}

/// The output of `request` in mode `Tool`, if the mode was left to us and the server's `refusal` says
/// that it cannot make a grammar of the schema. Its limits for that are not published.
pub(crate) fn after_refusal(request: &Request, refusal: &Error) -> Option<OutputSpec> {
    const WORDINGS: [&str; 3] =
        ["schema is too complex", "grammar is too large", "too many states"];
    let output = request.output.as_ref().filter(|output| output.mode == OutputMode::Auto)?;
    let message = refusal.message().to_lowercase();
    let is_too_complex = WORDINGS.iter().any(|words| message.contains(words));
    is_too_complex.then(|| OutputSpec { mode: OutputMode::Tool, ..output.clone() })
}

fn best_mode(can: Capabilities, request: &Request) -> OutputMode {
    if can.native_output {
        OutputMode::Native
    } else if can.forced_tool_choice || !request.tools.is_empty() {
        // Told to write JSON, many models stop calling tools.
        OutputMode::Tool
    } else {
        OutputMode::Json
    }
}

/// A name that every provider takes, made from one such as `Vec<Book>`.
fn provider_name(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    name.truncate(64);
    if name.is_empty() { "answer".into() } else { name }
}

fn describe(request: &mut Request, output: &OutputSpec) {
    let schema = output.schema.plain_in(Dialect::OpenAi).json();
    let text = format!(
        "Give your final answer as one JSON object and nothing else. \
         It must fit this JSON schema:\n{schema}"
    );
    request.instruct(&text);
}

fn no_native_output(provider: &dyn Provider, request: &Request, output: &OutputSpec) -> Error {
    let beside = if request.tools.is_empty() { "" } else { " beside tools" };
    let obstacle = output.schema.strict_in(Dialect::Anthropic).err();
    let obstacle = obstacle.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let message = format!(
        "{} has no native output for `{}`{beside}{obstacle}; use `OutputMode::Auto`",
        request.model, output.name
    );
    Error::new(ErrorKind::Unsupported, message).with_provider(provider.name())
}
