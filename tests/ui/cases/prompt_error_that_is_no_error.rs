use haversack::prompt;

struct Empty;

#[prompt]
fn ask(query: &str) -> Result<&str, Empty> {
    if query.is_empty() { Err(Empty) } else { Ok(query) }
}

fn main() {}
