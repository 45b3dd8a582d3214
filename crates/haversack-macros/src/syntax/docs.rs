//! Descriptions from doc comments.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, Lit};

use super::options::literal;

pub(crate) struct Docs {
    /// An expression of type `&'static str`.
    pub(crate) description: TokenStream,
    pub(crate) arguments: Vec<ListedArgument>,
}

/// One item of an `# Arguments` list.
pub(crate) struct ListedArgument {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) span: Span,
}

struct Line {
    text: String,
    span: Span,
}

impl Docs {
    /// None if there is no doc comment.
    pub(crate) fn read(attributes: &[Attribute]) -> Option<Self> {
        let docs = attributes.iter().filter(|attribute| attribute.path().is_ident("doc"));
        let values: Vec<&Expr> =
            docs.filter_map(|doc| Some(&doc.meta.require_name_value().ok()?.value)).collect();
        let (first, rest) = values.split_first()?;
        let Some(lines) = lines(&values) else {
            // `#[doc = include_str!(…)]` has no text yet.
            let description = quote!(::core::concat!(#first #(, "\n", #rest)*).trim_ascii());
            return Some(Self { description, arguments: Vec::new() });
        };
        let mut kept = Vec::new();
        let mut arguments = Vec::new();
        for section in sections(&lines) {
            match heading(&section[0].text).map(str::to_lowercase).as_deref() {
                Some("arguments" | "parameters" | "args") => {
                    kept.extend(read_list(&section[1..], &mut arguments));
                }
                Some("errors" | "panics" | "safety") => {}
                Some("example" | "examples") if has_doctest(section) => {}
                _ => kept.extend(section.iter().map(|line| line.text.as_str())),
            }
        }
        let description = kept.join("\n");
        let description = description.trim();
        Some(Self { description: quote!(#description), arguments })
    }
}

/// The lines without their common indent.
fn lines(values: &[&Expr]) -> Option<Vec<Line>> {
    let mut lines = Vec::new();
    for value in values {
        let Lit::Str(text) = literal(value)? else { return None };
        let text = text.value();
        let has_margin =
            text.lines().skip(1).all(|line| line.trim().is_empty() || line.trim().starts_with('*'));
        for (at, line) in text.split('\n').enumerate() {
            let starred = line.trim_start().strip_prefix('*').filter(|_| has_margin && at > 0);
            let text = starred.unwrap_or(line).trim_end().to_owned();
            lines.push(Line { text, span: value.span() });
        }
    }
    let written = lines.iter().filter(|line| !line.text.is_empty());
    let indent = written.map(|line| line.text.bytes().take_while(|b| *b == b' ').count()).min();
    for line in &mut lines {
        line.text.drain(..indent.unwrap_or(0).min(line.text.len()));
    }
    Some(lines)
}

/// Each section starts with its heading, except perhaps the first.
fn sections(lines: &[Line]) -> Vec<&[Line]> {
    let mut sections = Vec::new();
    let mut start = 0;
    let mut in_code = false;
    for (at, line) in lines.iter().enumerate() {
        in_code ^= line.text.trim_start().starts_with("```");
        if !in_code && at > start && heading(&line.text).is_some() {
            sections.push(&lines[start..at]);
            start = at;
        }
    }
    sections.push(&lines[start..]);
    sections
}

fn heading(line: &str) -> Option<&str> {
    let title = line.strip_prefix('#')?.trim_start_matches('#').strip_prefix(' ')?;
    Some(title.trim().trim_end_matches(':'))
}

fn has_doctest(section: &[Line]) -> bool {
    let language = section.iter().find_map(|line| line.text.trim_start().strip_prefix("```"));
    let is_rust = |tag: &str| ["", "rust", "no_run", "ignore", "should_panic"].contains(&tag);
    language.is_some_and(|tags| tags.split(',').any(|tag| is_rust(tag.trim())))
}

/// Moves the items to `arguments`, and returns the prose around them.
fn read_list<'a>(lines: &'a [Line], arguments: &mut Vec<ListedArgument>) -> Vec<&'a str> {
    let mut prose = Vec::new();
    let mut in_item = false;
    for Line { text, span } in lines {
        if let Some((name, description)) = item(text) {
            let name = name.to_owned();
            let description = description.to_owned();
            arguments.push(ListedArgument { name, description, span: *span });
            in_item = true;
        } else if let Some(last) = arguments.last_mut().filter(|_| in_item && !text.is_empty()) {
            last.description = format!("{} {}", last.description, text.trim()).trim().to_owned();
        } else {
            in_item = false;
            if !text.is_empty() || !prose.is_empty() {
                prose.push(text.as_str());
            }
        }
    }
    prose
}

/// Reads "* `name` - text" and "- name: text".
fn item(line: &str) -> Option<(&str, &str)> {
    let rest =
        line.strip_prefix(['*', '-'])?.strip_prefix(' ')?.trim_start_matches([' ', '`', '*']);
    let rest = rest.strip_prefix("r#").unwrap_or(rest);
    let end = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
    let (name, text) = rest.split_at(end);
    let text = text.trim_start_matches(['`', '*', ' ']);
    Some((name, text.strip_prefix([':', '-', '–', '—']).unwrap_or(text).trim()))
}
