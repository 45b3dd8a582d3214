use haversack::{Context, Toolkit, tool, tools};

struct Library;
struct Db;

#[tool]
fn get_author(_ctx: Context<Library>, title: &str) -> String {
    title.to_owned()
}

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

fn main() {
    let _: Toolkit<Library> = tools![get_author, count];
}
