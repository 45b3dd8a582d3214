//! The link between a statement and the Rust types on both sides of it.

use haversack_wire::Result;

use super::reading::Fields;
use super::trusted::Trusted;

/// A type that receives a context's slots and hits. [`agent_context`](crate::agent_context)
/// implements it.
pub trait ReadModel: Sized + 'static {
    /// The deps that hold the `SESSION` values.
    type Deps: Send + Sync + 'static;

    /// What a model is told about the context's tool. If it is empty, the slots are listed.
    fn description() -> &'static str {
        ""
    }

    /// Takes the `SESSION` values from the deps.
    fn trusted(deps: &Self::Deps) -> Trusted;

    /// Builds the value from what was read.
    fn from_fields(fields: &Fields) -> Result<Self>;
}

impl ReadModel for Fields {
    type Deps = Trusted;

    fn trusted(deps: &Trusted) -> Trusted {
        deps.clone()
    }

    fn from_fields(fields: &Fields) -> Result<Self> {
        Ok(fields.clone())
    }
}
