use haversack::call;

#[call("openai/gpt-6-luna", max_tokens = "500")]
fn ask(query: &str) -> String {
    query.to_owned()
}

fn main() {
    let _ = ask("Who wrote Dune?");
}
