//! The host's side of `#[kernel(handle)]`: an `Instance` that stands for the kernel with its types filled in.

use crate::contract::Contract;
use crate::parameter::Parameter;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::{Result, Signature};

/// The statements that end in the `Instance`. They follow the kernel's `__thread` and `__entry`.
pub fn instance(
    signature: &Signature,
    parameters: &[Parameter],
    contract: &Contract,
    where_clause: &TokenStream,
) -> Result<TokenStream> {
    let kernel = signature.ident.unraw().to_string();
    let generics: Vec<_> = signature.generics.type_params().collect();
    let types: Vec<_> = generics.iter().map(|parameter| &parameter.ident).collect();
    let [config, rest] = ["config", "rest"].map(|name| Ident::new(name, Span::mixed_site()));
    let checks = contract.checks(&kernel, &config, parameters)?;
    let declared = parameters.iter().map(Parameter::declared).collect::<Result<Vec<_>>>()?;
    let (raw_names, raw_types): (Vec<_>, Vec<_>) =
        parameters.iter().flat_map(Parameter::raw).unzip();
    let takes = parameters.iter().flat_map(|parameter| {
        let take = if parameter.is_grid_constant() { quote!(borrow_next) } else { quote!(take) };
        vec![take; parameter.raw().len()]
    });
    let unpack = quote!(#(let #raw_names: #raw_types = unsafe { #rest.#takes() };)*);
    // Only `requires` reads the arguments.
    let unpack_for_checks = contract.has_requirements().then_some(&unpack);

    Ok(quote! {
        #[allow(unused_mut, unused_variables, clippy::extra_unused_type_parameters)]
        unsafe fn __check<#(#generics),*>(
            #config: ::cuda_device::ext::LaunchConfig,
            mut #rest: ::cuda_device::ext::Parameters,
        ) -> ::core::result::Result<(), ::cuda_device::ext::LaunchError> #where_clause {
            #unpack_for_checks
            #checks
            ::core::result::Result::Ok(())
        }

        struct __Kernel;

        impl ::cuda_device::ext::KernelName for __Kernel {
            const PACKAGE: &'static str = ::core::env!("CARGO_PKG_NAME");
            const KERNEL: &'static str = #kernel;
        }

        ::cuda_device::ext::Instance::new::<__Kernel, __Target>(
            __entry(::core::any::TypeId::of::<(#(#types,)*)>()),
            <(#(#types,)*) as __Signature>::FINGERPRINT,
            const { &[#(#declared),*] },
            __check::<#(#types),*>,
            <__Target as ::cuda_device::ext::Target>::on_host(&|mut #rest: ::cuda_device::ext::Parameters| {
                #unpack
                unsafe { __thread::<#(#types),*>(#(#raw_names),*) }
            }),
        )
    })
}
