use haversack::tool;

#[tool(name = "get author")]
fn get_author() {}

fn main() {}
