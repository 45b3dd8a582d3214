use haversack::{Context, agent, tool};

struct Db;

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

#[agent("openai/gpt-6-luna", tools = [count])]
fn clerk() -> &'static str {
    "You keep the records."
}

fn main() {}
