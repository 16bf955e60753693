//! The host's side of a kernel with `#[handle]`: an `Instance` that stands for it with its types filled in.

use crate::instance;
use crate::kernel::Kernel;
use crate::launcher::locals;
use crate::parameter::Parameter;
use proc_macro2::TokenStream;
use quote::quote;
use syn::punctuated::Punctuated;
use syn::{Attribute, Error, Meta, Result, Token, Type};

/// The function that gives the `Instance`, with the `items` of the kernel's threads nested in it.
pub fn define(kernel: &Kernel, attribute: &Attribute, items: &TokenStream) -> Result<TokenStream> {
    let Kernel { function, generics, parameters, contract, .. } = kernel;
    let (visibility, ident, name) = (&function.vis, kernel.ident(), kernel.name());
    let (declared, types, predicates) =
        (generics.declared(), generics.types(), generics.predicates());
    let bounds = quote!(#(#types: 'static,)* #predicates);
    let (attributes, instances) = (kernel.host_attributes(), instances(kernel, attribute)?);

    let [config, rest] = locals(["config", "rest"]);
    let (shape_check, requirements) =
        (contract.shape_check(&name, &config), contract.requirements(&name, parameters)?);
    let kinds = parameters.iter().map(Parameter::declared).collect::<Result<Vec<_>>>()?;
    let (raw_names, raw_types) = kernel.raw_parameters();
    let takes = parameters.iter().flat_map(|parameter| {
        let take = if parameter.is_grid_constant() { quote!(borrow_next) } else { quote!(take) };
        vec![take; parameter.raw().len()]
    });
    let unpack = quote!(#(let #raw_names: #raw_types = unsafe { #rest.#takes() };)*);
    // Only `requires` reads the arguments.
    let unpack_for_checks = (!requirements.is_empty()).then_some(&unpack);

    Ok(quote! {
        #(#attributes)*
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #visibility fn #ident<#declared __Target: ::cuda_device::ext::Target>() -> ::cuda_device::ext::Instance
        where #bounds {
            #items

            // The compiler folds these tests away, so a program links only the kernels that it can launch.
            fn __entry_name(__types: ::core::any::TypeId) -> ::core::option::Option<&'static str> {
                macro_rules! __instance {
                    ($($ty:ty),*) => {
                        if __types == ::core::any::TypeId::of::<($($ty,)*)>() {
                            let name = ::cuda_device::__private::handle_entry!(#ident::<$($ty),*>);
                            return ::core::option::Option::Some(name);
                        }
                    };
                }
                #(#instances)*
                ::core::option::Option::None
            }

            #[allow(unused_mut, unused_variables, clippy::extra_unused_type_parameters)]
            unsafe fn __check<#declared>(
                #config: ::cuda_device::ext::LaunchConfig,
                mut #rest: ::cuda_device::ext::Parameters,
            ) -> ::core::result::Result<(), ::cuda_device::ext::LaunchError> where #bounds {
                #unpack_for_checks
                #shape_check?;
                #requirements
                ::core::result::Result::Ok(())
            }

            struct __Kernel;

            impl ::cuda_device::ext::KernelName for __Kernel {
                const PACKAGE: &'static str = ::core::env!("CARGO_PKG_NAME");
                const KERNEL: &'static str = #name;
            }

            ::cuda_device::ext::Instance::new::<__Kernel, __Target>(
                __entry_name(::core::any::TypeId::of::<(#(#types,)*)>()),
                __Constants::<#(#types),*>::FINGERPRINT,
                const { &[#(#kinds),*] },
                __check::<#(#types),*>,
                <__Target as ::cuda_device::ext::Target>::on_host(&|mut #rest: ::cuda_device::ext::Parameters| {
                    #unpack
                    unsafe { __thread::<#(#types),*>(#(#raw_names),*) }
                }),
            )
        }
    })
}

/// One call of `__instance!` for each item of `#[handle(..)]`.
fn instances(kernel: &Kernel, attribute: &Attribute) -> Result<Vec<TokenStream>> {
    let list = match &attribute.meta {
        Meta::Path(_) => Vec::new(),
        _ => Vec::from_iter(
            attribute.parse_args_with(Punctuated::<Type, Token![,]>::parse_terminated)?,
        ),
    };
    if !kernel.options.list.is_empty() || list.is_empty() && kernel.generics.len() > 0 {
        let usage = "a generic handle lists its types here, as in `#[handle(f32, i32)]`";
        return Err(Error::new_spanned(attribute, usage));
    }
    instance::calls(&list, kernel)
}
