//! Names the instances of a kernel that are compiled for the GPU.
//!
//! In the build of the PTX, an instance is a static that points to the kernel's `__entry` for those arguments.
//! `warpwright-build` gives that function the name of the static.

use crate::kernel::Kernel;
use crate::launcher;
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Error, ExprPath, GenericArgument, Path, PathArguments, Result, Type};

/// Expands `instance!(path::kernel::<arguments>)`. On the host it records the instance, for launches to find.
pub fn line(ExprPath { mut path, .. }: ExprPath) -> Result<TokenStream> {
    let last = path.segments.last_mut().expect("a path has a segment");
    let (mut arguments, mut words) = (Vec::new(), last.ident.to_token_stream());
    last.ident = launcher::type_name(&last.ident);
    if let PathArguments::AngleBracketed(list) = &mut last.arguments {
        arguments.extend(&mut list.args);
    }

    // A closure's type has no name, so it is inferred from a function that returns it.
    let (mut generics, mut makers, mut maker_types) = (Vec::new(), Vec::new(), Vec::new());
    for (i, argument) in arguments.into_iter().enumerate() {
        let Some(maker) = returned_by(argument)? else {
            words.extend(quote!(, #argument));
            continue;
        };
        words.extend(quote!(, #maker));
        let (function, inputs) = (format_ident!("__Maker{i}"), format_ident!("__Inputs{i}"));
        generics.push(quote!(#inputs, #function: ::cuda_device::__private::Returns<#inputs>));
        *argument = syn::parse_quote!(#function::Output);
        makers.push(maker);
        maker_types.push(function);
    }

    let name = entry_name(words);
    let export = export(&name, quote!(__LISTED));
    Ok(quote! {
        const _: () = {
            const fn __list<#(#generics),*>(#(_: &#maker_types),*) -> ::cuda_device::__private::Listed
            where #path: ::cuda_device::__private::Kernel {
                let place = ::cuda_device::__private::fingerprint(0, ::core::module_path!(), ::core::file!(), &[]);
                ::cuda_device::__private::Listed::of::<#path>(::core::env!("CARGO_PKG_NAME"), #name, place)
            }
            #[allow(dead_code)]
            const __LISTED: ::cuda_device::__private::Listed = __list(#(&#makers),*);
            #export
            #[cfg(not(target_arch = "nvptx64"))]
            ::cuda_device::__private::submit!(__LISTED);
        };
    })
}

/// The function in an argument such as `returned_by!(function)`.
fn returned_by(argument: &GenericArgument) -> Result<Option<Path>> {
    match argument {
        GenericArgument::Type(Type::Macro(call)) if call.mac.path.is_ident("returned_by") => {
            call.mac.parse_body().map(Some)
        }
        _ => Ok(None),
    }
}

/// Expands `handle_entry!(kernel::<types>)`, which stands beside that kernel's `__entry`. Its value is the entry's name.
pub fn of_handle(ExprPath { path, .. }: ExprPath) -> TokenStream {
    let last = path.segments.last().expect("a path has a segment");
    let (kernel, arguments) = (&last.ident, &last.arguments);
    let types = match arguments {
        PathArguments::AngleBracketed(list) => Some(&list.args),
        _ => None,
    };
    let name = entry_name(quote!(#kernel, #types));
    let entry = quote!(__entry #arguments as *const ());
    let export =
        export(&name, quote!(::cuda_device::__private::Listed { entry: #entry, place: 0 }));
    quote!({ #export #name })
}

fn export(name: &str, listed: TokenStream) -> Option<TokenStream> {
    let symbol = format!("warpwright.instance.{name}");
    // A dependency's kernels have PTX of their own, and their names may clash with this crate's.
    std::env::var_os("CARGO_PRIMARY_PACKAGE").map(|_| {
        quote! {
            #[cfg(target_arch = "nvptx64")]
            #[unsafe(export_name = #symbol)]
            static __INSTANCE: ::cuda_device::__private::Listed = #listed;
        }
    })
}

/// One call of `__instance!(types)` for each item of a kernel's `list`. A kernel that is not generic has one instance.
pub fn calls(list: &[Type], kernel: &Kernel) -> Result<Vec<TokenStream>> {
    let refuse = |message| Err(Error::new_spanned(&list[0], message));
    let call = |item: &Type| match item {
        Type::Macro(call) => {
            let (path, arguments) = (&call.mac.path, &call.mac.tokens);
            let comma = (!arguments.is_empty()).then(|| quote!(,));
            quote!(#path!(__instance #comma #arguments);)
        }
        Type::Tuple(tuple) if kernel.generics.len() > 1 => {
            let types = tuple.elems.iter();
            quote!(__instance!(#(#types),*);)
        }
        ty => quote!(__instance!(#ty);),
    };
    match (kernel.generics.len(), list.is_empty()) {
        (0, true) => Ok(vec![quote!(__instance!();)]),
        (0, false) => refuse("this kernel has no type parameters"),
        (_, false) if !kernel.generics.constants().is_empty() => refuse(
            "a list holds only types. Name each instance of this kernel with `ext::instance!`",
        ),
        _ => Ok(list.iter().map(call).collect()),
    }
}

/// The words of `tokens` joined by underscores, with only the last segment of each path.
fn entry_name(tokens: TokenStream) -> String {
    fn collect(tokens: TokenStream, words: &mut Vec<String>) {
        let mut follows_word = false;
        for token in tokens {
            match &token {
                TokenTree::Group(group) => collect(group.stream(), words),
                TokenTree::Punct(mark) if mark.as_char() == ':' && follows_word => {
                    drop(words.pop())
                }
                TokenTree::Punct(mark) if mark.as_char() == '-' => words.push("minus".into()),
                TokenTree::Punct(_) => {}
                word => words.push(spelled(word.to_string().trim_start_matches("r#"))),
            }
            follows_word = matches!(token, TokenTree::Ident(_));
        }
    }
    let mut words = Vec::new();
    collect(tokens, &mut words);
    words.join("_")
}

/// `word` in the letters that PTX allows in a name.
fn spelled(word: &str) -> String {
    let letter = |letter: char| match letter {
        '-' => "minus_".to_owned(),
        _ if letter.is_ascii_alphanumeric() || letter == '_' => letter.to_string(),
        _ => format!("u{:x}", u32::from(letter)),
    };
    word.chars().map(letter).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_the_last_segment_of_each_type() {
        assert_eq!(entry_name(quote!(add)), "add");
        assert_eq!(entry_name(quote!(cast, ::half::f16, u8)), "cast_f16_u8");
        assert_eq!(entry_name(quote!(scan, ops::Pair<f32, [u8; 4]>)), "scan_Pair_f32_u8_4");
    }

    #[test]
    fn constants_keep_their_signs_and_are_spelled_in_ascii() {
        assert_eq!(entry_name(quote!(shift, -3, true, 'é')), "shift_minus_3_true_u27ue9u27");
    }
}
