use haversack::{Context, prompt, tool};

struct Db;

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

#[prompt(tools = [count])]
fn ask(query: &str) -> String {
    query.to_owned()
}

fn main() {}
