//! The PTX entries of a kernel: one for each listed instance.

use crate::contract::Contract;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, LitInt, Result, Signature, Token, Type};

/// Defines `__entry`, which maps the `TypeId` of a tuple of type arguments to the name of their
/// entry. On the GPU its body also holds the entries, each of which calls `__thread`.
pub fn define(
    list: TokenStream,
    signature: &Signature,
    raw_types: &[TokenStream],
    contract: &Contract,
    fingerprint: &TokenStream,
) -> Result<TokenStream> {
    let kernel = &signature.ident;
    let generics: Vec<_> = signature.generics.type_params().map(|param| &param.ident).collect();
    let instances = instances(list, kernel, generics.len())?;
    let (impl_generics, _, where_clause) = signature.generics.split_for_impl();
    let (max_threads, min_blocks) = (contract.max_threads(), contract.min_blocks());
    let shared_bytes = contract.least_shared_bytes();
    let (count, types) = (raw_types.len(), numbered("P", raw_types.len()));
    Ok(quote! {
        // An entry is not generic, so it names its parameters' types through this trait.
        #[allow(dead_code)]
        trait __Signature {
            const MAX_THREADS: u32;
            const MIN_BLOCKS: u32;
            const SHARED_BYTES: u32;
            const FINGERPRINT: u64;
            #(type #types;)*
        }
        impl #impl_generics __Signature for (#(#generics,)*) #where_clause {
            const MAX_THREADS: u32 = #max_threads;
            const MIN_BLOCKS: u32 = #min_blocks;
            const SHARED_BYTES: u32 = #shared_bytes;
            const FINGERPRINT: u64 = #fingerprint;
            #(type #types = #raw_types;)*
        }

        fn __entry(__types: ::core::any::TypeId) -> ::core::option::Option<&'static str> {
            macro_rules! __instance {
                ($($ty:ty),*) => {
                    if __types == ::core::any::TypeId::of::<($($ty,)*)>() {
                        let name = ::cuda_device::__private::instance!(#kernel #count $($ty),*);
                        return ::core::option::Option::Some(name);
                    }
                };
            }
            #(#instances)*
            ::core::option::Option::None
        }
    })
}

/// Expands `instance!(kernel parameter_count types..)`: one entry, and its name as the value.
pub fn instance(input: ParseStream) -> Result<TokenStream> {
    let kernel: Ident = input.parse()?;
    let count = input.parse::<LitInt>()?.base10_parse()?;
    let arguments: Vec<_> = input.parse_terminated(Type::parse, Token![,])?.into_iter().collect();
    let name = name(quote!(#kernel #(, #arguments)*));
    // A dependency's kernels have PTX of their own, and their names may clash with this crate's.
    if std::env::var_os("CARGO_PRIMARY_PACKAGE").is_none() {
        return Ok(quote!(#name));
    }
    // `warpwright-build` reads each entry's kernel, bounds and fingerprint from its call to this symbol.
    let marker = format!("warpwright.entry.{}", kernel.unraw());
    let signature = quote!(<(#(#arguments,)*) as __Signature>);
    let (values, types) = (numbered("__p", count), numbered("P", count));
    Ok(quote!({
        #[cfg(target_arch = "nvptx64")]
        #[unsafe(export_name = #name)]
        unsafe extern "ptx-kernel" fn __ptx_entry(#(#values: #signature::#types),*) {
            unsafe extern "C" {
                #[link_name = #marker]
                fn __mark(max_threads: u32, min_blocks: u32, shared_bytes: u32, fingerprint: u64);
            }
            unsafe {
                __mark(#signature::MAX_THREADS, #signature::MIN_BLOCKS, #signature::SHARED_BYTES, #signature::FINGERPRINT);
                __thread::<#(#arguments),*>(#(#values),*)
            }
        }
        #name
    }))
}

fn numbered(prefix: &str, count: usize) -> Vec<Ident> {
    (0..count).map(|i| format_ident!("{prefix}{i}")).collect()
}

/// One call of `__instance!` for each item of `#[kernel(..)]`.
fn instances(
    list: TokenStream,
    kernel: &Ident,
    type_parameters: usize,
) -> Result<Vec<TokenStream>> {
    let list = Punctuated::<Type, Token![,]>::parse_terminated.parse2(list)?;
    match (type_parameters, list.is_empty()) {
        (0, true) => return Ok(vec![quote!(__instance!();)]),
        (0, false) => return Err(Error::new_spanned(list, "this kernel has no type parameters")),
        (_, true) => {
            let missing = "a generic kernel lists its types, as in `#[kernel(f32, i32)]`";
            return Err(Error::new_spanned(kernel, missing));
        }
        (_, false) => {}
    }
    let instance = |item: &Type| match item {
        Type::Macro(call) => {
            let (path, arguments) = (&call.mac.path, &call.mac.tokens);
            let comma = (!arguments.is_empty()).then(|| quote!(,));
            quote!(#path!(__instance #comma #arguments);)
        }
        Type::Tuple(tuple) if type_parameters > 1 => {
            let types = tuple.elems.iter();
            quote!(__instance!(#(#types),*);)
        }
        ty => quote!(__instance!(#ty);),
    };
    Ok(list.iter().map(instance).collect())
}

/// The words of `tokens` joined by underscores, with only the last segment of each path.
fn name(tokens: TokenStream) -> String {
    fn collect(tokens: TokenStream, words: &mut Vec<String>) {
        let mut follows_word = false;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => collect(group.stream(), words),
                TokenTree::Punct(mark) if mark.as_char() == ':' && follows_word => {
                    drop(words.pop())
                }
                TokenTree::Punct(_) => {}
                word => words.push(word.to_string().trim_start_matches("r#").to_owned()),
            }
            follows_word = matches!(token, TokenTree::Ident(_));
        }
    }
    let mut words = Vec::new();
    collect(tokens, &mut words);
    words.join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_the_last_segment_of_each_type() {
        assert_eq!(name(quote!(add)), "add");
        assert_eq!(name(quote!(cast, ::half::f16, u8)), "cast_f16_u8");
        assert_eq!(name(quote!(scan, ops::Pair<f32, [u8; 4]>)), "scan_Pair_f32_u8_4");
    }
}
