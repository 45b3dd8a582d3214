use haversack::{Toolkit, tools};

struct Library;

fn main() {
    let _: Toolkit = tools![..Library];
}
