use haversack::{Context, Toolkit, tool, toolbox, tools};

struct Library;
struct Db;
struct Shelf;

#[toolbox]
impl Shelf {
    #[tool]
    fn count(&self, _ctx: Context<Db>) -> u32 {
        0
    }
}

fn main() {
    let _: Toolkit<Library> = tools![..Shelf];
}
