//! Lets the checker see the reads of a function's slice parameters. On the GPU, what it adds expands to nothing.

use proc_macro2::Ident;
use quote::quote_spanned;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, FnArg, Pat, PatIdent, Signature, Type};

/// Wraps the index of each `slice[index]` and `slice.get(index)` in `body`.
pub fn slice_reads(signature: &Signature, body: &mut Block) {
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
    Wrap(slices.0).visit_block_mut(body);
}

/// Drops each name that the body binds again, since it may then have any type.
struct Unshadowed(Vec<Ident>);

impl VisitMut for Unshadowed {
    fn visit_pat_ident_mut(&mut self, pattern: &mut PatIdent) {
        self.0.retain(|name| *name != pattern.ident);
        visit_mut::visit_pat_ident_mut(self, pattern);
    }
}

struct Wrap(Vec<Ident>);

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
        if matches!(slice, Expr::Path(path) if self.0.iter().any(|name| path.path.is_ident(name))) {
            *index = Expr::Verbatim(
                quote_spanned!(span=> ::cuda_device::__observed!(#slice, #index, #must_fit)),
            );
        }
    }
}
