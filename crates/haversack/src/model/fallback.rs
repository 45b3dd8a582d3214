//! Going on with the next model when one has failed.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use haversack_wire::{
    ChunkSink, Error, ErrorKind, Params, Providers, Reply, Request, Result, ToolChoice,
};

use super::Model;
use crate::trace::Site;

impl Model {
    pub(crate) fn has_fallbacks(&self) -> bool {
        !self.0.fallbacks.is_empty()
    }

    /// A hook may have put a key on the request.
    pub(crate) fn with_connection_of(&self, request: &Request) -> Self {
        self.clone().edited(|model| model.connection = request.connection.clone())
    }

    pub(super) async fn send_with_fallbacks(
        &self,
        request: &Request,
        providers: &Providers,
        site: &Site,
        sink: Option<ChunkSink>,
    ) -> Result<Box<Reply>> {
        let is_budgeted = request.is_budgeted();
        if is_budgeted {
            self.check_fallback_prices(providers)?;
        }
        let reached_caller = Arc::new(AtomicBool::new(false));
        let sink = sink.map(|sink| -> ChunkSink {
            let reached_caller = reached_caller.clone();
            Arc::new(move |chunk| {
                reached_caller.store(true, Ordering::Relaxed);
                sink(chunk);
            })
        });
        let mut result = self.send_once(request, providers, site, sink.clone()).await;
        let mut tried = self;
        let mut failures = Vec::new();
        for next in &self.0.fallbacks {
            let Err(error) = &result else { break };
            // A fallback would hide the program's own mistake for good.
            let is_mistake = matches!(error.kind(), ErrorKind::Config | ErrorKind::InvalidInput);
            let is_budgets =
                is_budgeted && matches!(error.kind(), ErrorKind::CostLimit | ErrorKind::Store);
            if is_mistake || is_budgets || reached_caller.load(Ordering::Relaxed) {
                break;
            }
            tracing::warn!(kind = ?error.kind(), fallback = next.id(), "the model failed; trying its fallback");
            failures.push(format!("`{tried}` had failed ({error})"));
            tried = next;
            let next = next.clone().after(Some(&self.with_connection_of(request)));
            let mut inherited = request.params.clone();
            let mut request = request.clone();
            next.address(&mut request);
            let own = next.0.params.to_params();
            result = loop {
                request.params = inherited.clone().merged(&own);
                match next.send_once(&request, providers, site, sink.clone()).await {
                    Err(error)
                        if !reached_caller.load(Ordering::Relaxed)
                            && drop_refused(&mut inherited, &own, &error) => {}
                    result => break result,
                }
            };
        }
        result.map_err(|last| match failures.is_empty() {
            true => last,
            false => last.clone().with_source(EarlierFailures { failures, last }),
        })
    }
}

/// Drops an inherited parameter that `error` names, and says whether there was one. The words are
/// read, since a server may refuse what no table knew of.
fn drop_refused(inherited: &mut Params, own: &Params, error: &Error) -> bool {
    let complaint = match error.kind() {
        // What follows the semicolon is advice, which may name another parameter.
        ErrorKind::Unsupported => error.message().split("; ").next().unwrap_or_default(),
        ErrorKind::BadRequest => error.message(),
        _ => return false,
    };
    // Vendors write `top_p`, `topP` and "top p".
    let complaint = complaint.to_ascii_lowercase().replace(['_', '-'], "");
    let words: Vec<&str> = complaint.split(|c: char| !c.is_ascii_alphabetic()).collect();
    let is_named =
        |name: &&str| words.contains(name) || words.windows(2).any(|pair| pair.concat() == *name);
    macro_rules! first_of {
        ($($field:ident: $names:expr),*) => {$(
            if own.$field.is_none() && $names.iter().any(is_named) && inherited.$field.take().is_some() {
                tracing::warn!(parameter = stringify!($field), "the fallback goes without a parameter that it cannot take");
                return true;
            }
        )*};
    }
    // Of two that do not go together, the one that matters less is dropped.
    first_of! {
        temperature: ["temperature"],
        top_p: ["topp"],
        top_k: ["topk"],
        seed: ["seed", "randomseed"],
        frequency_penalty: ["frequencypenalty", "penalty"],
        presence_penalty: ["presencepenalty", "penalty"],
        parallel_tool_calls: ["paralleltoolcalls"],
        stop: ["stop", "stopsequences"],
        thinking: ["thinking", "thinks", "thinkinglevel", "reasoning", "reasoningeffort", "effort"],
        cache_ttl: ["cachettl"],
        web_search: ["websearch", "websearchoptions"],
        max_tokens: ["maxtokens", "maxoutputtokens", "maxcompletiontokens"]
    }
    // To drop a ban would let the fallback run tools that the program had ruled out.
    let is_ban = inherited.tool_choice == Some(ToolChoice::None);
    if !is_ban {
        first_of! { tool_choice: ["toolchoice"] }
    }
    false
}

/// Why a fallback was tried, put between its error and that error's own cause.
#[derive(Debug)]
struct EarlierFailures {
    failures: Vec<String>,
    last: Error,
}

impl fmt::Display for EarlierFailures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.failures.join("; "))
    }
}

impl std::error::Error for EarlierFailures {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.last.source()
    }
}
