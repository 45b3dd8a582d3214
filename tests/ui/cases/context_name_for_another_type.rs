use haversack::tool;

struct Library;

#[tool]
fn find(_ctx: Library) {}

fn main() {}
