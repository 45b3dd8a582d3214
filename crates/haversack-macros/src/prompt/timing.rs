//! Finds the options that cannot be evaluated until the call is sent.

use proc_macro2::TokenStream;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, ExprClosure, ExprPath, Ident, Item, Macro, Pat, PatIdent, Token};

use crate::syntax::tokens::mentions;

/// Whether `value` has an `.await` or a `?` outside its closures and async blocks.
pub(super) fn waits_or_fails(value: &TokenStream) -> bool {
    struct Search(bool);

    impl Visit<'_> for Search {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Await(_) | Expr::Try(_) => self.0 = true,
                Expr::Async(_) | Expr::Closure(_) => {}
                _ => visit::visit_expr(self, expr),
            }
        }

        fn visit_item(&mut self, _: &Item) {}

        fn visit_macro(&mut self, call: &Macro) {
            match arguments(call) {
                Some(arguments) => arguments.iter().for_each(|it| self.visit_expr(it)),
                None => self.0 |= mentions(&call.tokens, "await") || mentions(&call.tokens, "?"),
            }
        }
    }

    let mut search = Search(false);
    syn::parse2(value.clone()).iter().for_each(|value| search.visit_expr(value));
    search.0
}

/// Whether `value` reads a variable that `pattern` binds.
pub(super) fn reads(value: &TokenStream, pattern: &Pat) -> bool {
    struct Search {
        variable: Ident,
        is_found: bool,
    }

    impl Visit<'_> for Search {
        fn visit_expr_path(&mut self, path: &ExprPath) {
            self.is_found |= path.path.is_ident(&self.variable);
        }

        // A hook's closure has a context of its own, usually of the same name.
        fn visit_expr_closure(&mut self, closure: &ExprClosure) {
            if !closure.inputs.iter().flat_map(variables).any(|own| own == self.variable) {
                self.visit_expr(&closure.body);
            }
        }

        fn visit_item(&mut self, _: &Item) {}

        fn visit_macro(&mut self, call: &Macro) {
            match arguments(call) {
                Some(arguments) => arguments.iter().for_each(|it| self.visit_expr(it)),
                None => self.is_found |= mentions(&call.tokens, &self.variable.to_string()),
            }
        }
    }

    let Ok(value) = syn::parse2(value.clone()) else { return false };
    variables(pattern).into_iter().any(|variable| {
        let mut search = Search { variable, is_found: false };
        search.visit_expr(&value);
        search.is_found
    })
}

fn variables(pattern: &Pat) -> Vec<Ident> {
    struct Variables(Vec<Ident>);

    impl Visit<'_> for Variables {
        fn visit_pat_ident(&mut self, pattern: &PatIdent) {
            self.0.push(pattern.ident.clone());
            visit::visit_pat_ident(self, pattern);
        }
    }

    let mut variables = Variables(Vec::new());
    variables.visit_pat(pattern);
    variables.0
}

/// The arguments of a macro that takes expressions, as `format!` and `vec!` do.
fn arguments(call: &Macro) -> Option<Punctuated<Expr, Token![,]>> {
    call.parse_body_with(Punctuated::parse_terminated).ok()
}
