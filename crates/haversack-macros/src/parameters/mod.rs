//! The parameters that a model fills in: their schema, and how each is read.
//!
//! Deriving serde's and schemars' traits for every tool would dominate the build, and would report
//! a missing trait four times. So a parameter is one constant, and only one that has attributes
//! gets a struct with the derives.

mod expand;
mod lending;
mod parse;

use proc_macro2::TokenStream;
use syn::{Attribute, Expr, Ident};

pub(crate) use expand::{declare, take};
use lending::Lending;
pub(crate) use parse::{parse, strip_attributes};

pub(crate) struct Parameter {
    name: Ident,
    /// The name that the model uses; none for a flattened parameter.
    key: Option<String>,
    /// Those of `#[serde(alias)]`.
    aliases: Vec<String>,
    description: Option<TokenStream>,
    default: Option<Expr>,
    /// Those of serde and schemars.
    attributes: Vec<Attribute>,
    lending: Lending,
}

impl Parameter {
    fn needs_derive(&self) -> bool {
        self.default.is_some() || !self.attributes.is_empty()
    }
}
