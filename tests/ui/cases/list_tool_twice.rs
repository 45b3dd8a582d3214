use haversack::{Toolkit, tool, tools};

#[tool]
fn ping() {}

fn main() {
    let _: Toolkit = tools![ping, ping];
}
