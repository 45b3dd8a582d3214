//! The `Tool` implementation of a function or a method.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Generics, Ident, Pat, parse_quote};

use super::parse::{Approval, ToolFunction};
use crate::parameters;
use crate::syntax::tokens::{is_named, local, respan};

/// Where a tool lives: what differs between a function and a toolbox's method.
pub(super) struct Host {
    pub(super) ident: Ident,
    /// The type that implements `Tool`.
    pub(super) implementor: TokenStream,
    /// The type that names the tool in an error about its deps.
    pub(super) marker: TokenStream,
    pub(super) generics: Generics,
    pub(super) callee: TokenStream,
    /// What is passed for `self`, in terms of the `Arc` called [`this`].
    pub(super) receiver: Option<TokenStream>,
}

impl Host {
    pub(super) fn function(ident: &Ident) -> Self {
        Self {
            ident: ident.clone(),
            implementor: quote!(#ident),
            marker: quote!(#ident),
            generics: Generics::default(),
            callee: quote!(#ident),
            receiver: None,
        }
    }
}

/// The variable that holds a method's `Arc<Self>`.
pub(super) fn this() -> Ident {
    local("this")
}

/// The generics of a `Tool<__Deps>` or a `Toolbox<__Deps>`, given each context that is taken and
/// who takes it.
pub(crate) fn with_deps(
    generics: &Generics,
    needs: impl IntoIterator<Item = (TokenStream, TokenStream)>,
    haversack: &TokenStream,
) -> Generics {
    let mut generics = generics.clone();
    generics.params.push(parse_quote! {
        __Deps: ?::core::marker::Sized + ::core::marker::Send + ::core::marker::Sync + 'static
    });
    for (context, who) in needs {
        let bound = parse_quote!(#context: #haversack::__private::FromContext<__Deps, #who>);
        generics.make_where_clause().predicates.push(bound);
    }
    generics
}

pub(super) fn implementation(tool: &ToolFunction, host: &Host) -> TokenStream {
    let ToolFunction { haversack, name, description, settings, .. } = tool;
    let need = tool.needs().map(|need| (need, host.marker.clone()));
    let generics = with_deps(&host.generics, need, haversack);
    let (generics, _, where_clause) = generics.split_for_impl();
    let implementor = &host.implementor;
    let context = local("context");
    let arguments = local("arguments");
    let (declarations, call, approval) = if tool.is_callable {
        (parameters::declare(&tool.parameters, haversack), call(tool, host), approval(tool, host))
    } else {
        let call = quote!(async move { let _ = (#context, #arguments); ::core::unreachable!() });
        (parameters::declare(&[], haversack), call, None)
    };
    let schema = quote!(#haversack::__private::schema::<__Signature>());
    let alias = tool.context.as_ref().map(|context| &context.ty);
    let alias = alias.filter(|ty| !is_named(ty, "Context")).into_iter();
    quote! {
        const _: () = {
            #declarations
            #[automatically_derived]
            impl #generics #haversack::Tool<__Deps> for #implementor #where_clause {
                fn definition(&self) -> #haversack::ToolDefinition {
                    #(#haversack::__private::require_context::<#alias>();)*
                    static DEFINITION: ::std::sync::LazyLock<#haversack::ToolDefinition> =
                        ::std::sync::LazyLock::new(|| {
                            #haversack::ToolDefinition::new(#name, #description, #schema) #(#settings)*
                        });
                    ::core::clone::Clone::clone(&DEFINITION)
                }

                fn call(
                    &self,
                    #context: #haversack::Context<__Deps>,
                    #arguments: #haversack::Arguments,
                ) -> impl ::core::future::Future<Output = #haversack::__private::ToolReturn>
                    + ::core::marker::Send
                {
                    #call
                }

                #approval
            }
        };
    }
}

/// Statements that read the model's `arguments` and narrow the context, and what to pass for each of
/// the function's parameters.
fn inputs(
    tool: &ToolFunction,
    host: &Host,
    arguments: &TokenStream,
) -> (TokenStream, Vec<TokenStream>) {
    let haversack = &tool.haversack;
    let (mut statements, mut passed) = parameters::take(&tool.parameters, arguments, haversack);
    let context = local("context");
    let part = local("part");
    let marker = &host.marker;
    if let Some(parameter) = &tool.context {
        statements.extend(match tool.needs() {
            Some(ty) => quote! {
                let #part = <#ty as #haversack::__private::FromContext<__Deps, #marker>>
                    ::from_context(&#context);
            },
            None => quote!(let #part = #context.without_deps();),
        });
        passed.insert(0, if parameter.by_reference { quote!(&#part) } else { quote!(#part) });
    }
    (statements, passed)
}

fn call(tool: &ToolFunction, host: &Host) -> TokenStream {
    let context = local("context");
    let arguments = local("arguments");
    let value = local("value");
    let this = this();
    let (statements, passed) = inputs(tool, host, &quote!(#arguments));
    let callee = &host.callee;
    let passed = host.receiver.iter().chain(&passed);
    let haversack = respan(&tool.haversack, tool.returns);
    let returned = respan(&quote!(#value), tool.returns);
    let content = quote_spanned! {tool.returns=>
        #haversack::__private::tool_value(#haversack::__private::Returned(#returned).split())?
            .content()
    };
    let run = if tool.is_async {
        quote!(let #value = #callee(#(#passed),*).await; #content)
    } else {
        quote!(#context.run_blocking(move || { let #value = #callee(#(#passed),*); #content }).await)
    };
    let this =
        host.receiver.as_ref().map(|_| quote!(let #this = ::std::sync::Arc::clone(&self.0);));
    let unused = (tool.is_async && tool.context.is_none()).then(|| quote!(let _ = #context;));
    let haversack = &tool.haversack;
    let body = quote!(use #haversack::__private::AnyReturned as _; #this #statements #run);
    // A future that is not `Send` is reported at this block.
    quote_spanned!(host.ident.span()=> #unused async move { #body })
}

fn approval(tool: &ToolFunction, host: &Host) -> Option<TokenStream> {
    let haversack = &tool.haversack;
    let context = local("context");
    let arguments = local("arguments");
    let this = this();
    let (statements, passed) = inputs(tool, host, &quote!(::core::clone::Clone::clone(#arguments)));
    let this =
        host.receiver.as_ref().map(|_| quote!(let #this = ::std::sync::Arc::clone(&self.0);));
    let decide = |verdict: TokenStream| {
        quote! {
            ::core::future::ready(#haversack::__private::needs_approval(|| {
                #this #statements
                ::core::result::Result::Ok(#verdict)
            }))
        }
    };
    let body = match tool.approval.as_ref()? {
        Approval::Always => quote!(::core::future::ready(true)),
        Approval::Function(function) => {
            let passed = host.receiver.iter().chain(&passed);
            decide(quote!(#function(#(#passed),*)))
        }
        Approval::Closure(closure) => {
            // Bound one by one, since a closure's parameters get no types from a call.
            let bindings = closure
                .inputs
                .iter()
                .zip(&passed)
                .map(|(pattern, value): (&Pat, _)| quote!(let #pattern = #value;));
            let body = &closure.body;
            match closure.asyncness {
                None => decide(
                    quote!({ #(#bindings)* #haversack::__private::once(|| -> bool { #body }) }),
                ),
                Some(_) => quote! {
                    #haversack::__private::needs_approval_async(async move {
                        #this #statements #(#bindings)*
                        ::core::result::Result::Ok(#body)
                    })
                },
            }
        }
    };
    Some(quote! {
        #[allow(unused_variables, unused_braces)]
        fn needs_approval(
            &self,
            #context: &#haversack::Context<__Deps>,
            #arguments: &#haversack::Arguments,
        ) -> impl ::core::future::Future<Output = bool> + ::core::marker::Send {
            #body
        }
    })
}
