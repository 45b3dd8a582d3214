//! A tool that reads the context, and the loop that runs it.
//!
//! Set `OPENAI_API_KEY`, then `cargo run --example quickstart`.

use haversack::{Context, call, tool};
use std::collections::HashMap;

struct Library {
    books: HashMap<String, String>,
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<Library>, title: &str) -> String {
    ctx.deps.books.get(title).map_or("Book not found".into(), Clone::clone)
}

#[call("openai/gpt-6-luna", tools = [get_author])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

#[tokio::main]
async fn main() -> haversack::Result<()> {
    let books = HashMap::from([("Dune".into(), "Frank Herbert".into())]);
    let ctx = Context::new(Library { books });

    let mut response = librarian(&ctx, "Who wrote Dune?").await?;
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        response = response.resume(&ctx, outputs).await?;
    }
    println!("{}", response.pretty());
    Ok(())
}
