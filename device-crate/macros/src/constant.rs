//! The expansion of `#[constant]`: the static under a name that the host can find, and its setter.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, GenericArgument, ItemStatic, PathArguments, Result, StaticMutability};

pub fn expand(item: ItemStatic) -> Result<TokenStream> {
    let usage = || Error::new_spanned(&item.ty, "expected `static NAME: ConstantMemory<T>`");
    let segment = crate::parameter::last_segment(&item.ty)
        .filter(|segment| segment.ident == "ConstantMemory");
    let (Some(PathArguments::AngleBracketed(generics)), StaticMutability::None) =
        (segment.map(|segment| &segment.arguments), &item.mutability)
    else {
        return Err(usage());
    };
    let Some(GenericArgument::Type(value)) = generics.args.first() else { return Err(usage()) };

    let (name, visibility, package) =
        (&item.ident, &item.vis, std::env::var("CARGO_CRATE_NAME").unwrap_or_default());
    // `warpwright-build` moves what has such a name to constant memory.
    let symbol = format!("warpwright_constant_{package}_{}", name.unraw());
    let setter = format_ident!("set_{}", name.unraw().to_string().to_lowercase());
    let doc = format!(
        "Sets `{name}` for later launches. On a GPU, it first waits for the stream, and for all launches that read constants."
    );
    Ok(quote! {
        #[cfg_attr(target_arch = "nvptx64", unsafe(export_name = #symbol))]
        #item

        #[doc = #doc]
        #[allow(dead_code)]
        #visibility fn #setter<L: ::cuda_device::ext::SetsConstants>(launcher: &L, value: &#value) -> ::core::result::Result<(), L::Error> {
            unsafe { launcher.set_constant(&#name, #symbol, value) }
        }
    })
}
