//! A conversation as the model's own chat template writes it.
//!
//! Before the template is compiled, each special token in its source is swapped for its id between
//! two copies of a random secret. Only those become special tokens, so no text that passes through
//! the template can, however the template cuts or joins it.

use super::json::{describe, spaced};
use super::prompt::{Piece, instructions, prose};
use super::task::Task;
use crate::vocabulary::Vocabulary;
use haversack_wire::{Message, Role};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, Error, ErrorKind};
use serde_json::{Value, json};

const NAME: &str = "chat_template";
/// Instructions that rendering may take. It ends a template that would run for ever.
const FUEL: u64 = 20_000_000;

pub(crate) struct Template {
    environment: Environment<'static>,
    secret: String,
}

impl Template {
    pub(super) fn new(source: &str, vocabulary: &Vocabulary) -> Result<Self, Error> {
        let secret = format!("{:032x}", rand::random::<u128>());
        let mark = |token: u32| format!("{secret}{token}{secret}");
        let mut special: Vec<_> =
            vocabulary.special_tokens().filter(|(text, _)| source.contains(text)).collect();
        special.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        let source = special
            .into_iter()
            .fold(source.to_owned(), |source, (text, token)| source.replace(text, &mark(token)));

        // As Transformers sets Jinja up.
        let mut environment = Environment::new();
        environment
            .set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        environment.add_filter("tojson", to_json);
        environment.add_function("raise_exception", raise);
        environment.add_global("eos_token", mark(vocabulary.turn_end));
        environment.set_fuel(Some(FUEL));
        environment.add_template_owned(NAME, source)?;
        Ok(Self { environment, secret })
    }

    /// The prompt, or what the template said was wrong.
    pub(super) fn render(&self, task: &Task) -> Result<Vec<Piece>, String> {
        self.pieces(task).map_err(|error| error.to_string().replace(&self.secret, "|"))
    }

    fn pieces(&self, task: &Task) -> Result<Vec<Piece>, Error> {
        let mut messages = Vec::new();
        let system = instructions(task).join("\n\n");
        if !system.is_empty() {
            messages.push(json!({"role": "system", "content": system}));
        }
        task.request.conversation().for_each(|message| add(message, &mut messages));
        let mut context = json!({"messages": messages, "add_generation_prompt": true});
        if !task.callable.is_empty() {
            // Every tool is listed even when one is demanded, so the next turn starts the same way.
            context["tools"] = task.request.tools.iter().map(describe).collect();
        }
        let text = self.environment.get_template(NAME)?.render(Serde(&context))?;
        let pieces = text.split(&self.secret).enumerate().map(|(n, piece)| match n % 2 {
            0 => Ok(Piece::Text(piece.to_owned())),
            _ => piece.parse().map(Piece::Token).map_err(|_| invalid("it cuts a special token")),
        });
        pieces.collect()
    }
}

/// Adds a message in the form that Transformers gives to a template.
fn add(message: &Message, messages: &mut Vec<Value>) {
    let role = match message.role() {
        Role::System => "system",
        Role::Assistant => "assistant",
        Role::Tool => {
            return messages.extend(message.results().map(|result| {
                let label = if result.is_error() { "Error: " } else { "" };
                json!({"role": "tool", "content": format!("{label}{}", result.text())})
            }));
        }
        _ => "user",
    };
    // Arguments stay the text that the model wrote, so its cache of them stays good.
    let calls = message.tool_calls().map(|call| {
        let function = json!({"name": call.name(), "arguments": call.arguments().as_str()});
        json!({"type": "function", "function": function})
    });
    let calls: Vec<_> = calls.collect();
    let text = prose(message);
    messages.push(if calls.is_empty() {
        json!({"role": role, "content": text})
    } else {
        // The template writes the line break before a call itself.
        let text = text.strip_suffix('\n').unwrap_or(&text);
        json!({"role": role, "content": text, "tool_calls": calls})
    });
}

/// Jinja's own filter escapes HTML and sorts keys. That of Transformers does neither.
fn to_json(value: &minijinja::Value) -> Result<String, Error> {
    serde_json::to_value(value).map(|value| spaced(&value)).map_err(|e| invalid(e.to_string()))
}

fn raise(message: String) -> Result<String, Error> {
    Err(invalid(message))
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}
