use haversack::{Toolkit, tool, toolbox, tools};

struct Shelf;

#[toolbox]
impl Shelf {
    #[tool]
    fn clear(&mut self) {}
}

fn main() {
    let _: Toolkit = tools![..Shelf];
}
