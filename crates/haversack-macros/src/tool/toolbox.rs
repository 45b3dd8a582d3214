//! `#[toolbox]`: the `#[tool]` methods of one `impl` block.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{
    Attribute, FnArg, Ident, ImplItem, ImplItemFn, ItemImpl, Meta, Receiver, ReceiverKind, Type,
    parse_quote,
};

use super::expand::{self, Host, this};
use super::parse::ToolFunction;
use super::{HANDLED, prepare};
use crate::errors::Errors;
use crate::syntax::function::misplaced;
use crate::syntax::options::{Grammar, Options};
use crate::syntax::tokens::{bare, is_named, mentions, outside_impl};

const GRAMMAR: Grammar<'static> =
    Grammar { attribute: "toolbox", values: &["crate"], flags: &[], leading: None };

struct Method {
    tool: ToolFunction,
    host: Host,
    conditions: Vec<Attribute>,
}

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let haversack = Options::parse(options, &GRAMMAR, &mut errors).haversack();
    let Ok(mut block) = syn::parse2::<ItemImpl>(item.clone()) else {
        return misplaced("`#[toolbox]` belongs on an `impl` block", &item);
    };
    if let Some((path, _)) = &block.trait_ {
        errors.at(path, "`#[toolbox]` belongs on the type's own `impl` block, not on a trait's");
    }
    let owner = block.self_ty.clone();
    let mut generics = block.generics.clone();
    if !generics.params.is_empty() {
        let bound = parse_quote!(#owner: ::core::marker::Send + ::core::marker::Sync + 'static);
        generics.make_where_clause().predicates.push(bound);
    }
    let mut methods: Vec<Method> = Vec::new();
    for item in &mut block.items {
        let ImplItem::Fn(function) = item else { continue };
        let Some(mut method) = method(function, &owner, &haversack, &mut errors) else { continue };
        method.host.generics = generics.clone();
        let name = &method.tool.name;
        if methods.iter().any(|other| other.tool.name == *name && other.conditions.is_empty()) {
            errors.at(&function.sig.ident, format!("this toolbox already has a tool `{name}`"));
        }
        methods.push(method);
    }
    if methods.is_empty() {
        errors.at(&owner, "this toolbox is empty: mark the methods that are tools with `#[tool]`");
    }
    let implementation = implementation(&methods, &owner, &generics, &haversack);
    quote!(#errors #block #implementation)
}

fn method(
    function: &mut ImplItemFn,
    owner: &Type,
    haversack: &TokenStream,
    errors: &mut Errors,
) -> Option<Method> {
    let is_tool = |path: &syn::Path| path.segments.last().is_some_and(|last| last.ident == "tool");
    let attribute = function.attrs.iter_mut().find(|attribute| is_tool(attribute.path()))?;
    let options = match &attribute.meta {
        Meta::List(list) => outside_impl(list.tokens.clone(), owner, &this()),
        _ => TokenStream::new(),
    };
    let path = attribute.path().clone();
    let handled = format_ident!("{HANDLED}");
    attribute.meta = parse_quote!(#path(#handled));

    let mut signature = function.sig.clone();
    for input in signature.inputs.iter_mut().filter(|input| matches!(input, FnArg::Typed(_))) {
        *input = syn::parse2(outside_impl(quote!(#input), owner, &this())).unwrap_or(input.clone());
    }
    let mut tool = ToolFunction::parse(options, &function.attrs, &signature, errors);
    tool.haversack = haversack.clone();
    let receiver = signature.receiver().map(|receiver| errors.ok(pass_self(receiver)));
    tool.is_callable &= !matches!(receiver, Some(None));
    prepare(&mut function.attrs, &mut function.sig);

    let ident = signature.ident;
    let host = Host {
        implementor: quote!(__tools::#ident<#owner>),
        marker: quote!(__tools::#ident),
        generics: syn::Generics::default(),
        callee: quote!(<#owner>::#ident),
        receiver: receiver.flatten(),
        ident,
    };
    let conditions = function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    Some(Method { tool, host, conditions: conditions.cloned().collect() })
}

fn pass_self(receiver: &Receiver) -> syn::Result<TokenStream> {
    let this = this();
    let passed = match &receiver.kind {
        ReceiverKind::Reference(_, _, None) => Some(quote!(&#this)),
        ReceiverKind::Typed(_, ty) => match bare(ty) {
            Type::Reference(reference) if reference.mutability.is_none() => Some(quote!(&#this)),
            ty => is_named(ty, "Arc").then(|| quote!(#this)),
        },
        _ => None,
    };
    let message = "tools run concurrently, so take `&self` and keep what changes in a `Shared` or \
                   a `Mutex`";
    passed.ok_or_else(|| syn::Error::new_spanned(receiver, message))
}

fn implementation(
    methods: &[Method],
    owner: &Type,
    generics: &syn::Generics,
    haversack: &TokenStream,
) -> TokenStream {
    let mut needs = Vec::new();
    let mut aliases = TokenStream::new();
    for (at, Method { tool, host, conditions }) in methods.iter().enumerate() {
        let Some(mut context) = tool.needs() else { continue };
        // A bound cannot have a `#[cfg]`, but an alias that it names can.
        let is_generic = generics.type_params().any(|ty| mentions(&context, &ty.ident.to_string()));
        if !conditions.is_empty() && !is_generic {
            let alias = format_ident!("__Context{at}");
            let lists = conditions.iter().filter_map(|cfg| cfg.meta.require_list().ok());
            let predicates = lists.map(|list| &list.tokens);
            aliases.extend(quote! {
                #(#conditions)* type #alias = #context;
                #[cfg(not(all(#(#predicates),*)))] type #alias = ();
            });
            context = quote!(#alias);
        }
        needs.push((context, host.marker.clone()));
    }
    let generics = expand::with_deps(generics, needs, haversack);
    let (generics, _, where_clause) = generics.split_for_impl();
    let mut idents: Vec<&Ident> = methods.iter().map(|method| &method.host.ident).collect();
    idents.sort();
    idents.dedup();
    let tools = methods.iter().map(|Method { tool, host, conditions }| {
        let implementation = expand::implementation(tool, host);
        quote!(#(#conditions)* #implementation)
    });
    let additions = methods.iter().map(|Method { host, conditions, .. }| {
        let marker = &host.marker;
        quote!(#(#conditions)* let tools = tools.with(#marker(::std::sync::Arc::clone(&self)));)
    });
    quote! {
        const _: () = {
            #[allow(non_camel_case_types, dead_code, unreachable_pub)]
            mod __tools {
                #(pub struct #idents<T = ()>(pub ::std::sync::Arc<T>);)*
            }
            #aliases
            #(#tools)*
            #[automatically_derived]
            impl #generics #haversack::Toolbox<__Deps> for #owner #where_clause {
                fn tools(self: ::std::sync::Arc<Self>) -> #haversack::Toolkit<__Deps> {
                    let tools = #haversack::Toolkit::new();
                    #(#additions)*
                    tools
                }
            }
        };
    }
}
