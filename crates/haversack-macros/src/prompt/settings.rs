//! The options that prompts, calls and agents share.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, ExprUnary, Lit, LitFloat, UnOp};

use crate::errors::Errors;
use crate::syntax::names::check_model_id;
use crate::syntax::options::{Grammar, Options, literal, setter};
use crate::tool::list::ToolList;

const FRACTIONS: [&str; 4] = ["temperature", "top_p", "frequency_penalty", "presence_penalty"];
const OTHER_PARAMS: [&str; 6] = ["max_tokens", "top_k", "seed", "stop", "thinking", "tool_choice"];
const FLAG_PARAMS: [&str; 3] = ["parallel_tool_calls", "web_search", "cache"];
const SHARED: [&str; 9] = [
    "model",
    "name",
    "tools",
    "spare_tools",
    "hooks",
    "handoffs",
    "format",
    "format_with",
    "params",
];

pub(super) struct Settings {
    pub(super) options: Options,
    pub(super) haversack: TokenStream,
}

impl Settings {
    /// `values` and `flags` are the attribute's own options.
    pub(super) fn parse(
        tokens: TokenStream,
        attribute: &str,
        values: &[&str],
        flags: &[&str],
        errors: &mut Errors,
    ) -> Self {
        let values = &[&SHARED, values, &FRACTIONS, &OTHER_PARAMS].concat();
        let flags = &[&FLAG_PARAMS, flags].concat();
        let grammar = Grammar { attribute, values, flags, leading: Some("model") };
        let options = Options::parse(tokens, &grammar, errors);
        if let Some(Lit::Str(id)) = options.get("model").and_then(literal) {
            check_model_id(id, errors);
        }
        Self { haversack: options.haversack(), options }
    }

    /// The type of the answer.
    pub(super) fn format(&self) -> TokenStream {
        let haversack = &self.haversack;
        self.options.format.as_ref().map_or(quote!(#haversack::Text), ToTokens::to_token_stream)
    }

    /// The call that sets the type of the answer.
    pub(super) fn format_setter(&self, errors: &mut Errors) -> Option<TokenStream> {
        match (&self.options.format, self.options.get("format_with")) {
            (Some(_), Some(format)) => Some(setter("format_with", format)),
            (Some(ty), None) => Some(quote!(.format::<#ty>())),
            (None, Some(format)) => {
                errors.at(format, "`format_with` needs the answer's type too: `format = Type`");
                None
            }
            (None, None) => None,
        }
    }

    /// An expression of type `Params`, if any is set.
    pub(super) fn params(&self) -> Option<TokenStream> {
        let Self { options, haversack } = self;
        let fractions =
            FRACTIONS.iter().filter_map(|name| Some(setter(name, fraction(options.get(name)?))));
        let others = OTHER_PARAMS.iter().chain(&FLAG_PARAMS).filter_map(|name| {
            Some(match options.get(name)? {
                text if *name == "stop" && literal(text).is_some() => setter(name, quote!([#text])),
                value => setter(name, value),
            })
        });
        let setters: Vec<_> = fractions.chain(others).collect();
        match options.get("params") {
            Some(base) => {
                Some(quote!(::core::convert::identity::<#haversack::Params>(#base) #(#setters)*))
            }
            None if setters.is_empty() => None,
            None => Some(quote!(#haversack::Params::new() #(#setters)*)),
        }
    }

    /// The builder's methods that depend on the deps, each with its argument.
    ///
    /// With `may_cache`, `deps` names no generic parameter, so a static can hold a toolkit.
    pub(super) fn equipment(
        &self,
        deps: &TokenStream,
        may_cache: bool,
        errors: &mut Errors,
    ) -> Vec<(&'static str, TokenStream)> {
        let Self { options, haversack } = self;
        let mut equipment = Vec::new();
        for name in ["tools", "spare_tools"] {
            let list = ToolList::new(options.list(name, errors), errors);
            if list.is_empty() {
                continue;
            }
            let mut toolkit = list.expand(deps, haversack);
            if may_cache && list.is_constant() {
                toolkit = quote!({
                    static TOOLS: ::std::sync::LazyLock<#haversack::Toolkit<#deps>> =
                        ::std::sync::LazyLock::new(|| #toolkit);
                    <#haversack::Toolkit<#deps> as ::core::clone::Clone>::clone(&TOOLS)
                });
            }
            equipment.push((name, toolkit));
        }
        for (option, method) in [("hooks", "hook"), ("handoffs", "handoff")] {
            let items = options.list(option, errors);
            equipment.extend(items.into_iter().map(|item| (method, item.into_token_stream())));
        }
        equipment
    }
}

/// Lets `temperature = 0` mean `0.0`.
fn fraction(value: &Expr) -> TokenStream {
    match (value, literal(value)) {
        (Expr::Unary(ExprUnary { op: minus @ UnOp::Neg(_), expr, .. }), _) => {
            let magnitude = fraction(expr);
            quote!(#minus #magnitude)
        }
        (_, Some(Lit::Int(whole))) => {
            LitFloat::new(&format!("{}.0", whole.base10_digits()), whole.span()).into_token_stream()
        }
        _ => value.to_token_stream(),
    }
}
