use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprClosure, GenericParam, Lit, Safety, Signature};

use crate::errors::Errors;
use crate::parameters::{self, Parameter};
use crate::syntax::context::{self, ContextParameter, typed_inputs};
use crate::syntax::docs::Docs;
use crate::syntax::function::return_span;
use crate::syntax::names::{MAX_TOOL_NAME, checked_name};
use crate::syntax::options::{Grammar, Options, literal, setter};

const GRAMMAR: Grammar<'static> = Grammar {
    attribute: "tool",
    values: &["name", "description", "timeout", "deadline"],
    flags: &["strict", "sequential", "idempotent", "deferred", "approval"],
    leading: None,
};

/// The path of the crate, for what is expanded before the options are read and their errors told.
pub(super) fn crate_path(options: TokenStream) -> TokenStream {
    Options::parse(options, &GRAMMAR, &mut Errors::default()).haversack()
}

/// A function or a method that is marked `#[tool]`.
pub(super) struct ToolFunction {
    pub(super) haversack: TokenStream,
    pub(super) name: String,
    pub(super) description: TokenStream,
    /// Calls on the `ToolDefinition`.
    pub(super) settings: Vec<TokenStream>,
    pub(super) approval: Option<Approval>,
    pub(super) context: Option<ContextParameter>,
    pub(super) parameters: Vec<Parameter>,
    pub(super) is_async: bool,
    pub(super) returns: Span,
    /// False if an error in the signature has been reported, so that calling it would add more.
    pub(super) is_callable: bool,
}

pub(super) enum Approval {
    Always,
    /// A function with the tool's own parameters.
    Function(Expr),
    /// A closure with the tool's own parameters, without `self`.
    Closure(ExprClosure),
}

impl ToolFunction {
    pub(super) fn parse(
        options: TokenStream,
        attributes: &[Attribute],
        signature: &Signature,
        errors: &mut Errors,
    ) -> Self {
        let options = Options::parse(options, &GRAMMAR, errors);
        let name = options.string("name", errors);
        let name = checked_name(name, &signature.ident, MAX_TOOL_NAME, errors);
        let (description, listed) = match Docs::read(attributes) {
            Some(docs) => (docs.description, docs.arguments),
            None => (quote!(""), Vec::new()),
        };
        let description = options.get("description").map_or(description, |text| quote!(#text));
        let settings = settings(&options, errors);
        let approval = options.get("approval").and_then(|when| approval(when, signature, errors));

        let errors_before = errors.count();
        let is_plain = check_plain(signature, errors);
        let (context, inputs) = context::split(signature, errors);
        let inputs = if is_plain { inputs } else { Vec::new() };
        let listed = if is_plain { listed } else { Vec::new() };
        let parameters = parameters::parse(signature, &inputs, &listed, errors);
        Self {
            haversack: options.haversack(),
            name,
            description,
            settings,
            approval,
            context,
            parameters,
            is_async: signature.asyncness.is_some(),
            returns: return_span(signature),
            is_callable: errors.count() == errors_before,
        }
    }

    /// The type of the tool's context, if it asks for deps.
    pub(super) fn needs(&self) -> Option<TokenStream> {
        let context = self.context.as_ref().filter(|_| self.is_callable)?;
        context.deps(&self.haversack).map(|_| context.ty.to_token_stream())
    }
}

fn check_plain(signature: &Signature, errors: &mut Errors) -> bool {
    let mut generics = signature.generics.params.iter();
    if let Some(generic) = generics.find(|generic| !matches!(generic, GenericParam::Lifetime(_))) {
        errors.at(
            generic,
            "a tool cannot be generic, since it has one schema; to fit several kinds of deps, \
             take `Context<dyn Trait>`",
        );
        return false;
    }
    if let Safety::Unsafe(keyword) = &signature.safety {
        errors.at(keyword, "a tool cannot be `unsafe`: the model chooses its arguments");
    }
    true
}

fn settings(options: &Options, errors: &mut Errors) -> Vec<TokenStream> {
    let flags = ["strict", "sequential", "idempotent", "deferred"].into_iter();
    let mut settings: Vec<_> = flags
        .filter_map(|flag| Some(setter(&format!("with_{flag}"), options.get(flag)?)))
        .collect();
    for option in ["timeout", "deadline"] {
        let time = options.get(option).and_then(|value| errors.ok(duration(value)));
        settings.extend(time.map(|time| setter(&format!("with_{option}"), time)));
    }
    settings
}

fn duration(value: &Expr) -> syn::Result<TokenStream> {
    let millis = match literal(value) {
        None => return Ok(quote!(#value)),
        Some(Lit::Str(text)) => milliseconds(&text.value()),
        Some(_) => None,
    };
    let message = "expected a time such as \"500ms\", \"30s\", \"5m\" or \"1h\", or a `Duration`";
    let millis = millis.ok_or_else(|| syn::Error::new(value.span(), message))?;
    Ok(quote!(::core::time::Duration::from_millis(#millis)))
}

fn milliseconds(text: &str) -> Option<u64> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic)?);
    let units = [("ms", 1.0), ("s", 1e3), ("m", 6e4), ("min", 6e4), ("h", 3.6e6), ("d", 8.64e7)];
    let (_, factor) = units.into_iter().find(|(name, _)| *name == unit)?;
    let millis = number.trim().parse::<f64>().ok()? * factor;
    (millis >= 1.0).then_some(millis.round() as u64)
}

fn approval(when: &Expr, signature: &Signature, errors: &mut Errors) -> Option<Approval> {
    let expected = typed_inputs(signature).count();
    match (when, literal(when)) {
        (_, Some(Lit::Bool(always))) => always.value.then_some(Approval::Always),
        (Expr::Path(_), _) => Some(Approval::Function(when.clone())),
        (Expr::Closure(closure), _) if closure.inputs.len() == expected => {
            Some(Approval::Closure(closure.clone()))
        }
        _ => {
            let names = typed_inputs(signature).map(|input| {
                let pattern = &input.pat;
                quote!(#pattern).to_string()
            });
            let names = names.collect::<Vec<_>>().join(", ");
            errors.at(
                when,
                format!(
                    "`approval` takes a function or a closure with the tool's own parameters: \
                     `approval = |{names}| …`"
                ),
            );
            None
        }
    }
}
