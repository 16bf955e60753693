//! A kernel's generic parameters, in each form that the expansion writes them.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{ConstParam, Error, GenericParam, Result, TypeParamBound, WherePredicate};

pub struct Generics(syn::Generics);

impl Generics {
    pub fn parse(generics: &syn::Generics) -> Result<Self> {
        match generics.lifetimes().next() {
            Some(lifetime) => Err(Error::new_spanned(lifetime, "a kernel has no named lifetimes")),
            None => Ok(Self(generics.clone())),
        }
    }

    pub fn len(&self) -> usize {
        self.0.params.len()
    }

    /// `T: Copy, const N: usize,`
    pub fn declared(&self) -> TokenStream {
        let parameters = self.0.params.iter();
        quote!(#(#parameters,)*)
    }

    /// What follows the name of a struct that has these parameters, with no bounds, and holds nothing.
    pub fn marker_type(&self) -> TokenStream {
        let parameters = self.0.params.iter().map(|parameter| match parameter {
            GenericParam::Type(parameter) => parameter.ident.to_token_stream(),
            constant => constant.to_token_stream(),
        });
        let types = self.types();
        quote!(<#(#parameters),*>(::core::marker::PhantomData<(#(*const #types,)*)>))
    }

    /// `T, N,`
    pub fn arguments(&self) -> TokenStream {
        let names = self.0.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(parameter) => Some(&parameter.ident),
            GenericParam::Const(parameter) => Some(&parameter.ident),
            GenericParam::Lifetime(_) => None,
        });
        quote!(#(#names,)*)
    }

    /// What follows `where`, with a comma after each.
    pub fn predicates(&self) -> TokenStream {
        let predicates = self.0.where_clause.iter().flat_map(|clause| &clause.predicates);
        quote!(#(#predicates,)*)
    }

    pub fn types(&self) -> Vec<&Ident> {
        self.0.type_params().map(|parameter| &parameter.ident).collect()
    }

    pub fn constants(&self) -> Vec<&ConstParam> {
        self.0.const_params().collect()
    }

    /// Whether some bound is `Fn`, `FnMut` or `FnOnce`.
    pub fn has_closure(&self) -> bool {
        let clause = self.0.where_clause.iter().flat_map(|clause| &clause.predicates);
        let in_clause = clause.filter_map(|predicate| match predicate {
            WherePredicate::Type(predicate) => Some(&predicate.bounds),
            _ => None,
        });
        let bounds = self.0.type_params().map(|parameter| &parameter.bounds).chain(in_clause);
        bounds.flatten().any(|bound| {
            let TypeParamBound::Trait(bound) = bound else { return false };
            let name = bound.path.segments.last().map(|segment| segment.ident.to_string());
            matches!(name.as_deref(), Some("Fn" | "FnMut" | "FnOnce"))
        })
    }
}
