use haversack::hook::BoxHook;
use haversack::{Context, call};

struct Db;
struct Library(Vec<BoxHook<Db>>);

#[call("openai/gpt-6-luna", hooks = [..ctx.deps.0.clone()])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

fn main() {}
