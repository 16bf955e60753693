//! The number that ties a PTX entry to the kernel that it was compiled from.
//!
//! The build of the PTX and the build of the host each compute it, perhaps with different compilers. A launch
//! goes ahead only if they agree.

use crate::is_named;
use crate::kernel::Kernel;
use crate::observe::Indexing;
use crate::parameter::Parameter;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::quote;
use syn::Lit;

/// A constant expression for the fingerprint of one instance of a kernel.
///
/// It covers the `source` from `fn` on, and the launch attributes. The same tokens can mean different things, so it
/// also covers the kernel's place, the layouts of its parameters, and the values of its constants and its contract.
pub fn expression(kernel: &Kernel, source: TokenStream) -> TokenStream {
    let Kernel { parameters, contract, generics, .. } = kernel;
    let attributes = kernel.function.attrs.iter().filter(|attribute| {
        is_named(attribute, "launch_bounds") || is_named(attribute, "launch_contract")
    });
    // These are the compiler's own tokens. How `syn` prints them again may depend on its version.
    let function = source
        .into_iter()
        .skip_while(|token| !matches!(token, TokenTree::Ident(word) if word == "fn"));
    let terms = attributes.filter_map(|attribute| attribute.meta.require_list().ok());
    let mut text = String::new();
    spell(terms.flat_map(|list| list.tokens.clone()).chain(function).collect(), &mut text);
    // This is FNV-1a. The standard library's hash may change from one version to the next.
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let source = text.bytes().fold(0xcbf2_9ce4_8422_2325, step);
    let (types, constants) =
        (parameters.iter().map(Parameter::host_element), contract.constants(parameters));
    let generics = generics.constants().into_iter().map(|constant| &constant.ident);
    let is_unchecked = (kernel.options.indexing == Indexing::Unchecked).then(|| quote!(1));
    quote! {
        ::cuda_device::__private::fingerprint(#source, ::core::module_path!(), ::core::file!(), &[
            #(::core::mem::size_of::<#types>() as u64, ::core::mem::align_of::<#types>() as u64,)*
            #((#constants) as u64,)*
            #(#generics as u64,)*
            #is_unchecked
        ])
    }
}

/// Appends each token to `text`. Unlike `to_string`, this is the same under every compiler.
fn spell(tokens: TokenStream, text: &mut String) {
    for token in tokens {
        match token {
            TokenTree::Group(group) if group.delimiter() == Delimiter::None => {
                spell(group.stream(), text)
            }
            TokenTree::Group(group) => {
                *text += &format!("{:?} ", group.delimiter());
                spell(group.stream(), text);
                *text += "; ";
            }
            TokenTree::Literal(literal) => match Lit::new(literal.clone()) {
                // A doc comment arrives as a string, which the compiler quotes as it likes.
                Lit::Str(string) => *text += &format!("{} ", string.value()),
                _ => *text += &format!("{literal} "),
            },
            word_or_mark => *text += &format!("{word_or_mark} "),
        }
    }
}
