use haversack::{Context, agent, hook};

struct Library;
struct Db;

fn audit(_ctx: &Context<Db>, _event: &mut hook::UserMessage) -> hook::HookResult {
    Ok(())
}

#[agent("openai/gpt-6-luna", hooks = [hook::on(audit)])]
fn librarian(ctx: Context<Library>) -> &'static str {
    "You find books."
}

fn main() {}
