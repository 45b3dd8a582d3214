//! The options that prompts, calls and agents share.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, ExprRange, ExprUnary, Lit, LitFloat, UnOp};

use crate::errors::Errors;
use crate::syntax::names::check_model_id;
use crate::syntax::options::{Grammar, Options, literal, setter, ungrouped};
use crate::syntax::tokens::respan;
use crate::tool::list::ToolList;

const FRACTIONS: [&str; 4] = ["temperature", "top_p", "frequency_penalty", "presence_penalty"];
const OTHER_PARAMS: [&str; 7] =
    ["max_tokens", "top_k", "seed", "stop", "thinking", "tool_choice", "cache_ttl"];
const FLAG_PARAMS: [&str; 5] =
    ["parallel_tool_calls", "web_search", "cache", "citations", "keep_raw"];
const LIMITS: [&str; 5] =
    ["max_steps", "max_total_tokens", "max_cost", "max_concurrent_tools", "compaction"];
const SHARED: [&str; 10] = [
    "model",
    "name",
    "tools",
    "spare_tools",
    "spare_models",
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
        let values = &[&SHARED, values, &LIMITS, &FRACTIONS, &OTHER_PARAMS].concat();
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

    /// The call that sets the type of the answer, unless `format_with` does.
    pub(super) fn format_setter(&self) -> Option<TokenStream> {
        let ty = self.options.format.as_ref().filter(|_| self.options.get("format_with").is_none());
        ty.map(|ty| quote!(.format::<#ty>()))
    }

    /// The argument of the builder's `format_with`.
    pub(super) fn format_with(&self, errors: &mut Errors) -> Option<TokenStream> {
        let format = self.options.get("format_with")?;
        if self.options.format.is_none() {
            errors.at(format, "`format_with` needs the answer's type too: `format = Type`");
            return None;
        }
        Some(format.to_token_stream())
    }

    /// `value` as a `Model`, which no longer borrows from an argument that the body will take.
    pub(super) fn model(&self, value: &Expr) -> TokenStream {
        let haversack = respan(&self.haversack, value.span());
        quote_spanned!(value.span()=> ::core::convert::Into::<#haversack::Model>::into(#value))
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

    /// The methods that both builders have, each with its argument.
    pub(super) fn equipment(
        &self,
        deps: &TokenStream,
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
            if list.is_constant() {
                toolkit = quote!({
                    static __TOOLS: #haversack::__private::ToolCache =
                        #haversack::__private::ToolCache::new();
                    __TOOLS.get(|| #toolkit)
                });
            }
            equipment.push((name, toolkit));
        }
        equipment.extend(options.list("hooks", errors).iter().map(|item| match ungrouped(item) {
            Expr::Range(ExprRange { start: None, end: Some(list), .. }) => {
                ("hooks", list.to_token_stream())
            }
            hook => ("hook", hook.to_token_stream()),
        }));
        let handoffs = options.list("handoffs", errors);
        equipment.extend(handoffs.iter().map(|target| ("handoff", target.to_token_stream())));
        let spare_models = options.list("spare_models", errors);
        equipment.extend(spare_models.iter().map(|model| ("spare_model", self.model(model))));
        let limit = |name| Some((name, options.get(name)?.to_token_stream()));
        equipment.extend(LIMITS.into_iter().filter_map(limit));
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
