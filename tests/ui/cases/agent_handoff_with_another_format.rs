use haversack::{Context, agent};

struct Library;

#[agent("openai/gpt-5-mini", format = Vec<String>)]
fn lister(ctx: Context<Library>) -> &'static str {
    "You list titles."
}

#[agent("openai/gpt-5-mini", handoffs = [lister])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
