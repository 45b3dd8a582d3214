//! Reads each invoice in a folder (text, PDF or image) as a struct, eight at a time and for a dollar
//! at most. A document that fails says why, and the rest go on.
//!
//! `cargo run --example extraction -- FOLDER`, with a provider's key or `HAVERSACK_MODEL` set.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use haversack::{
    BoxError, Budget, CancelToken, Content, Context, Cost, ErrorKind, Format, Media, Model, Result,
    Retry, Shared, Usd, prompt,
};
use schemars::JsonSchema;
use serde::Deserialize;

const SAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/invoices");

#[derive(Debug, Deserialize, JsonSchema)]
struct Invoice {
    number: String,
    /// The amount of each line in cents, with tax and delivery as lines of their own.
    line_cents: Vec<i32>,
    total_cents: i64,
}

fn adds_up(invoice: &Invoice) -> Result<(), String> {
    let sum: i64 = invoice.line_cents.iter().copied().map(i64::from).sum();
    if sum != invoice.total_cents {
        return Err(format!("the lines add up to {sum}, not to {}", invoice.total_cents));
    }
    Ok(())
}

// Each request reserves its worst case from the budget, which `max_tokens` keeps small.
#[prompt(format = Invoice, format_with = Format::new().validate(adds_up).retries(1), max_tokens = 2000)]
fn read_invoice(_ctx: Context, path: &Path) -> Result<Content> {
    Ok(Content::from("Extract this invoice.").with(Media::from_file(path)?))
}

async fn extract(ctx: &Context, model: &Model, path: &Path) -> Result<Invoice> {
    read_invoice(ctx, path).call(model).await?.parse()
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = std::env::args().nth(1).unwrap_or_else(|| SAMPLES.into());
    let entries = std::fs::read_dir(&folder).map_err(|why| format!("{folder}: {why}"))?;
    let paths: Vec<PathBuf> =
        entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;

    // Add `.fallback("anthropic/claude-haiku-4-5")` for what still fails after the retries.
    let model = Model::from_env()?.retry(Retry::new().max_retries(5));
    let total = Shared::<Cost>::default();
    let tally = total.clone();
    let ctx = Context::new(())
        .with_budget(&Budget::in_memory(Usd::dollars(1)))
        .on_charge(move |charge| tally.update(|sum| *sum += charge.cost()));

    // Ctrl-C starts no more documents, and lets those finish that are being paid for.
    let stop = CancelToken::new();
    let on_ctrl_c = stop.clone();
    ctrlc::set_handler(move || on_ctrl_c.cancel())?;

    let mut left = paths.len();
    let results = stream::iter(&paths)
        .take_until(stop.cancelled())
        .map(async |path| (path.display(), extract(&ctx, &model, path).await))
        .buffer_unordered(8);
    let mut results = std::pin::pin!(results);
    while let Some((name, result)) = results.next().await {
        match result {
            Ok(invoice) => println!("{name}: {}, {} cents", invoice.number, invoice.total_cents),
            // A smaller document may still fit.
            Err(error) if error.kind() == ErrorKind::CostLimit => continue,
            Err(error) => println!("{name}: {error:?}"),
        }
        left -= 1;
    }

    let total = total.get();
    println!("{} tokens, cost {total}; {left} documents left", total.usage().total_tokens());
    Ok(())
}

#[cfg(test)]
mod tests {
    use haversack::testing::ScriptedModel;

    use super::*;

    #[tokio::test]
    async fn a_wrong_sum_gets_one_more_try() {
        let wrong = r#"{"number": "HT-1041", "line_cents": [4800, 3150], "total_cents": 8550}"#;
        let right = wrong.replace("3150", "3150, 600");
        let script = ScriptedModel::new().text(wrong).text(right).text(wrong).text(wrong);
        let ctx = Context::new(());
        let tea = Path::new(SAMPLES).join("tea.txt");

        let invoice = extract(&ctx, &script.model(), &tea).await.unwrap();
        assert_eq!(invoice.line_cents, [4800, 3150, 600]);
        let objection = script.requests()[1].history.last().unwrap().text();
        assert!(objection.contains("add up to 7950"), "{objection}");

        let error = extract(&ctx, &script.model(), &tea).await.unwrap_err();
        assert_eq!((error.kind(), script.requests().len()), (ErrorKind::InvalidOutput, 4));
    }

    #[tokio::test]
    async fn a_blank_document_is_not_sent() {
        let script = ScriptedModel::new();
        let blank = Path::new(SAMPLES).join("blank.txt");
        let error = extract(&Context::new(()), &script.model(), &blank).await.unwrap_err();
        assert!(error.message().contains("it is empty"), "{error}");
        assert!(script.requests().is_empty());
    }
}
