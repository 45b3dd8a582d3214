//! How large a call is.

use haversack_wire::Result;

use super::Call;
use super::opening::Purpose;
use crate::context::Events;

impl<F, C> Call<'_, F, C> {
    /// The tokens that the model would read for the first request, with its instructions, tools and
    /// format, as its provider counts them. No reply is asked for, and no hook or tool runs.
    ///
    /// ```no_run
    /// # async fn example(report: &str) -> haversack::Result<()> {
    /// let model = haversack::Model::new("anthropic/claude-haiku-4-5");
    /// println!("{} tokens", model.call(report).count_tokens().await?);
    /// # Ok(())
    /// # }
    /// ```
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) over Chat Completions and Ollama's own API,
    /// which cannot count. A fallback is not asked, since its tokens are others.
    pub async fn count_tokens(self) -> Result<u64> {
        self.plan.open(Events::default(), Purpose::Look).await?.driver.count_tokens().await
    }
}
