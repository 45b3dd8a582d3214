use haversack::prompt;

struct Library;

#[prompt]
fn ask(ctx: &Library, query: &str) -> String {
    query.to_owned()
}

fn main() {}
