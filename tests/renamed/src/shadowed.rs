//! The macros where common names mean something else.

#![allow(dead_code)]

use llm::{Context, Deps, agent, call, tool, toolbox};

struct Box;
struct Clone;
struct Option;
struct Result;
struct Send;
struct String;
struct Vec;

#[derive(Deps)]
struct Whole(#[provide] u8);

#[tool]
pub(crate) fn echo(#[default("hello")] text: &str) -> std::string::String {
    text.to_owned()
}

#[tool(approval = |_, value, _, _| value > 1)]
async fn names_of_locals(context: Context<u8>, value: u8, fields: &[&str], arguments: u8) -> bool {
    *context.deps == value && fields.len() == usize::from(arguments)
}

#[toolbox]
impl Box {
    #[tool]
    fn open(&self, this: u8) -> bool {
        this == 0 && size_of_val(self) == 0
    }
}

#[call("openai/gpt-5-mini", tools = [echo, names_of_locals, ..Box], handoffs = [helper])]
async fn ask(context: Context<Whole>, value: &'static str) -> &'static str {
    value
}

#[agent(temperature = 0.5)]
fn helper() -> &'static str {
    "Help."
}
