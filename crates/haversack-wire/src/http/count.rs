//! Asking a server how many tokens a request has.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::endpoint::Endpoint;
use super::exchange::Exchange;
use super::{Pace, read};
use crate::codec::{Body, Call, Codec, Count, JsonWriter, Route, parse, unreadable};
use crate::error::{Error, ErrorKind, Result};

#[derive(Deserialize)]
struct Counted {
    #[serde(default, alias = "totalTokens", alias = "inputTokens")]
    input_tokens: Count,
}

/// `encoded` is the request for a reply, from which the codec makes that for a count.
pub(super) async fn count(
    codec: &dyn Codec,
    call: &Call<'_>,
    endpoint: Endpoint<'_>,
    encoded: impl Fn() -> Result<(Route, Body)> + Sync,
) -> Result<u64> {
    let encode = || {
        let (route, body) = encoded()?;
        let fields: Map<String, Value> =
            serde_json::from_slice(&body.into_vec()).map_err(|error| {
                Error::new(ErrorKind::InvalidInput, format!("cannot count the request: {error}"))
            })?;
        let (route, fields) = codec.counting(call, route, fields).ok_or_else(|| {
            let advice = "read `usage()` after a call, or use a protocol that counts, such as \
                          `:responses` or `:messages`";
            call.unsupported("a request to count tokens", advice)
        })?;
        Ok((route, JsonWriter::new(0, Some(&fields)).finish()?))
    };
    let mut exchange = Exchange::open(endpoint, Pace::Plain, encode).await?;
    let decode = |body: &str| {
        let Counted { input_tokens } = parse(body)?;
        input_tokens.0.ok_or_else(|| unreadable(&"it has no count of tokens", body))
    };
    let counted = read::whole_body(&mut exchange, &call.request.limits, decode).await;
    counted.map_err(|error| exchange.blame(error))
}
