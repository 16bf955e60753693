//! The expansion of `#[constant]`: the static under a name that the host can find, and its setter.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, GenericArgument, ItemStatic, PathArguments, Result, StaticMutability, Type};

pub fn expand(item: ItemStatic) -> Result<TokenStream> {
    let (name, visibility, package) =
        (&item.ident, &item.vis, std::env::var("CARGO_CRATE_NAME").unwrap_or_default());
    // `warpwright-build` moves what has such a name to constant memory.
    let symbol = format!("warpwright_constant_{package}_{}", name.unraw());
    let (setter, docs, value) = (setter_name(&item), setter_docs(&item), value_type(&item)?);
    Ok(quote! {
        #[cfg_attr(target_arch = "nvptx64", unsafe(export_name = #symbol))]
        #item

        #[doc = #docs]
        #[allow(dead_code)]
        #visibility fn #setter<L: ::cuda_device::ext::SetsConstants>(launcher: &L, value: &#value) -> ::core::result::Result<(), L::Error> {
            unsafe { launcher.set_constant(&#name, #symbol, value) }
        }
    })
}

pub fn setter_name(item: &ItemStatic) -> Ident {
    format_ident!("set_{}", item.ident.unraw().to_string().to_lowercase())
}

pub fn setter_docs(item: &ItemStatic) -> String {
    format!(
        "Sets `{}` for later launches. On a GPU, it first waits for the stream, and for all launches that read constants.",
        item.ident
    )
}

/// The `T` of a `ConstantMemory<T>`.
pub fn value_type(item: &ItemStatic) -> Result<&Type> {
    let usage = || Error::new_spanned(&item.ty, "expected `static NAME: ConstantMemory<T>`");
    let segment = crate::parameter::last_segment(&item.ty)
        .filter(|segment| segment.ident == "ConstantMemory");
    let (Some(PathArguments::AngleBracketed(generics)), StaticMutability::None) =
        (segment.map(|segment| &segment.arguments), &item.mutability)
    else {
        return Err(usage());
    };
    let Some(GenericArgument::Type(value)) = generics.args.first() else { return Err(usage()) };
    Ok(value)
}
