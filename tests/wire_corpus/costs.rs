//! Our costs beside those of the genai-prices package for Python, which must be on the `PATH`.

use std::path::PathBuf;
use std::process::Command;

use haversack::{Price, Usage, Usd};
use serde::Deserialize;
use serde_json::Value;

use crate::recording::Conversation;
use crate::replay::Replayer;
use crate::{Tally, Verdict, say};

/// A reply of the corpus, or the id of a model.
#[derive(Deserialize)]
struct Case {
    file: Option<PathBuf>,
    #[serde(default)]
    index: usize,
    id: Option<String>,
    usage: Value,
    /// Either is right. `None` if there is no rate for tokens.
    nanos: Option<[u64; 2]>,
}

impl Case {
    fn compare(&self, ours: Option<Usd>) -> Verdict {
        match (ours.map(Usd::nanos), self.nanos) {
            // The table rounds a rate such as 1/12 to nine places.
            (Some(ours), Some(theirs)) if theirs.iter().any(|it| it.abs_diff(ours) <= 1) => Ok(()),
            (None | Some(0), None) => Ok(()),
            (ours, theirs) => Err(format!("{ours:?} billionths, and there {theirs:?}")),
        }
    }

    async fn of_reply(&self, replayer: &Replayer, conversation: &Conversation) -> Option<Verdict> {
        let exchange = &conversation.exchanges[self.index];
        let response =
            replayer.call(conversation.protocol()?, conversation, exchange).await.ok()?;
        let cost = response.cost();
        let (id, _) = cost.by_model().next()?;
        if let Some(stated) = self.usage["cost"].as_f64() {
            let is_it = cost.total().is_some_and(|ours| (ours.to_f64() - stated).abs() < 1e-9);
            return Some(if is_it {
                Ok(())
            } else {
                Err(format!("{cost}, and it states {stated}"))
            });
        }
        // The package leaves out the tokens of Anthropic's own compactions.
        let iterations = self.usage["iterations"].as_array();
        if id.starts_with("other/")
            || iterations.is_some_and(|all| all.iter().any(|it| it["type"] == "compaction"))
        {
            return None;
        }
        // It reads the number of searches only from Anthropic.
        let mut searches = Usage::default();
        if conversation.api != "anthropic" {
            searches.web_searches = cost.usage().web_searches;
        }
        let answering = response.reply()?.model.as_deref().unwrap_or_default();
        let price = Price::of(&format!("{}/{answering}", conversation.vendor()));
        let unread = price.map(|price| price.cost_of(&searches)).unwrap_or_default();
        Some(self.compare(cost.total().map(|ours| ours.saturating_sub(unread))))
    }
}

#[tokio::test]
#[ignore = "needs HAVERSACK_WIRE_CORPUS, and python3 with genai-prices"]
async fn costs_are_those_of_genai_prices() {
    let folder = std::env::var_os("HAVERSACK_WIRE_CORPUS").expect("it names the recordings");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/wire_corpus/expected_costs.py");
    let output = Command::new("python3").arg(script).arg(folder).output().expect("python3 starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let replayer = Replayer::new();
    let mut priced = Tally::default();
    let mut unpriced = Tally::default();
    let mut table = Tally::default();
    for case in serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Case>() {
        let case = case.expect("the script prints cases");
        if let Some(id) = &case.id {
            let mut usage = Usage::deserialize(&case.usage).expect("it has our names");
            usage.reasoning_tokens = case.usage["output_reasoning_tokens"].as_u64().unwrap_or(0);
            table.count(id, case.compare(Price::of(id).map(|price| price.cost_of(&usage))));
        } else if let Some(file) = &case.file {
            let conversation = Conversation::read(file).expect("the script has read it");
            let tally = if case.nanos.is_some() { &mut priced } else { &mut unpriced };
            match case.of_reply(&replayer, &conversation).await {
                Some(verdict) => {
                    tally.count(&format!("{}#{}", file.display(), case.index), verdict)
                }
                None => tally.skipped += 1,
            }
        }
    }
    say("");
    priced.print("costs of replies");
    unpriced.print("replies without a listed price");
    table.print("names of models");
    assert!(priced.failed + unpriced.failed + table.failed == 0, "the failures are named above");
    assert!(priced.passed > 20 * priced.skipped && table.passed > 0);
}
