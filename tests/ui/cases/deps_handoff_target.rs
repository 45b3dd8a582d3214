use haversack::{Context, agent};

struct Library;
struct Db;

#[agent("openai/gpt-5-mini")]
fn clerk(ctx: Context<Db>) -> &'static str {
    "You keep the records."
}

#[agent("openai/gpt-5-mini", handoffs = [clerk])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
