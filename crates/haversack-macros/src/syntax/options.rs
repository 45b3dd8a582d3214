//! The `name = value` list of an attribute.

use proc_macro2::{Span, TokenStream};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Expr, ExprLit, Ident, Lit, LitStr, Token, Type, parse_quote_spanned};

use crate::crate_path::crate_path;
use crate::errors::Errors;

/// The options that one attribute takes. Each also takes `crate = path`.
pub(crate) struct Grammar<'a> {
    pub(crate) attribute: &'a str,
    pub(crate) values: &'a [&'a str],
    /// Options that mean `= true` when they stand alone.
    pub(crate) flags: &'a [&'a str],
    /// The option whose value may come first, without its name.
    pub(crate) leading: Option<&'a str>,
}

#[derive(Default)]
pub(crate) struct Options {
    values: Vec<(Ident, Expr)>,
    /// The one option whose value is a type.
    pub(crate) format: Option<Type>,
}

impl Options {
    pub(crate) fn parse(tokens: TokenStream, grammar: &Grammar<'_>, errors: &mut Errors) -> Self {
        let mut options = Self::default();
        let parser = |input: ParseStream<'_>| {
            if let Some(name) = grammar.leading.filter(|_| grammar.starts_with_value(input)) {
                options.values.push((Ident::new(name, input.span()), input.parse()?));
                separator(input)?;
            }
            while !input.is_empty() {
                options.parse_one(input, grammar, errors)?;
                separator(input)?;
            }
            Ok(())
        };
        let result = parser.parse2(tokens);
        errors.ok(result);
        options
    }

    fn parse_one(
        &mut self,
        input: ParseStream<'_>,
        grammar: &Grammar<'_>,
        errors: &mut Errors,
    ) -> syn::Result<()> {
        let name = Ident::parse_any(input)
            .map_err(|error| syn::Error::new(error.span(), "expected an option: `name = value`"))?;
        let has_value = input.parse::<Option<Token![=]>>()?.is_some();
        let is_flag = grammar.flags.iter().any(|flag| name == flag);
        if !is_flag && name != "crate" && !grammar.values.iter().any(|known| name == known) {
            errors.at(&name, grammar.unknown(&name.to_string()));
            if has_value || !input.peek(Token![,]) && !input.is_empty() {
                input.parse::<Expr>()?;
            }
            return Ok(());
        }
        if !has_value && !is_flag {
            return Err(syn::Error::new(name.span(), format!("expected `{name} = …`")));
        }
        let is_repeated = self.values.iter().any(|(known, _)| *known == name);
        if is_repeated || name == "format" && self.format.is_some() {
            errors.at(&name, format!("`{name}` is given twice"));
        }
        if name == "format" {
            self.format = Some(input.parse()?);
        } else if has_value {
            self.values.push((name, input.parse()?));
        } else {
            let yes = parse_quote_spanned!(name.span()=> true);
            self.values.push((name, yes));
        }
        Ok(())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Expr> {
        self.values.iter().find(|(known, _)| known == name).map(|(_, value)| ungrouped(value))
    }

    /// An option that must be a string literal.
    pub(crate) fn string(&self, name: &str, errors: &mut Errors) -> Option<LitStr> {
        let value = self.get(name)?;
        let Some(Lit::Str(literal)) = literal(value) else {
            errors.at(value, format!("expected a string literal: `{name} = \"…\"`"));
            return None;
        };
        Some(literal.clone())
    }

    /// An option that must be `name`, `name = true` or `name = false`.
    pub(crate) fn flag(&self, name: &str, errors: &mut Errors) -> Option<bool> {
        let value = self.get(name)?;
        let Some(Lit::Bool(flag)) = literal(value) else {
            errors.at(value, format!("expected `{name}`, `{name} = true` or `{name} = false`"));
            return None;
        };
        Some(flag.value)
    }

    /// The items of `name = [a, b]`.
    pub(crate) fn list(&self, name: &str, errors: &mut Errors) -> Vec<Expr> {
        match self.get(name) {
            Some(Expr::Array(array)) => array.elems.iter().cloned().collect(),
            Some(other) => {
                errors.at(other, format!("expected a list: `{name} = […]`"));
                Vec::new()
            }
            None => Vec::new(),
        }
    }

    /// The path of haversack: `crate = path`, or what the manifest says.
    pub(crate) fn haversack(&self) -> TokenStream {
        match self.get("crate") {
            Some(path) => quote::quote!(#path),
            None => crate_path("haversack"),
        }
    }
}

impl Grammar<'_> {
    fn starts_with_value(&self, input: ParseStream<'_>) -> bool {
        let ahead = input.fork();
        match Ident::parse_any(&ahead) {
            Ok(name) => {
                let is_assigned = ahead.peek(Token![=]) && !ahead.peek(Token![==]);
                !is_assigned && !self.flags.iter().any(|flag| name == flag)
            }
            Err(_) => !input.is_empty(),
        }
    }

    fn unknown(&self, name: &str) -> String {
        let known = [self.values, self.flags].concat();
        let problem = format!("`#[{}]` has no option `{name}`", self.attribute);
        match closest(name, &known) {
            Some(near) => format!("{problem}; did you mean `{near}`?"),
            None => format!("{problem}; it takes `{}`", known.join("`, `")),
        }
    }
}

fn separator(input: ParseStream<'_>) -> syn::Result<()> {
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    Ok(())
}

/// The expression inside the invisible group of a `macro_rules!` argument.
pub(crate) fn ungrouped(value: &Expr) -> &Expr {
    match value {
        Expr::Group(group) => ungrouped(&group.expr),
        _ => value,
    }
}

pub(crate) fn literal(value: &Expr) -> Option<&Lit> {
    match ungrouped(value) {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    }
}

/// A call of the builder's method `name`, whose errors are shown at the user's `value`.
pub(crate) fn setter(name: &str, value: impl quote::ToTokens) -> TokenStream {
    let method = Ident::new(name, Span::call_site());
    quote::quote!(.#method(#value))
}

/// The word of `known` that `word` is most likely a slip for.
fn closest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let scored = known.iter().map(|candidate| (edit_distance(word, candidate), *candidate));
    scored.filter(|(distance, _)| *distance <= 2).min().map(|(_, candidate)| candidate)
}

fn edit_distance(a: &str, b: &str) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, from) in a.bytes().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, to) in b.bytes().enumerate() {
            let best = (diagonal + usize::from(from != to)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}
