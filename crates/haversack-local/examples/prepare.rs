//! Downloads and quantises a model ahead of time, and prints the path of its GGUF file.
//!
//! `cargo run --release -p haversack-local --example prepare -- [--q8] [MODEL]`

use haversack_local::{Local, Quantization};

#[tokio::main(flavor = "current_thread")]
async fn main() -> haversack_wire::Result<()> {
    let mut arguments = std::env::args().skip(1).peekable();
    let quantization = match arguments.next_if_eq("--q8") {
        Some(_) => Quantization::Q8,
        None => Quantization::Q4,
    };
    let model = arguments.next().unwrap_or_else(|| "default".into());
    let file = Local::shared().quantization(quantization).prepare(&model).await?;
    println!("{}", file.display());
    Ok(())
}
