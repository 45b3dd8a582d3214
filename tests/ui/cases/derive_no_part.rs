use haversack::Deps;

struct Db;

#[derive(Deps)]
struct App {
    db: Db,
}

fn main() {}
