use haversack::{Context, agent};

struct Library;
struct Db;

#[agent("openai/gpt-6-luna")]
fn clerk(ctx: Context<Db>) -> &'static str {
    "You keep the records."
}

#[agent("openai/gpt-6-luna", handoffs = [clerk])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
