use haversack::call;

#[derive(serde::Deserialize)]
struct Book;

#[call("openai/gpt-5-mini", format = Book)]
fn pick() -> &'static str {
    "Pick a book."
}

fn main() {}
