use haversack::tool;

#[tool]
fn shout(text: &mut String) {
    text.push('!');
}

fn main() {}
