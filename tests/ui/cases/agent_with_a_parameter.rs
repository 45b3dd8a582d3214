use haversack::agent;

#[agent("openai/gpt-5-mini")]
fn tutor(subject: &str) -> String {
    format!("You teach {subject}.")
}

fn main() {}
