//! The span `compact`.

use haversack_wire::Error;
use tracing::Span;

use super::{Open, Site};

pub(crate) struct CompactionSpan(Option<Open>);

impl CompactionSpan {
    /// `tokens` is the size of the request that was too large.
    pub(crate) fn start(site: &Site, reason: &str, tokens: u64) -> Self {
        let open = open!(
            site,
            "compact",
            site.agent.as_deref().unwrap_or_default(),
            "internal",
            [
                "haversack.compaction.reason",
                "haversack.compaction.input_tokens",
                "haversack.compaction.results",
                "haversack.compaction.messages",
            ]
        );
        Self(open.inspect(|open| {
            open.set("haversack.compaction.reason", reason);
            open.set_count("haversack.compaction.input_tokens", tokens);
        }))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_ref().map_or_else(Span::none, |open| open.span.clone())
    }

    /// With how many results and messages gave way.
    pub(crate) fn end(self, ending: Result<(usize, usize), &Error>) {
        let Some(mut open) = self.0 else { return };
        match ending {
            Ok((results, messages)) => {
                open.set_count("haversack.compaction.results", results as u64);
                open.set_count("haversack.compaction.messages", messages as u64);
                open.succeed();
            }
            Err(error) => open.fail(error.kind(), error),
        }
    }
}
