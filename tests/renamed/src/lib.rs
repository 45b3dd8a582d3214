//! Every macro, in a crate whose only dependency is haversack, under another name.
//!
//! An expansion that names serde, tokio or `haversack` directly does not compile here, nor does one
//! that means the standard `Result` by that name, or trips a lint.

#![deny(warnings, clippy::pedantic, unused_qualifications, unused_results)]

mod shadowed;

use std::sync::Arc;

use llm::schemars::JsonSchema;
use llm::serde::Deserialize;
use llm::{Context, Deps, Shared, ToolError, agent, call, prompt, tool, toolbox, tools};

/// Not the `Result` that an expansion means.
type Result<T> = std::result::Result<T, ToolError>;

/// Whom the shop serves.
pub struct User(pub String);

/// Knows prices.
pub trait Prices: Send + Sync {
    /// In cents.
    fn of(&self, title: &str) -> u32;
}

/// All that the shop's tools need.
#[derive(Deps)]
pub struct Shop {
    /// The customer.
    #[provide]
    pub user: User,
    /// The price list.
    #[provide(dyn Prices)]
    pub prices: Arc<dyn Prices>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(crate = "llm::serde")]
#[schemars(crate = "llm::schemars")]
enum Binding {
    Paper,
    Cloth,
}

/// Answers.
#[tool]
pub async fn ping(n: u8) -> String {
    format!("pong {n}")
}

#[tool(timeout = "5s", strict, sequential, idempotent)]
fn who_am_i(ctx: &Context<User>) -> String {
    ctx.deps.0.clone()
}

/// Prices an order.
#[tool(approval = |_, _, copies, _, _| copies > 10)]
fn quote(
    ctx: Context<dyn Prices>,
    /// As on the cover.
    #[serde(rename = "book")]
    title: &str,
    #[default(1)]
    #[schemars(range(min = 1))]
    copies: u32,
    binding: Option<Binding>,
    #[default(&[])] extras: &[&str],
) -> Result<u32> {
    if matches!(binding, Some(Binding::Cloth)) || !extras.is_empty() {
        return Err(ToolError::new("Only plain paperbacks."));
    }
    Ok(ctx.deps.of(title).saturating_mul(copies))
}

#[tool(approval)]
fn leave(_ctx: Context, _reason: String) {}

#[derive(Default)]
struct Basket(Shared<Vec<String>>);

#[toolbox]
impl Basket {
    #[tool]
    fn add(&self, title: String) {
        self.0.update(|titles| titles.push(title));
    }

    #[tool]
    async fn list(&self, ctx: Context<User>) -> String {
        format!("{}: {}", ctx.deps.0, self.0.get().join(", "))
    }
}

/// The shop's tools.
#[must_use]
pub fn toolkit() -> llm::Toolkit<Shop> {
    tools![ping, who_am_i, quote, leave, shadowed::echo, ..Basket::default()]
}

/// Asks the clerk. It does not read `ctx`.
#[call("openai/gpt-5-mini", tools = [..toolkit()], handoffs = [manager], temperature = 0)]
pub fn clerk(ctx: Context<Shop>, question: &str) -> String {
    question.to_owned()
}

/// Asks for titles.
#[prompt(tools = [ping], format = Vec<String>, schema)]
pub async fn recommend(genre: String, count: &str) -> std::result::Result<String, llm::BoxError> {
    Ok(format!("Recommend {} {genre} books.", count.parse::<u8>()?))
}

/// Hears complaints.
#[agent("openai/gpt-5-mini", tools = [who_am_i], handoffs = [porter], max_steps = 3)]
pub fn manager(ctx: &Context<Shop>) -> String {
    format!("Be kind to {}.", ctx.deps.user.0)
}

/// Shows the way out.
#[agent(tools = [leave])]
pub fn porter() -> &'static str {
    "Say goodbye."
}

#[cfg(test)]
mod tests {
    use llm::serde_json::json;
    use llm::testing::{ScriptedModel, ScriptedReply};

    use super::*;

    struct Flat;

    impl Prices for Flat {
        fn of(&self, _: &str) -> u32 {
            900
        }
    }

    #[test]
    fn the_tools_run_without_a_runtime_of_the_users() {
        let calls = ScriptedReply::new()
            .call("ping", json!({"n": 7}))
            .call("who_am_i", json!({}))
            .call("quote", json!({"book": "Dune", "copies": 2}))
            .call("echo", json!({}));
        let script = ScriptedModel::new().reply(calls);
        let shop = Shop { user: User("u1".into()), prices: Arc::new(Flat) };
        let ctx = Context::new(shop).with_model(&script);

        let response = clerk(&ctx, "Two of Dune").blocking().call().unwrap();
        let outputs = response.execute_tools(&ctx);
        let texts: Vec<_> = outputs.iter().map(|output| output.text().to_string()).collect();
        assert_eq!(texts, ["pong 7", "u1", "1800", "hello"]);
    }
}
