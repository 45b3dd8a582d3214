use haversack::{Context, tool};

struct Library;
struct Db;

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

#[tool]
fn unlock(ctx: Context<Library>) {
    ctx.run().add_tool(count {});
}

fn main() {}
