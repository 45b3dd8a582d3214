//! Finds and parses the statement that the options name.

use std::path::Path;
use std::{env, fs};

use haversack_grammar::{Definition, Parser};
use syn::{Ident, LitStr};

use crate::errors::Errors;
use crate::syntax::options::Options;

pub(super) struct Source {
    pub(super) definition: Definition,
    /// The `file` or `text` option, where errors about the statement are shown.
    pub(super) literal: LitStr,
    /// The file's absolute path.
    pub(super) path: Option<String>,
}

pub(super) fn read(options: &Options, item: &Ident, errors: &mut Errors) -> Option<Source> {
    let (literal, path) = match (options.string("file", errors), options.string("text", errors)) {
        (Some(file), None) => {
            let path = Path::new(&env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default())
                .join(file.value());
            (file, Some(path.to_string_lossy().into_owned()))
        }
        (None, Some(text)) => (text, None),
        _ => {
            if errors.count() == 0 {
                errors.at(item, "give the statement as either `file = \"contexts/ticket.sql\"` or `text = \"CREATE …\"`");
            }
            return None;
        }
    };
    let name = options.string("name", errors).map(|name| name.value());
    match parse(&literal.value(), path.as_deref()).and_then(|all| choose(all, name.as_deref())) {
        Ok(definition) => Some(Source { definition, literal, path }),
        Err(message) => {
            errors.at(literal, message);
            None
        }
    }
}

fn parse(written: &str, path: Option<&str>) -> Result<Vec<Definition>, String> {
    // The limit is for text that arrives at run time. This is the author's own.
    let parser = Parser::new().max_statement_bytes(usize::MAX);
    let parsed = match path {
        Some(path) => {
            let unreadable = |error| {
                format!("cannot read `{written}`, which is relative to Cargo.toml: {error}")
            };
            parser.file(written).parse(fs::read(path).map_err(unreadable)?)
        }
        None => parser.parse(written),
    };
    parsed.map_err(|error| error.to_string())
}

/// The highest version of the context `name`, which may be left out if there is only one.
fn choose(all: Vec<Definition>, name: Option<&str>) -> Result<Definition, String> {
    let mut names: Vec<_> = all.iter().map(|definition| definition.name().to_owned()).collect();
    names.sort();
    names.dedup();
    let name = name.or((names.len() == 1).then(|| names[0].as_str()));
    let versions = all.into_iter().filter(|definition| Some(definition.name()) == name);
    versions.max_by_key(Definition::version).ok_or_else(|| {
        format!("choose a context with `name = \"…\"`: one of `{}`", names.join("`, `"))
    })
}
