use haversack::{Context, tool};

struct Library;
type Ctx = Context<Library>;

#[tool]
fn find(_title: &str, _library: Ctx) {}

fn main() {}
