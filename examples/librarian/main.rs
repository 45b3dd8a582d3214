//! Asks a model about a book, and runs the tool that it calls.
//!
//! ```text
//! cargo run -p librarian --features local --profile quick
//! cargo run -p librarian --features local --profile quick -- "Who wrote The Glass Orchard?"
//! ```
//!
//! The second title is invented, so only the tool knows its author. With a provider's key or
//! `HAVERSACK_MODEL` set, that model answers, and the feature `local` is not needed.

use haversack::{Context, Model, call, tool};
use std::collections::HashMap;

struct Library {
    books: HashMap<&'static str, &'static str>,
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<Library>, title: &str) -> &'static str {
    ctx.deps.books.get(title.to_lowercase().as_str()).copied().unwrap_or("Book not found")
}

#[call("openai/gpt-6-luna", tools = [get_author])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let question = if words.is_empty() { "Who wrote Dune?".to_owned() } else { words.join(" ") };
    let model = Model::from_env()?;
    println!("model: {model}\nquestion: {question}");

    let books = HashMap::from([("dune", "Frank Herbert"), ("the glass orchard", "Ilse Varnhold")]);
    // The context's model comes before the one in the attribute.
    let ctx = Context::new(Library { books }).with_model(model);

    let mut response = librarian(&ctx, &question).await?;
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        for output in &outputs {
            println!("call: {}({})", output.call().name(), output.call().arguments());
            println!("result: {}", output.text());
        }
        response = response.resume(&ctx, outputs).await?;
    }
    println!("answer: {}", response.text());
    Ok(())
}
