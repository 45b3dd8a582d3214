use haversack::{Toolkit, agent, tool, tools};

#[tool]
fn search() {}

#[agent(name = "Search")]
fn searcher() -> &'static str {
    "You search."
}

fn main() {
    let _: Toolkit = tools![search, searcher];
}
