use haversack::{Format, call};

#[call("openai/gpt-6-luna", format = u8, format_with = async { Format::new() }.await)]
fn count() -> &'static str {
    "How many?"
}

fn main() {
    let _: Format<u8> = Format::new();
}
