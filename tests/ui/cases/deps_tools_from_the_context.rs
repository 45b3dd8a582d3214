use haversack::{Context, Toolkit, agent};

struct Db;
struct Library;

impl Library {
    async fn listing(&self) -> haversack::Result<Toolkit<Db>> {
        Ok(Toolkit::new())
    }
}

#[agent("openai/gpt-6-luna", tools = [..ctx.deps.listing().await?])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
