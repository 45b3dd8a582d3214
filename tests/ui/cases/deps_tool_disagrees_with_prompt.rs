use haversack::{Context, call, tool};

struct Library;
struct Db;

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

#[call("openai/gpt-6-luna", tools = [count])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

fn main() {}
