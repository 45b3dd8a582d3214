use haversack::{Context, Deps, Toolkit, tool, tools};

struct Library;
struct Db;

#[derive(Deps)]
struct App {
    #[provide]
    library: Library,
    db: Db,
}

#[tool]
fn get_author(_ctx: Context<Library>, title: &str) -> String {
    title.to_owned()
}

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

fn main() {
    let _: Toolkit<App> = tools![get_author, count];
}
