use haversack::toolbox;

struct Shelf;

#[toolbox]
impl Shelf {
    fn count(&self) {}
}

fn main() {}
