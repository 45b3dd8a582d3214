use haversack::{Context, agent};

struct Library;

#[agent("openai/gpt-6-luna", format = Vec<String>)]
fn lister(ctx: Context<Library>) -> &'static str {
    "You list titles."
}

#[agent("openai/gpt-6-luna", handoffs = [lister])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
