use haversack::prompt;

#[prompt("openai/gpt-6-luna")]
fn ask(query: &str) -> String {
    query.to_owned()
}

fn main() {
    let _ = ask("Who wrote Dune?");
}
