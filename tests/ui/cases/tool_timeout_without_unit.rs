use haversack::tool;

#[tool(timeout = 30)]
fn ping() {}

fn main() {}
