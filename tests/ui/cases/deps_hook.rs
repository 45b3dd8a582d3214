use haversack::{Context, Hook, call};

struct Library;
struct Db;
struct Audit;

impl Hook<Db> for Audit {}

#[call("openai/gpt-6-luna", hooks = [Audit])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

fn main() {}
