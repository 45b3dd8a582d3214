//! Downloads a model ahead of time, makes one GGUF file of it, and prints that file's path.
//!
//! ```text
//! cargo run --profile quick --features local --example prepare_model -- [--q8] [MODEL]
//! ```

use haversack::local::{Local, Quantization};

#[tokio::main(flavor = "current_thread")]
async fn main() -> haversack::Result<()> {
    let mut arguments = std::env::args().skip(1).peekable();
    let quantization = match arguments.next_if_eq("--q8") {
        Some(_) => Quantization::Q8,
        None => Quantization::Auto,
    };
    let model = arguments.next().unwrap_or_else(|| "default".into());
    let file = Local::shared().quantization(quantization).prepare(&model).await?;
    println!("{}", file.display());
    Ok(())
}
