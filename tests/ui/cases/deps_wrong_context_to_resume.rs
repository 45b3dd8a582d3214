use haversack::{Context, ContextResponse};

struct Library;
struct Db;

async fn run(response: ContextResponse<Library>, ctx: Context<Db>) {
    let _ = response.resume(&ctx, "And Emma?").await;
}

fn main() {}
