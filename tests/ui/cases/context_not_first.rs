use haversack::{Context, tool};

struct Library;

#[tool]
fn find(_title: &str, _ctx: Context<Library>) {}

fn main() {}
