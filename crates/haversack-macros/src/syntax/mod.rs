//! Readers of the syntax that several macros share.

pub(crate) mod context;
pub(crate) mod docs;
pub(crate) mod function;
pub(crate) mod names;
pub(crate) mod options;
pub(crate) mod tokens;
