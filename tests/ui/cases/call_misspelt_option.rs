use haversack::call;

#[call("openai/gpt-6-luna", temprature = 0.2)]
fn ask(query: &str) -> String {
    query.to_owned()
}

fn main() {
    let _ = ask("Who wrote Dune?");
}
