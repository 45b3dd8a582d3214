use haversack::tool;

#[tool(approval = |cents| cents > 100)]
fn refund(_order: &str, _cents: u32) {}

fn main() {}
