//! Prints the public items in the rustdoc JSON file that it is given, one to a line.

use std::error::Error;

/// Auto traits that are no part of the promise.
const UNPROMISED: [&str; 4] = ["::Freeze ", "UnwindSafe ", "::UnsafeUnpin ", "::Structural"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args().nth(1).ok_or("name a rustdoc JSON file")?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    for item in api.items().map(ToString::to_string) {
        if !(item.starts_with("impl") && UNPROMISED.iter().any(|name| item.contains(name))) {
            println!("{item}");
        }
    }
    Ok(())
}
