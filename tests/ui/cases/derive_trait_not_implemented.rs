use haversack::Deps;

trait Mailer: Send + Sync {}
struct Db;

#[derive(Deps)]
struct App {
    #[provide(dyn Mailer)]
    db: Db,
}

fn main() {}
