use haversack::call;

#[derive(serde::Deserialize)]
struct Book;

#[call("openai/gpt-6-luna", format = Book)]
fn pick() -> &'static str {
    "Pick a book."
}

fn main() {}
