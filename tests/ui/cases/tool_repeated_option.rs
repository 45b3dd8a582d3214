use haversack::tool;

#[tool(strict, strict = false)]
fn ping() {}

fn main() {}
