use haversack::Deps;

#[derive(Deps)]
enum App {
    Live,
}

fn main() {}
