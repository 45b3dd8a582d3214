use haversack::tool;

struct Query;

#[tool]
fn find(_limit: u32, _query: Query) {}

fn main() {}
