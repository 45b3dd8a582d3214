use haversack::tool;

/// Finds a book.
///
/// # Arguments
/// * `titel` - The title.
#[tool]
fn find(_title: &str) {}

fn main() {}
