//! Finds the name that the user's manifest gives to one of our crates.
//!
//! A TOML parser would add several crates to every build. Only keys and `package = "…"` matter
//! here, so a scan of the manifest's tokens is enough.

use std::path::{Path, PathBuf};
use std::{env, fs};

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

/// The absolute path of `package` in the crate being compiled, such as `::haversack`.
pub(crate) fn crate_path(package: &str) -> TokenStream {
    let folder = env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from);
    let name = folder.and_then(|folder| name_in(&folder, package));
    let name = name.as_deref().unwrap_or(package).replace('-', "_");
    let mut name = syn::parse_str::<Ident>(&name)
        .or_else(|_| syn::parse_str(&format!("r#{name}")))
        .unwrap_or_else(|_| Ident::new(&package.replace('-', "_"), Span::call_site()));
    name.set_span(Span::call_site());
    quote!(::#name)
}

fn name_in(folder: &Path, package: &str) -> Option<String> {
    let read = |folder: &Path| fs::read_to_string(folder.join("Cargo.toml")).ok();
    let own = dependencies(&read(folder)?, false);
    if let Some(found) = own.iter().find(|dependency| dependency.is(package)) {
        return Some(found.name.clone());
    }
    // An inherited dependency is renamed in the workspace's manifest.
    let shared = folder.ancestors().filter_map(read).flat_map(|text| dependencies(&text, true));
    shared
        .filter(|dependency| dependency.is(package))
        .map(|dependency| dependency.name)
        .find(|name| own.iter().any(|dependency| dependency.name == *name))
}

#[derive(Debug, PartialEq)]
struct Dependency {
    name: String,
    package: Option<String>,
}

impl Dependency {
    fn is(&self, package: &str) -> bool {
        self.package.as_deref().unwrap_or(&self.name) == package
    }
}

/// The dependencies of the package, or those that the workspace shares.
fn dependencies(manifest: &str, of_workspace: bool) -> Vec<Dependency> {
    let mut found: Vec<Dependency> = Vec::new();
    for (path, value) in entries(manifest) {
        let path: Vec<&str> = path.iter().map(String::as_str).collect();
        let (table, name, rest) = match (of_workspace, path.as_slice()) {
            (true, ["workspace", table, name, rest @ ..])
            | (false, ["target", _, table, name, rest @ ..] | [table, name, rest @ ..]) => {
                (*table, *name, rest)
            }
            _ => continue,
        };
        if !table.ends_with("dependencies") {
            continue;
        }
        if found.last().is_none_or(|last| last.name != name) {
            found.push(Dependency { name: name.to_owned(), package: None });
        }
        if let (["package"], Some(last)) = (rest, found.last_mut()) {
            last.package = Some(value);
        }
    }
    found
}

/// Each plain value of a manifest with its whole key. Arrays are skipped.
fn entries(manifest: &str) -> Vec<(Vec<String>, String)> {
    let mut entries = Vec::new();
    // The key of the current `[table]`, then that of each inline table still open.
    let mut tables: Vec<Vec<String>> = Vec::new();
    let mut key = Vec::new();
    let mut tokens = tokens(manifest).into_iter();
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word) => key.push(word),
            Token::Mark('[') => tables.clear(),
            Token::Mark(']') => tables.push(std::mem::take(&mut key)),
            Token::Mark('}') => drop(tables.pop()),
            Token::Mark('=') => {
                let key = std::mem::take(&mut key);
                match tokens.next() {
                    Some(Token::Mark('{')) => tables.push(key),
                    Some(Token::Word(value)) => {
                        entries.push(([tables.concat(), key].concat(), value));
                    }
                    _ => skip_array(&mut tokens),
                }
            }
            Token::Mark('\n' | ',') => key.clear(),
            Token::Mark(_) => {}
        }
    }
    entries
}

fn skip_array(tokens: &mut impl Iterator<Item = Token>) {
    let mut depth = 1;
    while depth > 0 {
        match tokens.next() {
            Some(Token::Mark('[')) => depth += 1,
            Some(Token::Mark(']')) | None => depth -= 1,
            Some(_) => {}
        }
    }
}

enum Token {
    /// A bare word, or a string without its quotes.
    Word(String),
    Mark(char),
}

fn tokens(mut rest: &str) -> Vec<Token> {
    let is_bare = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let quote = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|quote| rest.starts_with(quote));
        let len = if let Some(quote) = quote {
            let text = string_body(&rest[quote.len()..], quote);
            tokens.push(Token::Word(text.to_owned()));
            text.len() + 2 * quote.len()
        } else if is_bare(first) {
            let len = rest.find(|c| !is_bare(c)).unwrap_or(rest.len());
            tokens.push(Token::Word(rest[..len].to_owned()));
            len
        } else if first == '#' {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            if "[]{}=,\n".contains(first) {
                tokens.push(Token::Mark(first));
            }
            first.len_utf8()
        };
        rest = rest.get(len..).unwrap_or_default();
    }
    tokens
}

/// The start of `text`, up to the closing `quote`.
fn string_body<'a>(text: &'a str, quote: &str) -> &'a str {
    let mut escaped = false;
    for (at, c) in text.char_indices() {
        if !escaped && text[at..].starts_with(quote) {
            return &text[..at];
        }
        escaped = !escaped && c == '\\' && quote.starts_with('"');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(manifest: &str, of_workspace: bool) -> Option<String> {
        let all = dependencies(manifest, of_workspace);
        all.into_iter().find(|dependency| dependency.is("haversack")).map(|found| found.name)
    }

    #[test]
    fn finds_a_rename_in_every_spelling() {
        for manifest in [
            "[dependencies]\nllm = { version = \"1\", features = [\"a\"], package = \"haversack\" }",
            "[dependencies]\r\nllm.version = '1'\r\nllm.package = 'haversack'\r\n",
            "[[bin]]\nname = \"x\"\n[dev-dependencies.llm]\npackage = \"haversack\" # ours",
            "[target.'cfg(unix)'.dependencies]\n\"llm\" = {\n  package = \"haversack\",\n}",
            "[dependencies]\nhaversack = { package = \"other\" }\nllm = { package = \"haversack\" }",
        ] {
            assert_eq!(name(manifest, false).as_deref(), Some("llm"), "{manifest}");
        }
    }

    #[test]
    fn ignores_comments_strings_and_other_tables() {
        let manifest = r#"
            [package]
            description = """
            [dependencies]
            a = { package = "haversack" } \""" é"""
            [package.metadata.dependencies]
            b = { package = "haversack" }
            [workspace.dependencies]
            c = { package = "haversack" }
            [dependencies]
            # d = { package = "haversack" }
            haversack = "1"
        "#;
        assert_eq!(name(manifest, false).as_deref(), Some("haversack"));
        assert_eq!(name(manifest, true).as_deref(), Some("c"));
    }
}
