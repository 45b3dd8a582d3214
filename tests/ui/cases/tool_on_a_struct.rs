use haversack::tool;

#[tool]
struct Search;

fn main() {}
