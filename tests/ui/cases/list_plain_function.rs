use haversack::{Toolkit, tool, tools};

#[tool]
fn ping() {}

fn probe() {}

fn main() {
    let _: Toolkit = tools![ping, probe];
}
