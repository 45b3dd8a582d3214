use haversack::{Context, call};

struct Library;
struct Db;

#[call("openai/gpt-6-luna")]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

fn main() {
    let _ = librarian(&Context::new(Db), "Who wrote Dune?");
}
