use haversack::tool;

#[derive(serde::Serialize)]
struct Busy;

#[tool]
fn open() -> Result<u32, Busy> {
    Err(Busy)
}

fn main() {}
