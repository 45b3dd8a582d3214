use haversack::agent;

#[agent]
extern "C" fn ask() -> &'static str {
    "Hello"
}

fn main() {}
