use haversack::agent;

#[agent("openai/gpt-6-luna")]
fn tutor(subject: &str) -> String {
    format!("You teach {subject}.")
}

fn main() {}
