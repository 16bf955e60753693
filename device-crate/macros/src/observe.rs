//! Lets the checker see the reads of a function's slice parameters. On the GPU, what it adds expands to nothing,
//! unless it is to drop the checks of bounds.

use proc_macro2::Ident;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprPath, FnArg, Pat, PatIdent, Signature, Type};

/// Whether a GPU checks the bounds of `slice[index]`. The CPU always does.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Indexing {
    #[default]
    Checked,
    Unchecked,
}

/// Wraps the index of each `slice[index]` and `slice.get(index)` in `body`.
pub fn slice_reads(signature: &Signature, body: &mut Block, indexing: Indexing) {
    let slice = |argument: &FnArg| {
        let FnArg::Typed(argument) = argument else { return None };
        let (Pat::Ident(pattern), Type::Reference(reference)) = (&*argument.pat, &*argument.ty)
        else {
            return None;
        };
        let Type::Slice(slice) = &*reference.elem else { return None };
        (reference.mutability.is_none() && !crate::parameter::is_atomic(&slice.elem))
            .then(|| pattern.ident.clone())
    };
    let mut slices = Unshadowed(signature.inputs.iter().filter_map(slice).collect());
    slices.visit_block_mut(body);
    Wrap { slices: slices.0, indexing }.visit_block_mut(body);
}

/// Drops each name that the body binds again, since it may then have any type.
struct Unshadowed(Vec<Ident>);

impl VisitMut for Unshadowed {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        self.0.retain(|name| *name != pattern.ident);
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}

struct Wrap {
    slices: Vec<Ident>,
    indexing: Indexing,
}

impl VisitMut for Wrap {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        visit_mut::visit_expr_mut(self, expression);
        let span = expression.span();
        let (slice, index, must_fit) = match expression {
            Expr::Index(access) => (&*access.expr, &mut *access.index, true),
            Expr::MethodCall(call) if call.method == "get" && call.args.len() == 1 => {
                (&*call.receiver, &mut call.args[0], false)
            }
            _ => return,
        };
        let is_slice = |path: &ExprPath| self.slices.iter().any(|name| path.path.is_ident(name));
        if !matches!(slice, Expr::Path(path) if is_slice(path)) {
            return;
        }
        *index = Expr::Verbatim(match self.indexing {
            Indexing::Unchecked if must_fit => {
                quote_spanned!(span=> ::cuda_device::__trusted!(#slice, #index))
            }
            _ => quote_spanned!(span=> ::cuda_device::__observed!(#slice, #index, #must_fit)),
        });
    }
}
