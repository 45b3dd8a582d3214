use haversack::tool;

#[tool]
fn find(#[default(true)] _limit: u32) {}

fn main() {}
