//! What a request's schemas may add up to.

use super::{OutputMode, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::schema::Dialect;

impl Request {
    /// Whether `dialect` can express the output schema beside the tools' schemas: the schemas' share
    /// of [`Capabilities::native_output`](crate::Capabilities::native_output).
    pub(crate) fn output_fits(&self, dialect: Dialect) -> bool {
        self.output.as_ref().is_none_or(|output| output.schema_in(dialect).is_ok())
            && (dialect != Dialect::Anthropic || self.check_anthropic_budget().is_ok())
    }

    /// Refuses a request whose strict schemas together pass Anthropic's limits.
    pub(crate) fn check_anthropic_budget(&self) -> Result<()> {
        let strict_tools = self.tools.iter().filter(|tool| tool.strict() == Some(true));
        let tools = strict_tools.clone().map(|tool| tool.schema_in(Dialect::Anthropic));
        let output = self.output.iter().filter(|output| output.mode != OutputMode::Json);
        let mut optional_fields = 0;
        let mut unions = 0;
        for schema in tools.chain(output.map(|output| output.schema_in(Dialect::Anthropic))) {
            let schema = schema?;
            optional_fields += schema.optional_fields();
            unions += schema.unions();
        }
        let counts = [
            ("strict tools", strict_tools.count(), 20),
            ("optional fields in strict schemas", optional_fields, 24),
            ("unions in strict schemas (each `Option` is one)", unions, 16),
        ];
        let Some((what, count, limit)) = counts.into_iter().find(|(_, count, limit)| count > limit)
        else {
            return Ok(());
        };
        let message = format!(
            "the request has {count} {what}, and Anthropic allows {limit}; make fewer tools strict"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}
