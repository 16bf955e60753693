//! `#[unroll]` and `#[unroll(N)]` on the loops of a `#[kernel]` or `#[device]` function.
//!
//! LLVM is already told to unroll each loop whose turns it can count. So the bare form needs no code, and the other
//! becomes an endless loop around a loop of `N` turns.

use crate::is_named;
use proc_macro2::{Ident, Span};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprWhile, Lifetime, Meta, Result};

/// The rewritten loops are opaque to other visitors, so this comes after them.
pub fn loops(body: &mut Block) -> Result<()> {
    let mut unroller = Unroller(Ok(()));
    unroller.visit_block_mut(body);
    unroller.0
}

struct Unroller(Result<()>);

impl VisitMut for Unroller {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        if let Err(error) = unroll(expression) {
            self.0 = Err(error);
        }
    }
}

fn unroll(expression: &mut Expr) -> Result<()> {
    let attributes = match expression {
        Expr::While(turns) => &mut turns.attrs,
        Expr::ForLoop(turns) => &mut turns.attrs,
        Expr::Loop(turns) => &mut turns.attrs,
        _ => return Ok(()),
    };
    let Some(position) = attributes.iter().position(|attribute| is_named(attribute, "unroll"))
    else {
        return Ok(());
    };
    let attribute = attributes.remove(position);
    if let (Meta::List(_), Expr::While(turns)) = (&attribute.meta, &*expression) {
        *expression = in_groups(turns, &attribute.parse_args()?);
    }
    Ok(())
}

/// The loop, in groups of `factor` turns. A `break` or a `continue` in its body keeps its meaning.
fn in_groups(ExprWhile { attrs, label, cond, body, .. }: &ExprWhile, factor: &Expr) -> Expr {
    let (left, groups) =
        (Ident::new("left", Span::mixed_site()), Lifetime::new("'groups", Span::mixed_site()));
    Expr::Verbatim(quote! {
        #(#attrs)*
        #[allow(clippy::never_loop)]
        #groups: loop {
            let mut #left = ::core::cmp::max((#factor) as u32, 1);
            #label loop {
                if #left == 0 {
                    continue #groups;
                }
                #left -= 1;
                if #cond #body else { break }
            }
            break;
        }
    })
}
