//! Sending with credentials from a source, and once more if they have run out.

use super::clock::Pace;
use super::endpoint::Endpoint;
use super::exchange::Exchange;
use crate::codec::{Body, Cloud, Route};
use crate::credentials::{Credential, CredentialSource, Need, Secret};
use crate::error::{Error, Result};

pub(super) async fn open<'a>(
    endpoint: Endpoint<'a>,
    source: &CredentialSource,
    pace: Pace,
    encode: impl Fn() -> Result<(Route, Body)>,
) -> Result<Exchange<'a>> {
    super::pool::runtime()?;
    let need = || Need {
        scope: endpoint.entra_scope(),
        region: endpoint.aws_region().ok().filter(|_| endpoint.vendor.cloud == Some(Cloud::Aws)),
        client: endpoint.settings.client.clone(),
    };
    let label = |error| endpoint.label(error);
    let first = source.get(need(), None).await.map_err(label)?;
    let refusal = match Exchange::send(endpoint, Some(first.clone()), pace, &encode).await {
        Err(error) if is_spent(&first, &error) => error,
        outcome => return outcome,
    };
    let second = source.get(need(), Some(&first)).await.map_err(label)?;
    if second.secret == first.secret {
        return Err(refusal);
    }
    Exchange::send(endpoint, Some(second), pace, &encode).await
}

/// Whether another credential may do better. AWS says 403 both to a spent one and to one that is
/// not allowed the model.
fn is_spent(credential: &Credential, error: &Error) -> bool {
    let says = |words| error.message().to_ascii_lowercase().contains(words);
    match error.status() {
        Some(401) => true,
        Some(403) => {
            says("expired")
                || (matches!(credential.secret, Secret::Aws(_)) && says("security token"))
        }
        _ => false,
    }
}
