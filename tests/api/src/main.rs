//! Prints the public items in the rustdoc JSON file that it is given, one to a line.

use std::error::Error;

use serde_json::Value;

/// Auto traits that are no part of the promise.
const UNPROMISED: [&str; 4] = ["::Freeze ", "UnwindSafe ", "::UnsafeUnpin ", "::Structural"];

fn main() -> Result<(), Box<dyn Error>> {
    let json = std::env::args().nth(1).ok_or("name a rustdoc JSON file")?;
    let docs: Value = serde_json::from_slice(&std::fs::read(&json)?)?;
    let api = public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build()?;
    for item in api.items() {
        let line = item.to_string();
        if !(line.starts_with("impl") && UNPROMISED.iter().any(|name| line.contains(name))) {
            let inner = &docs["index"][item.id().0.to_string()]["inner"];
            println!("{line}{}", if is_required(inner) { " [required]" } else { "" });
        }
    }
    Ok(())
}

/// Whether an item of a trait has no default.
fn is_required(inner: &Value) -> bool {
    let unset = ["/assoc_type/type", "/assoc_const/value"];
    inner["function"]["has_body"] == false
        || unset.iter().any(|path| inner.pointer(path).is_some_and(Value::is_null))
}
