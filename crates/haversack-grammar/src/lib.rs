//! Parses and checks `CREATE AGENT CONTEXT`, the statement that declares what a model may read.
//!
//! This crate does no I/O and has no features. [haversack-sql](https://docs.rs/haversack-sql) runs the
//! statements and re-exports these types, and its module `contexts` has the full grammar.
//!
//! The syntax tree is for code that lints, draws or runs statements. It grows with the grammar, so
//! code that runs one must refuse a [`Test`] or a [`Literal`] that it does not know.
//!
//! ```
//! use haversack_grammar::Definition;
//!
//! let definition: Definition = "
//!     CREATE AGENT CONTEXT support.ticket_context
//!     ROOT tickets AS ticket
//!     LOOKUP ticket.id = SESSION current_ticket_id
//!     BIND tenant_id FROM SESSION tenant_id
//!     OUTPUT SLOTS subject AS ticket.subject;"
//!     .parse()?;
//!
//! assert_eq!(definition.session_keys(), ["current_ticket_id", "tenant_id"]);
//! assert_eq!(definition.hidden_keys(), ["tenant_id"]);
//! # Ok::<(), haversack_grammar::ParseError>(())
//! ```

#![cfg_attr(docsrs, feature(doc_cfg))]

mod check;
mod definition;
mod error;
mod hidden;
mod lexer;
mod mapping;
mod names;
mod parser;
mod print;
mod reader;
mod syntax;
mod tree;

pub use definition::Definition;
pub use error::ParseError;
pub use parser::Parser;
pub use tree::{
    ColumnName, Condition, Filter, Join, Link, Literal, Mapping, Order, Root, Route, Rows, Search,
    Slot, Source, TableName, Test,
};
