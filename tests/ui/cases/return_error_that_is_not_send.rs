use haversack::tool;

#[tool]
fn parse(text: &str) -> Result<u32, Box<dyn std::error::Error>> {
    Ok(text.parse()?)
}

fn main() {}
