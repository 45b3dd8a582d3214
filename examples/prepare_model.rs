//! Downloads and quantises a model ahead of time, and prints the path of its GGUF file.
//!
//! ```text
//! cargo run --release --features local --example prepare_model -- [--q8] [MODEL]
//! ```

use haversack::local::{Local, Quantization};

#[tokio::main(flavor = "current_thread")]
async fn main() -> haversack::Result<()> {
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
