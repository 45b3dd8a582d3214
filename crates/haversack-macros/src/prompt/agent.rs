//! `#[agent]`

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::settings::Settings;
use super::version::version;
use super::{agent_tool, body, function, timing};
use crate::errors::Errors;
use crate::syntax::context::{self, ContextParameter};
use crate::syntax::docs::Docs;
use crate::syntax::names::{MAX_TOOL_NAME, checked_name};
use crate::syntax::options::setter;
use crate::syntax::tokens::{local, mentions};

/// A handoff's tool is named after its agent.
const MAX_NAME: usize = MAX_TOOL_NAME - "transfer_to_".len();

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let function = match function::parse("agent", item, &mut errors) {
        Ok(function) => function,
        Err(output) => return output,
    };
    let syn::ItemFn { attrs, vis, sig, block, .. } = &function;
    let source = quote!((#options) #sig #block);
    // No type can be declared beside a function of an `impl` block.
    let can_be_listed = sig.generics.params.is_empty() && !mentions(&source, "Self");
    let version = version(source);
    let settings = Settings::parse(options, "agent", &["description"], &["tool"], &mut errors);
    let Settings { options, haversack } = &settings;
    let name = checked_name(options.string("name", &mut errors), &sig.ident, MAX_NAME, &mut errors);

    let (context, others) = context::split(sig, &mut errors);
    let extra = sig.receiver().map(ToTokens::to_token_stream);
    let extra = extra.or_else(|| others.first().map(ToTokens::to_token_stream));
    if let Some(extra) = &extra {
        errors.at(
            extra,
            "an agent's function takes only a `Context`; put what its instructions and options need in the deps",
        );
    }
    let mut generics = sig.generics.clone();
    let deps = match &context {
        Some(context) => context.deps(haversack).unwrap_or_else(|| quote!(())),
        None => {
            generics.params.push(syn::parse_quote! {
                AnyDeps: ?::core::marker::Sized + ::core::marker::Send + ::core::marker::Sync + 'static
            });
            quote!(AnyDeps)
        }
    };

    let is_computed = |value: &TokenStream| {
        let reads = |context: &ContextParameter| timing::reads(value, &context.pattern);
        timing::waits_or_fails(value) || context.as_ref().is_some_and(reads)
    };
    let format_with = settings.format_with(&mut errors);
    let description = options.get("description").map(ToTokens::to_token_stream);
    let [format_with, description] = [("format_with", format_with), ("description", description)]
        .map(|(option, value)| match value {
            Some(value) if is_computed(&value) => {
                let problem =
                    "is needed before a run starts, so it cannot read the context, wait or fail";
                errors.at(value, format!("`{option}` {problem}"));
                None
            }
            value => value,
        });
    let description = description.or_else(|| Docs::read(attrs).map(|docs| docs.description));
    let mut setters: Vec<_> = settings.format_setter().into_iter().collect();
    setters.extend(format_with.map(|format| setter("format_with", format)));
    setters.extend(description.iter().map(|text| setter("description", text)));

    let mut values = Vec::from_iter(settings.params().map(|params| ("params", params)));
    values.extend(options.get("model").map(|model| ("model", model.to_token_stream())));
    values.extend(settings.equipment(&deps, &mut errors));
    // Hooks run in the order of their list, so they stay together.
    let is_hook = |method: &str| method.starts_with("hook");
    let computes_hooks = values.iter().any(|(method, value)| is_hook(method) && is_computed(value));
    let mut computed = Vec::new();
    for (method, value) in values {
        if is_computed(&value) || is_hook(method) && computes_hooks {
            computed.push(setter(method, value));
        } else {
            setters.push(setter(method, value));
        }
    }
    if !computed.is_empty() {
        setters.push(options_fn(&computed, context.as_ref(), haversack));
    }
    if extra.is_none() {
        let variable = local("context");
        let bindings = match &context {
            Some(context) => body::bind_context(context, &variable),
            None => quote!(let _ = #variable;),
        };
        let future = body::future(&function, &bindings, "instructions", haversack);
        setters.push(quote!(.instructions_fn(|#variable: #haversack::Context<#deps>| #future)));
    }

    let tool = (options.flag("tool", &mut errors).unwrap_or(true) && can_be_listed).then(|| {
        agent_tool::expand(&function, &name, description.as_ref(), context.as_ref(), haversack)
    });
    let ident = &sig.ident;
    let format = settings.format();
    let where_clause = &generics.where_clause;
    quote! {
        #errors
        #(#attrs)*
        #vis fn #ident #generics() -> #haversack::Agent<#deps, #format> #where_clause {
            #haversack::Agent::<#deps>::new(#name).version(#version) #(#setters)*
        }
        #tool
    }
}

/// The call that applies `setters` once there is a context, which they borrow as a `#[call]`'s do.
fn options_fn(
    setters: &[TokenStream],
    context: Option<&ContextParameter>,
    haversack: &TokenStream,
) -> TokenStream {
    let [variable, agent] = ["context", "agent"].map(local);
    let pattern = context.map_or(quote!(_), |context| context.pattern.to_token_stream());
    quote! {
        .options_fn(|#variable, #agent| async move {
            #[allow(unused_variables, unused_mut)]
            let #pattern = &#variable;
            ::core::result::Result::<_, #haversack::BoxError>::Ok(#agent #(#setters)*)
        })
    }
}
