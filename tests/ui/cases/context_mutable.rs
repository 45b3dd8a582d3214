use haversack::{Context, tool};

struct Library;

#[tool]
fn find(_ctx: &mut Context<Library>) {}

fn main() {}
