use haversack::call;

#[call]
const fn ask() -> &'static str {
    "Hello"
}

fn main() {}
