use haversack::Context;
use haversack::hook::{self, BeforeTool};

fn main() {
    let _ = hook::on(async |_: &Context, tool: &mut BeforeTool| {
        tool.deny("No.");
        Ok::<(), haversack::BoxError>(())
    });
}
