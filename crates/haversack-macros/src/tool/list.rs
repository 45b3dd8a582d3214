//! `tools![…]`, and the `tools = […]` option.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Expr, ExprRange, Ident, Path, Token};

use crate::crate_path::crate_path;
use crate::errors::Errors;
use crate::syntax::options::ungrouped;
use crate::syntax::tokens::local;

pub(crate) struct ToolList(Vec<Entry>);

enum Entry {
    /// The name of a `#[tool]` function.
    Named(Path),
    /// Any other expression: one tool.
    Value(Expr),
    /// `..expr`
    Splice(Expr),
}

pub(crate) fn function_like(input: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let items = errors.ok(Punctuated::<Expr, Token![,]>::parse_terminated.parse2(input));
    let list = ToolList::new(items.into_iter().flatten(), &mut errors);
    let toolkit = list.expand(&quote!(_), &crate_path("haversack"));
    quote!({ #errors #toolkit })
}

impl ToolList {
    pub(crate) fn new(items: impl IntoIterator<Item = Expr>, errors: &mut Errors) -> Self {
        let mut entries = Vec::new();
        let mut seen = std::collections::HashSet::new();
        for item in items {
            entries.push(match ungrouped(&item) {
                Expr::Path(path) if path.qself.is_none() => {
                    let written = spelling(&path.path);
                    if !seen.insert(written.clone()) {
                        errors.at(path, format!("tool `{written}` is listed twice"));
                        continue;
                    }
                    Entry::Named(path.path.clone())
                }
                Expr::Range(ExprRange { start: None, end: Some(values), .. }) => {
                    Entry::Splice((**values).clone())
                }
                _ => Entry::Value(item),
            });
        }
        Self(entries)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether every evaluation gives the same toolkit.
    pub(crate) fn is_constant(&self) -> bool {
        self.0.iter().all(|entry| matches!(entry, Entry::Named(_)))
    }

    /// An expression of type `Toolkit<deps>`.
    pub(crate) fn expand(&self, deps: &TokenStream, haversack: &TokenStream) -> TokenStream {
        let [tools, names] = ["tools", "names"].map(local);
        let [mut aliases, mut checks, mut additions] = [const { Vec::new() }; 3];
        for (at, entry) in self.0.iter().enumerate() {
            // Statements, not a chain, whose depth would grow with the list.
            let addition = match entry {
                Entry::Value(tool) => quote!(with(#tool)),
                Entry::Splice(values) => quote!(with_all(#values)),
                Entry::Named(path) => {
                    // The path is written once, so that a wrong one is reported once.
                    let span = path.segments.last().map_or(path.span(), |last| last.ident.span());
                    let alias = format_ident!("__Tool{at}", span = span);
                    aliases.push(declare(&alias, path));
                    let clash = format!(
                        "tool `{}` has the name of an earlier tool in this list; rename one with \
                         `#[tool(name = \"…\")]`",
                        spelling(path)
                    );
                    // A failed constant is shown at the user's path only if the whole call is there.
                    checks.push(quote_spanned! {span=>
                        __Names::add(&mut #names, <#alias>::__TOOL_NAME, #clash)
                    });
                    quote_spanned!(span=> with(#alias {}))
                }
            };
            additions.push(quote!(let #tools = #tools.#addition;));
        }
        let slots = checks.len() * 2;
        let check = (checks.len() > 1).then(|| {
            quote! {
                const _: () = {
                    use #haversack::__private::Unnamed as _;
                    type __Names = #haversack::__private::Names<#slots>;
                    let mut #names = __Names::EMPTY;
                    #(#checks;)*
                };
            }
        });
        quote!({
            #(#aliases)*
            #check
            let #tools = #haversack::Toolkit::<#deps>::new();
            #(#additions)*
            #tools
        })
    }
}

/// `type alias = path;`
fn declare(alias: &Ident, path: &Path) -> TokenStream {
    let Some(mut name) = path.get_ident().cloned() else { return quote!(type #alias = #path;) };
    // An alias that sees a variable is reported as a closure's mistake, with advice that misleads.
    name.set_span(name.span().resolved_at(Span::mixed_site()));
    // No message can be put on a name that is not found, but the error names the macro that it is in.
    quote! {
        macro_rules! if_this_is_a_variable_write_two_dots_before_it { () => { #name }; }
        type #alias = if_this_is_a_variable_write_two_dots_before_it!();
    }
}

fn spelling(path: &Path) -> String {
    path.to_token_stream().to_string().replace(' ', "")
}
