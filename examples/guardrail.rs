//! A hook keeps card numbers from the model, and large refunds from the tool.
//!
//! `cargo run --example guardrail -- "Refund 20 dollars."`

use haversack::hook::{BeforeTool, HookResult, UserMessage};
use haversack::{Context, Hook, Model, agent, tool};

struct Clerk {
    refund_limit: u64,
}

/// Refund money to the customer.
#[tool]
fn refund(dollars: u64) -> String {
    format!("Refunded {dollars} dollars.")
}

struct Guardrail;

impl Hook<Clerk> for Guardrail {
    async fn user_message(&self, _: &Context<Clerk>, user: &mut UserMessage) -> HookResult {
        if user.message.text().chars().filter(char::is_ascii_digit).count() >= 13 {
            user.reject("That looks like a card number. Please leave it out.");
        }
        Ok(())
    }

    async fn before_tool(&self, ctx: &Context<Clerk>, tool: &mut BeforeTool) -> HookResult {
        let limit = ctx.deps.refund_limit;
        if tool.call().name() == "refund" && tool.arguments["dollars"].as_u64() > Some(limit) {
            tool.deny(format!("Refunds over {limit} dollars need a manager."));
            ctx.run().escalate("a refund is over the clerk's limit");
        }
        Ok(())
    }
}

#[agent(tools = [refund], hooks = [Guardrail])]
fn support(ctx: Context<Clerk>) -> &'static str {
    "Make the refunds that customers ask for, with the refund tool."
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let model = Model::from_env()?;
    eprintln!("Model: {model}");
    let ctx = Context::new(Clerk { refund_limit: 100 }).with_model(model);
    let samples = ["Refund 20 dollars.", "Refund 900 dollars.", "My card is 4111 1111 1111 1111."];
    let messages =
        std::env::args().nth(1).map_or(samples.map(String::from).into(), |own| vec![own]);

    for message in messages {
        println!("> {message}\n{}\n", support().run(&ctx, &message).await?.pretty());
    }
    Ok(())
}
