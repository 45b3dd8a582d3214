use haversack::{Toolkit, tool, tools};

#[tool]
fn ping() {}

#[tool(name = "ping")]
fn probe() {}

fn main() {
    let _: Toolkit = tools![ping, probe];
}
