use haversack::tool;

#[tool(timout = "5s")]
fn ping() {}

fn main() {}
