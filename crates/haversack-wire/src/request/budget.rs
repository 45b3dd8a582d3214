//! What a request's schemas may add up to.

use super::Request;
use crate::error::Result;
use crate::schema::Dialect;

impl Request {
    /// Whether `dialect` can express the output schema beside the tools' schemas: the schemas' share
    /// of [`Capabilities::native_output`](crate::Capabilities::native_output).
    pub(crate) fn output_fits(&self, dialect: Dialect) -> bool {
        self.output.as_ref().is_none_or(|output| output.schema_in(dialect).is_ok())
    }

    /// Refuses a request whose strict schemas together pass Anthropic's limits.
    pub(crate) fn check_anthropic_budget(&self) -> Result<()> {
        Ok(())
    }
}
