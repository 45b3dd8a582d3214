use haversack::{Context, Model, tool, tools};

struct Library;
struct Db;

#[tool]
fn count(_ctx: Context<Db>) -> u32 {
    0
}

fn main() {
    let ctx = Context::new(Library);
    let _ = Model::new("openai/gpt-6-luna").context_call(&ctx, "How many?").tools(tools![count]);
}
