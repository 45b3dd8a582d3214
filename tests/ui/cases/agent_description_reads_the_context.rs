use haversack::{Context, agent};

#[agent("openai/gpt-6-luna", description = format!("Serves {}.", *ctx.deps))]
fn librarian(ctx: Context<String>) -> &'static str {
    "You find books."
}

fn main() {}
