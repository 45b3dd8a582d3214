use haversack::{Context, ContextResponse};

struct Library;
struct Db;

async fn run(response: ContextResponse<Library>, ctx: Context<Db>) {
    response.execute_tools(&ctx).await;
}

fn main() {}
