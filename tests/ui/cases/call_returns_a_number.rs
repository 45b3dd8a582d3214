use haversack::call;

#[call("openai/gpt-5-mini")]
fn ask(query: &str) -> usize {
    query.len()
}

fn main() {
    let _ = ask("Who wrote Dune?");
}
