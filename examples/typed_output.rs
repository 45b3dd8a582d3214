//! Asks for a list of books as a Rust type, and prints each one as soon as it is written.
//!
//! `cargo run --example typed_output -- "the sea"`, with a provider's key or `HAVERSACK_MODEL` set.

use haversack::{Format, Model, prompt};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Book {
    title: String,
    author: String,
    /// The year in which it first appeared.
    year: u16,
}

fn three_books() -> Format<Vec<Book>> {
    let count = |books: &Vec<Book>| if books.len() == 3 { Ok(()) } else { Err("give three books") };
    Format::new().validate(count).retries(2)
}

#[prompt(format = Vec<Book>, format_with = three_books())]
fn recommend(topic: &str) -> String {
    format!("Recommend three novels about {topic}.")
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let topic = std::env::args().nth(1).unwrap_or_else(|| "deserts".into());
    let mut stream = recommend(&topic).call(Model::from_env()?).stream().await?;

    let mut shown = 0;
    while let Some(partial) = stream.next_partial().await {
        let books: Vec<Book> = partial?.view().unwrap_or_default();
        for book in books.iter().skip(shown) {
            println!("{}, by {}", book.title, book.author);
        }
        shown = books.len();
    }

    // Only the finished answer is validated.
    let books = stream.finish().await?.parse()?;
    if let Some(oldest) = books.iter().min_by_key(|book| book.year) {
        println!("The oldest is {} ({}).", oldest.title, oldest.year);
    }
    Ok(())
}
