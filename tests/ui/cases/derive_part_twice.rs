use haversack::Deps;

struct Db;

#[derive(Deps)]
struct App {
    #[provide]
    primary: Db,
    #[provide]
    replica: Db,
}

fn main() {}
