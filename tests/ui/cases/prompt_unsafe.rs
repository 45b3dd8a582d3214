use haversack::prompt;

#[prompt]
unsafe fn ask() -> &'static str {
    "Hello"
}

fn main() {}
