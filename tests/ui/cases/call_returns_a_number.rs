use haversack::call;

#[call("openai/gpt-6-luna")]
fn ask(query: &str) -> usize {
    query.len()
}

fn main() {
    let _ = ask("Who wrote Dune?");
}
