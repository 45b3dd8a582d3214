//! Counting a request's tokens without asking for a reply.

use super::{amend, with_choice_in_force};
use crate::error::Result;
use crate::output::Lowered;
use crate::provider::Provider;
use crate::request::Request;
use crate::retry::Retry;

impl Request {
    /// The tokens that `provider` would read for this request, with its tools and its typed output
    /// in the form in which they would be sent.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the provider cannot count, or its last error.
    pub async fn count_tokens(&self, provider: &dyn Provider, retry: &Retry) -> Result<u64> {
        let mut request = with_choice_in_force(self);
        let mut retries = 0;
        loop {
            let error = match attempt(provider, &request).await {
                Ok(tokens) => return Ok(tokens),
                Err(error) => error.with_provider(provider.name()),
            };
            if !amend::amend(&mut request, &error) {
                retry.pause(retries, error).await?;
                retries += 1;
            }
        }
    }
}

async fn attempt(provider: &dyn Provider, request: &Request) -> Result<u64> {
    let with_found = request.with_found_tools(provider);
    let request = with_found.as_deref().unwrap_or(request);
    let lower = |output| Lowered::new(provider, request, output, None);
    let lowered = request.output.as_ref().map(lower).transpose()?;
    provider.count_tokens(lowered.as_ref().map_or(request, |lowered| &lowered.request)).await
}
