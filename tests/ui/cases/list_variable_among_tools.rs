use haversack::{Context, FnTool, Toolkit, tool, tools};

#[tool]
fn ping() {}

fn main() {
    let _echo = FnTool::new("echo", "", |_: Context, text: String| async { Ok(text) });
    let _: Toolkit = tools![ping, _echo];
}
