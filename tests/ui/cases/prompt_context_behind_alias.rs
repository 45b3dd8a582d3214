use haversack::{Context, prompt};

struct Library;
type Ctx = Context<Library>;

#[prompt]
fn ask(_library: &Ctx, query: &str) -> String {
    query.to_owned()
}

fn main() {}
