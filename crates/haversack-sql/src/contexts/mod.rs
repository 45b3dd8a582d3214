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
//!
//! # The statement
//!
//! ```text
//! CREATE AGENT CONTEXT name[.name…] [VERSION n]
//! [ROOT table AS alias LOOKUP alias.column = SESSION key [AND …] [join | filter]…]
//! [BIND name FROM SESSION key]…
//! [ROWS table AS alias ON alias.column = root.column [AND …] [join | filter]…
//!    [ORDER BY alias.column [DESC], …] TOP n]…
//! [SEARCH table AS alias USING HYBRID(alias.column) QUERY ARG argument [join | filter]…
//!    TOP n [SHARED]]…
//! [MAP bind TO alias.column | MAP bind FOR alias THROUGH parent | WAIVE bind FOR alias, …]…
//! [OUTPUT SLOTS slot AS alias.column, …]
//! [EVIDENCE ON | OFF];
//!
//! join:   [LEFT] JOIN table AS alias ON alias.column = other.column [AND …]
//! filter: FILTER alias.column { = SESSION key | {= <> < <= > >=} literal | IN (literal, …) | IS [NOT] NULL }
//! ```
//!
//! | clause | meaning |
//! |---|---|
//! | `ROOT`, `LOOKUP` | The one row that the context is about. If it is not found, nothing else is read. |
//! | `BIND` | Keeps every table to the rows that have this value. [`Prepare`] says how it must reach each. |
//! | `ROWS` | Up to `TOP` rows that belong to the `ROOT`. The result says if there are more. |
//! | `SEARCH` | Up to `TOP` chunks of one text column, for the text that the caller gives in `argument`. |
//! | `JOIN` | Adds one row, by a primary or unique key, for its slots, filters or tenant. Conditions on a `LEFT JOIN` only make its slots NULL. |
//! | `FILTER` | Leaves rows out. A literal is `'text'`, a number, `TRUE` or `FALSE`. |
//! | `MAP`, `WAIVE` | Says which column or parent row holds a `BIND`'s value for a table, or that none does. |
//! | `OUTPUT SLOTS` | The columns that are shown, with the row or the hit that their table belongs to. |
//! | `EVIDENCE ON` | Each read stores a copy of what it saw, a miss too, and fails if it cannot. |
//!
//! Names are read in lower case unless they are in double quotes. Comments and layout make no
//! difference to a statement's [digest](AgentContext::digest). [`Definition`] has the other rules of
//! the syntax.
//!
//! # Isolation
//!
//! - `SESSION` values come only from the deps, never from `ctx.state()`, which tools can write. A missing
//!   one fails before any query, and in a tool that ends the run.
//! - Without any `BIND`, the `ROOT` is simply the row that your application chose, and `ROWS` need an `ON`
//!   that covers its key, or a `FILTER` on a `SESSION` value.
//! - The values of `BIND` and `FILTER` are in no schema, result, evidence, error or span, and their columns
//!   cannot be slots.
//! - A model is told what is wrong with its arguments, and of any other failure only that it happened.
//! - Every value is a bound parameter, and search text is reduced to words. On Postgres a read runs in a
//!   `READ ONLY` transaction, and on SQLite it is `SELECT`s on one snapshot.
//! - Evidence and proposals open only to the `SESSION` values that made them, `LOOKUP`'s included. Only a
//!   [`ReviewerQueue`] goes further. Records of version 0.1 have no `session` column for a policy to read,
//!   and only their seal guards them.
//!
//! # Search
//!
//! A step's conditions apply before ranking, so a small tenant beside a huge one gets its `TOP` hits.
//!
//! Keywords match alike on both databases, whatever their case or accents. Stemming and stop words are
//! English. Chinese and Japanese match by characters, Korean and Thai by pairs of them, and other languages
//! by whole words. A step follows a tenant column's collation as far as case and trailing spaces, but not
//! accents.
//!
//! # haversack's own tables
//!
//! [`Database::with_table_prefix`](crate::Database::with_table_prefix) changes `haversack_`. Old and new
//! releases can share the tables as long as the new one has only added to them. Otherwise the old one fails
//! with an error that says to upgrade. [`Retention`] erases and expires what they hold.
//!
//! | table | holds | until |
//! |---|---|---|
//! | `haversack_context_evidence`, `_proposals` | Copies of tenants' text, and in `session` the values that made them. | erased or expired |
//! | `haversack_context_chunks`, `_words`, `_vectors` | Keys, offsets, digests of words and vectors, and in `session` whose they are. | erased, or indexed after their row is gone |
//! | `haversack_context_indexes`, `_catalog`, `haversack_versions` | Nothing of a tenant. | |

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
mod keys;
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
