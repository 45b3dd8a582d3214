//! What a request that fails means for the messages that have had no reply. One that caused it
//! would fail every later turn, so it leaves the history, and stays in the record.

use haversack_wire::{Error, ErrorKind, History};

use super::fact::Fact;
use super::state::RunState;

impl RunState {
    pub(crate) fn refusal(&self, error: &Error) -> Option<Fact> {
        use ErrorKind::{
            BadRequest, Config, Conflict, ContextLength, Hook, InvalidInput, LimitExceeded, Quota,
            RateLimit, Refusal, Store, Unsupported,
        };
        let spared = match error.kind() {
            BadRequest | ContextLength | Refusal | Unsupported | LimitExceeded | InvalidInput
            | Hook => 0,
            // No message causes these.
            Config | RateLimit | Quota | Store | Conflict => return None,
            _ if matches!(error.status(), Some(502 | 503 | 529)) => return None,
            // Only those of an earlier turn go, which have now failed twice.
            _ => {
                let newest = self.input.as_ref().map_or(0, History::len);
                newest.max(self.unanswered.saturating_sub(self.suspects))
            }
        };
        (self.unanswered > spared).then_some(Fact::Refused { spared })
    }
}
