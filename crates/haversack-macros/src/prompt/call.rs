//! `#[call]` and `#[prompt]`, which differ only in whether they hold a model.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Attribute, GenericParam, Generics, Ident, ItemFn, Lifetime, Pat, PatType, Receiver,
    ReceiverKind, Type, parse_quote,
};

use super::settings::Settings;
use super::version::version;
use super::{body, function, timing, types};
use crate::errors::Errors;
use crate::parameters;
use crate::syntax::context::{self, ContextParameter};
use crate::syntax::docs::Docs;
use crate::syntax::options::setter;
use crate::syntax::tokens::{bare, is_named, local, mentions, respan};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Call,
    Prompt,
}

pub(crate) fn attribute(kind: Kind, options: TokenStream, item: TokenStream) -> TokenStream {
    let attribute = if kind == Kind::Call { "call" } else { "prompt" };
    let mut errors = Errors::default();
    let function = match function::parse(attribute, item, &mut errors) {
        Ok(function) => function,
        Err(output) => return output,
    };
    let ItemFn { attrs, vis, sig, block, .. } = &function;
    let version = version(quote!((#options) #sig #block));
    let settings = Settings::parse(options, attribute, &[], &["schema"], &mut errors);
    let Settings { options, haversack } = &settings;
    let name = options.string("name", &mut errors);
    let name = name.map_or_else(|| sig.ident.unraw().to_string(), |name| name.value());
    let (context, others) = context::split(sig, &mut errors);
    let schema = match options.flag("schema", &mut errors) {
        Some(true) => schema(&function, &others, haversack, &mut errors),
        _ => None,
    };

    let deps = context.as_ref().and_then(|context| context.deps(haversack)).unwrap_or(quote!(()));
    let mut values = Vec::new();
    match (kind, options.get("model")) {
        (Kind::Call, Some(model)) => values.push(("default_model", settings.model(model))),
        (Kind::Prompt, Some(model)) => errors.at(
            model,
            "a `#[prompt]` is given its model when it is called; to name one here, use `#[call]`",
        ),
        (_, None) => {}
    }
    values.extend(settings.params().map(|params| ("default_params", params)));
    values.extend(settings.equipment(&deps, &mut errors));
    let mut format_setter = settings.format_setter();
    let format_with = settings.format_with(&mut errors).map(|format| {
        if timing::waits_or_fails(&format) {
            errors.at(&format, "`format_with` is needed at once, so it cannot have `.await` or `?`");
            return quote!(#haversack::Format::parser("", |_: &str| ::core::result::Result::Err("")));
        }
        format
    });
    let format_with = format_with.map(|format| {
        let variable = respan(&local("format").into_token_stream(), format.span());
        format_setter =
            Some(setter("format_with", quote!(::core::clone::Clone::clone(&#variable))));
        let ty = settings.format();
        quote!(let #variable: #haversack::Format<#ty> = #format;)
    });
    let is_deferred = values.iter().any(|(_, value)| timing::waits_or_fails(value));

    let lifetime = Lifetime::new("'call", Span::call_site());
    let Inputs { declared, context_name, construction } =
        inputs(&function, context.as_ref(), &others, &lifetime, haversack);
    let mut call =
        with_options(&quote!(#construction.named(#name, #version) #format_setter), &values);
    if is_deferred {
        call = deferred(&call, context_name.as_ref(), format_setter.as_ref(), haversack);
    }
    let generics = outliving(&sig.generics, &lifetime);
    let ident = &sig.ident;
    let format = settings.format();
    let where_clause = &generics.where_clause;
    let aliases = context.is_none().then(|| refuse_aliases(&others, haversack));
    let context = context.map_or(quote!(()), |context| context.ty.into_token_stream());
    let (builder, finish) = match kind {
        Kind::Call => (quote!(Call), None),
        Kind::Prompt => (quote!(Prompt), Some(quote!(.into_prompt()))),
    };
    quote! {
        #errors
        #(#attrs)*
        #[allow(clippy::used_underscore_binding, clippy::multiple_bound_locations)]
        #vis fn #ident #generics(#(#declared),*) -> #haversack::#builder<#lifetime, #format, #context>
        #where_clause
        {
            #aliases
            #format_with
            #call #finish
        }
        #schema
    }
}

/// Statements that evaluate the options, and then `call` with them. They may read the arguments, so
/// they come before the body takes those.
fn with_options(call: &TokenStream, options: &[(&str, TokenStream)]) -> TokenStream {
    let variables: Vec<_> = (0..options.len()).map(|at| local(&format!("option{at}"))).collect();
    let setters = options.iter().zip(&variables).map(|((method, value), variable)| {
        setter(method, respan(&quote!(#variable), value.span()))
    });
    let values = options.iter().map(|(_, value)| value);
    quote!(#(let #variables = #values;)* #call #(#setters)*)
}

/// The same call, made only when it is sent, where its options can wait and fail.
fn deferred(
    call: &TokenStream,
    context: Option<&Ident>,
    format_setter: Option<&TokenStream>,
    haversack: &TokenStream,
) -> TokenStream {
    let nothing = quote!(#haversack::Input::none());
    let blank = match context {
        Some(context) => quote!(#haversack::Call::with_context(#context, #nothing)),
        None => quote!(#haversack::Call::new(#nothing)),
    };
    let context = Vec::from_iter(context);
    quote! {
        #haversack::__private::made_by(#blank #format_setter, {
            #(let #context = ::core::clone::Clone::clone(#context);)*
            async move {
                #(let #context = &#context;)*
                ::core::result::Result::<_, #haversack::BoxError>::Ok({ #call })
            }
        })
    }
}

struct Inputs {
    /// The parameters of the function that returns the builder.
    declared: Vec<TokenStream>,
    /// Which of those is the context.
    context_name: Option<Ident>,
    /// The builder, holding the body and its arguments.
    construction: TokenStream,
}

fn inputs(
    function: &ItemFn,
    context: Option<&ContextParameter>,
    others: &[PatType],
    lifetime: &Lifetime,
    haversack: &TokenStream,
) -> Inputs {
    let receiver = function.sig.receiver().map(|receiver| lasting_receiver(receiver, lifetime));
    let mut declared: Vec<_> = receiver.into_iter().collect();
    let mut bindings = TokenStream::new();
    let inner = local("context");
    let outer = context.map(|context| {
        let name = name_of(&context.pattern, "ctx");
        let ty = &context.ty;
        declared.push(quote!(#name: &#ty));
        bindings.extend(body::bind_context(context, &inner));
        name
    });
    for (at, PatType { attrs, pat, ty, .. }) in others.iter().enumerate() {
        let name = name_of(pat, &format!("argument{at}"));
        let is_plain =
            matches!(&**pat, Pat::Ident(pat) if pat.mutability.is_none() && pat.by_ref.is_none());
        if !is_plain {
            let conditions = conditions(attrs);
            bindings.extend(quote!(#(#conditions)* let #pat = #name;));
        }
        let lints = attrs.iter().filter(|attribute| {
            ["allow", "expect", "cfg"].iter().any(|name| attribute.path().is_ident(name))
        });
        let ty = types::lasting(ty, lifetime);
        declared.push(quote!(#(#lints)* #name: #ty));
    }
    let future = body::future(function, &bindings, "input", haversack);
    let construction = match outer.as_ref().zip(context) {
        Some((outer, context)) if is_named(&context.ty, "Context") => {
            quote!(#haversack::Call::from_context_fn(#outer, move |#inner| #future))
        }
        Some((outer, ContextParameter { ty, .. })) => {
            quote!(<#ty as #haversack::__private::ContextAlias>::call(#outer, move |#inner| #future))
        }
        None => quote!(#haversack::Call::from_fn(move || #future)),
    };
    Inputs { declared, context_name: outer, construction }
}

/// A context that passed for an argument would leave the call without its model and session.
fn refuse_aliases(inputs: &[PatType], haversack: &TokenStream) -> TokenStream {
    let checks = inputs.iter().filter_map(|input| {
        let ty = match bare(&input.ty) {
            Type::Reference(reference) => bare(&reference.elem),
            ty => ty,
        };
        let conditions = conditions(&input.attrs);
        (matches!(ty, Type::Path(_)) && !mentions(ty, "impl")).then(
            || quote_spanned!(ty.span()=> #(#conditions)* __Argument::<#ty>::NEW.refuse_context();),
        )
    });
    quote!({ use #haversack::__private::{AnyArgument as _, Argument as __Argument}; #(#checks)* })
}

fn conditions(attributes: &[Attribute]) -> impl Iterator<Item = &Attribute> {
    attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"))
}

fn name_of(pattern: &Pat, fallback: &str) -> Ident {
    match pattern {
        Pat::Ident(pattern) => pattern.ident.clone(),
        _ => local(fallback),
    }
}

fn lasting_receiver(receiver: &Receiver, lifetime: &Lifetime) -> TokenStream {
    let mut receiver = receiver.clone();
    match &mut receiver.kind {
        ReceiverKind::Reference(_, elided @ None, _) => *elided = Some(lifetime.clone()),
        ReceiverKind::Typed(_, ty) if !is_named(ty, "Self") => {
            **ty = types::lasting(ty, lifetime);
        }
        _ => {}
    }
    receiver.into_token_stream()
}

/// `generics` with `lifetime`, which each of them outlives.
fn outliving(generics: &Generics, lifetime: &Lifetime) -> Generics {
    let mut outliving = generics.clone();
    for generic in &generics.params {
        let name = match generic {
            GenericParam::Lifetime(generic) => generic.lifetime.to_token_stream(),
            GenericParam::Type(generic) => generic.ident.to_token_stream(),
            GenericParam::Const(_) => continue,
        };
        outliving.make_where_clause().predicates.push(parse_quote!(#name: #lifetime));
    }
    outliving.params.insert(0, parse_quote!(#lifetime));
    outliving
}

/// A struct of the function's name, whose `schema()` describes the arguments.
fn schema(
    function: &ItemFn,
    inputs: &[PatType],
    haversack: &TokenStream,
    errors: &mut Errors,
) -> Option<TokenStream> {
    let ItemFn { attrs, vis, sig, .. } = function;
    if sig.receiver().is_some() || sig.generics.lifetimes().count() < sig.generics.params.len() {
        errors.at(&sig.ident, "`schema` needs a free function that is not generic");
        return None;
    }
    let listed = Docs::read(attrs).map(|docs| docs.arguments).unwrap_or_default();
    let errors_before = errors.count();
    let mut parameters = parameters::parse(sig, inputs, &listed, errors);
    if errors.count() > errors_before {
        parameters.clear();
    }
    let ident = &sig.ident;
    let declarations = parameters::declare(&parameters, haversack);
    let summary = format!("Describes the arguments of [`{}()`].", ident.unraw());
    Some(quote! {
        #[doc = #summary]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #ident {}
        #[allow(dead_code)]
        impl #ident {
            /// The JSON schema of the arguments, without the context.
            #vis fn schema() -> #haversack::Schema {
                #declarations
                #haversack::__private::schema::<__Signature>()
            }
        }
    })
}
