//! Agent contexts: a declared read model on the application's own tables.
//!
//! A `CREATE AGENT CONTEXT` statement names the row and the searches that a model may see. Tenant
//! and principal come from the deps, where the model can neither see nor set them. Most programs
//! start with [`agent_context`](crate::agent_context); this is the same at run time:
//!
//! ```no_run
//! use haversack::Context;
//! use haversack_sql::Database;
//! use haversack_sql::contexts::{AgentContext, Trusted};
//!
//! # async fn run() -> haversack::Result<()> {
//! let database = Database::connect("sqlite:support.db").await?;
//! let statement = "
//!     CREATE AGENT CONTEXT support.ticket
//!     ROOT tickets AS ticket
//!     LOOKUP ticket.id = SESSION current_ticket_id
//!     BIND tenant_id FROM SESSION tenant_id
//!     OUTPUT SLOTS subject AS ticket.subject;";
//! let tickets = AgentContext::prepare(&database, statement).await?;
//!
//! let ctx = Context::new(Trusted::new().with("tenant_id", "acme").with("current_ticket_id", 7));
//! if let Some(ticket) = tickets.load(&ctx, serde_json::json!({})).await?.found() {
//!     println!("{}", ticket.slot::<String>("subject")?);
//! }
//! # Ok(()) }
//! ```

mod arguments;
mod capability;
mod catalog;
mod children;
mod column;
mod context;
mod coverage;
mod digest;
mod engine;
mod evidence;
mod lookup;
mod model;
mod prepare;
mod proposal;
mod reading;
mod record;
mod resolver;
mod retention;
mod search;
mod settings;
mod source;
mod statement;
mod table;
mod time;
mod tool;
mod trusted;
mod typed;
mod unfiltered;
mod values;

pub use capability::Capability;
pub use catalog::Catalog;
pub use context::AgentContext;
pub use evidence::{Evidence, SourceHit, SourceRow};
pub use haversack_grammar::{Definition, ParseError, Parser};
pub use model::ReadModel;
pub use prepare::Prepare;
pub use proposal::{Change, Proposal, ProposalStatus, ProposeCapability, ReviewerQueue};
pub use reading::{Fields, Hit, Reading};
pub use retention::{Erased, Retention};
pub use search::IndexProgress;
pub use statement::{Statement, read_definitions};
pub use trusted::Trusted;

/// What `#[agent_context]` expands to refers to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use haversack::{Context, Provides, Result};
    pub use serde_json::json;

    pub use super::statement::compiled;
}
