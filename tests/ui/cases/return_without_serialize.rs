use haversack::tool;

struct Handle;

#[tool]
fn open() -> Handle {
    Handle
}

fn main() {}
