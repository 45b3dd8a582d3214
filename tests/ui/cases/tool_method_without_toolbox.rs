use haversack::tool;

struct Shelf;

impl Shelf {
    #[tool]
    fn count(&self) {}
}

fn main() {}
