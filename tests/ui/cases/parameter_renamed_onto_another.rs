use haversack::tool;

#[tool]
fn find(_title: &str, #[serde(rename = "title")] _name: &str) {}

fn main() {}
