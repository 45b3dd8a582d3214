use haversack::tool;

#[derive(serde::Deserialize)]
struct Query;

#[tool]
fn find(_queries: &[Query]) {}

fn main() {}
