//! `#[agent_context]`

mod expand;
mod statement;
mod validate;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::ItemStruct;

use crate::crate_path::crate_path;
use crate::errors::Errors;
use crate::syntax::options::{Grammar, Options};

const GRAMMAR: Grammar<'static> = Grammar {
    attribute: "agent_context",
    values: &["deps", "file", "text", "name"],
    flags: &[],
    leading: None,
};

pub(crate) fn attribute(options: TokenStream, tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let Ok(item) = syn::parse2::<ItemStruct>(tokens.clone()) else {
        errors
            .at(&tokens, "`#[agent_context]` goes on the struct that receives the slots and hits");
        return quote!(#errors #tokens);
    };
    if !item.generics.params.is_empty() {
        errors.at(&item.generics, "the struct of an agent context cannot be generic");
        return quote!(#errors #item);
    }
    let options = Options::parse(options, &GRAMMAR, &mut errors);
    let deps = options.get("deps").map(ToTokens::to_token_stream);
    if deps.is_none() && errors.count() == 0 {
        errors.at(&item.ident, "name the type that holds the SESSION values: `deps = Support`");
    }
    let source = statement::read(&options, &item.ident, &mut errors);
    let sql =
        options.get("crate").map_or_else(|| crate_path("haversack-sql"), ToTokens::to_token_stream);

    let tracked = source.as_ref().and_then(|source| source.path.as_ref()).map(|path| {
        // Makes the compiler watch the file.
        quote!(
            const _: &[u8] = ::core::include_bytes!(#path);
        )
    });
    let implementation = match (source, deps) {
        (Some(source), Some(deps)) => {
            let members = validate::members(&item, &source, &mut errors);
            expand::implementation(&item, &source.definition, &members, &deps, &sql)
        }
        (_, deps) => expand::placeholder(&item, &deps.unwrap_or(quote!(())), &sql),
    };
    quote! {
        #errors
        #[allow(dead_code, reason = "a model reads the fields through the tool")]
        #item
        #tracked
        #implementation
    }
}
