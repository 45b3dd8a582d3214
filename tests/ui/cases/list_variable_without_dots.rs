use haversack::{Context, FnTool, Toolkit, tools};

fn main() {
    let _echo = FnTool::new("echo", "", |_: Context, text: String| async { Ok(text) });
    let _: Toolkit = tools![_echo];
}
