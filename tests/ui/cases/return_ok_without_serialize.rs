use haversack::tool;

struct Handle;

#[tool]
async fn open() -> std::io::Result<Handle> {
    Ok(Handle)
}

fn main() {}
