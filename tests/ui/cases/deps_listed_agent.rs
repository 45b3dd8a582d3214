use haversack::{Context, agent};

struct Library;
struct Db;

#[agent]
fn counter(ctx: Context<Db>) -> &'static str {
    "You count rows."
}

#[agent("openai/gpt-6-luna", tools = [counter])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
