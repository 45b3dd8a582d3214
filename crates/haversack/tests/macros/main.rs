//! The macros, used as an application uses them.

#![deny(warnings)]

mod agents;
mod arguments;
mod context;
mod descriptions;
mod design;
mod execution;
mod lists;
mod models;
mod parameters;
mod prompts;
mod returns;
mod signatures;
mod support;
