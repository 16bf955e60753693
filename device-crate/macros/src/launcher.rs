//! The host's side of a `#[kernel]`: a function that checks the contract, borrows the buffers and launches.
//!
//! Beside it stands a hidden type with the kernel's generic parameters. `instance!` and `#[cuda_module]` reach the
//! kernel through that type.

use crate::instance;
use crate::kernel::Kernel;
use crate::observe::Indexing;
use crate::parameter::Parameter;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Error, Result, Safety};

/// The name of the hidden type. The error for a missing instance knows this prefix too.
pub fn type_name(kernel: &Ident) -> Ident {
    format_ident!("__kernel_{}", kernel.unraw(), span = kernel.span())
}

/// How a launch is called, by the kernel's own launcher and by its module's. The launcher's type is `__L`.
pub struct Interface {
    /// `unsafe`, unless a launch is safe.
    pub unsafety: Option<TokenStream>,
    /// The docs of what makes it unsafe, besides what the kernel's own docs say.
    pub safety_docs: TokenStream,
    /// The kernel's arguments, as a signature declares them.
    pub arguments: TokenStream,
    /// The same arguments, as a call passes them on.
    pub names: TokenStream,
    /// The bounds of an unsafe launch, which takes any values that are `Copy`.
    pub lenient_bounds: TokenStream,
    /// The bounds of this launch.
    pub bounds: TokenStream,
}

impl Interface {
    pub fn of(kernel: &Kernel) -> Self {
        let Kernel { parameters, generics, .. } = kernel;
        let duties = duties(kernel);
        let is_marked = matches!(kernel.function.sig.safety, Safety::Unsafe(_));
        let is_unsafe = is_marked || !duties.is_empty();
        let heading = if is_marked { "\n" } else { "\n# Safety\n" };
        let safety_docs = is_unsafe.then(|| format!("{heading}{}{VALUES_DUTY}", duties.concat()));
        let safety_docs = safety_docs.iter();

        // With `for<'_>`, a bound that is false fails the call and not the kernel's definition.
        let values: Vec<_> = parameters.iter().filter_map(Parameter::value_type).collect();
        let predicates = generics.predicates();
        let lenient_bounds = quote!(#predicates #(for<'__any> #values: ::core::marker::Copy,)*);
        let plain =
            (!is_unsafe).then(|| quote!(#(for<'__any> #values: ::cuda_device::ext::PlainValue,)*));
        let (arguments, names) = (
            parameters.iter().map(Parameter::host_argument),
            parameters.iter().map(|one| &one.name),
        );
        Self {
            unsafety: is_unsafe.then(|| quote!(unsafe)),
            safety_docs: quote!(#(#[doc = #safety_docs])*),
            arguments: quote!(#(#arguments),*),
            names: quote!(#(#names),*),
            bounds: quote!(#lenient_bounds #plain),
            lenient_bounds,
        }
    }
}

/// What every unsafe launch asks of the arguments that it copies.
pub const VALUES_DUTY: &str = "Every thread gets a copy of each value that is passed, so what a value refers to must be \
    valid on the device, and safe for the threads to share. Its type is `repr(C)`, or one compiler built both the host \
    and the PTX.";

/// A sentence for each thing that a launch of `kernel` cannot check.
fn duties(kernel: &Kernel) -> Vec<&'static str> {
    let has = |test: fn(&Parameter) -> bool| kernel.parameters.iter().any(test);
    let duties = [
        (
            kernel.contract.domain.is_none(),
            "The kernel has no contract, so the launch must have the shape that it expects. ",
        ),
        (
            has(Parameter::is_pointer),
            "Each pointer must be valid for what the kernel does with it, until the kernel has run. ",
        ),
        (
            has(Parameter::is_mutable_slice),
            "Every thread holds the same `&mut` slice, so the launch must have just one thread. ",
        ),
        (kernel.generics.has_closure(), "A closure passes its captures as values. "),
        (
            kernel.options.indexing == Indexing::Unchecked,
            "A GPU does not check the indices of the kernel's slices, so they must be in bounds. ",
        ),
    ];
    duties.into_iter().filter_map(|(applies, duty)| applies.then_some(duty)).collect()
}

/// The hidden type, and the launcher with the `items` of the kernel's threads nested in it.
pub fn define(kernel: &Kernel, items: &TokenStream) -> Result<TokenStream> {
    let Kernel { function, generics, parameters, .. } = kernel;
    if let Some(constant) = parameters.iter().find(|parameter| parameter.is_grid_constant()) {
        return Err(Error::new_spanned(&constant.name, "only a handle takes a `#[grid_constant]`"));
    }
    let (visibility, ident, name) = (&function.vis, kernel.ident(), kernel.name());
    let (declared, marker_type, arguments) =
        (generics.declared(), generics.marker_type(), generics.arguments());
    let (hidden, predicates) = (type_name(ident), generics.predicates());
    let interface = Interface::of(kernel);
    let Interface { unsafety, safety_docs, arguments: host_arguments, names, bounds, .. } =
        &interface;
    let (attributes, launch) = (kernel.host_attributes(), launch(kernel, &interface)?);
    let [launcher, config] = locals(["launcher", "config"]);
    let shape_check = kernel.contract.shape_check(&name, &config);
    let instances = instance::calls(&kernel.options.list, kernel)?;

    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, non_upper_case_globals, dead_code, clippy::type_complexity)]
        #visibility struct #hidden #marker_type;

        #(#attributes)*
        #safety_docs
        #[allow(non_local_definitions, clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #visibility #unsafety fn #ident<#declared __L: ::cuda_device::ext::Launcher>(
            #launcher: &__L,
            #config: ::cuda_device::ext::LaunchConfig,
            #host_arguments
        ) -> ::core::result::Result<(), __L::Error> where #bounds {
            #items

            unsafe impl<#declared> ::cuda_device::__private::Kernel for #hidden<#arguments> where #predicates {
                const PACKAGE: &'static str = ::core::env!("CARGO_PKG_NAME");
                const MODULE: &'static str = ::core::module_path!();
                const NAME: &'static str = #name;
                const FINGERPRINT: u64 = __Constants::<#arguments>::FINGERPRINT;
                #[cfg(target_arch = "nvptx64")]
                const ENTRY: *const () = __entry::<#arguments> as *const ();

                fn check_shape(
                    #config: ::cuda_device::ext::LaunchConfig,
                ) -> ::core::result::Result<(), ::cuda_device::ext::LaunchError> {
                    #shape_check
                }
            }

            impl<#declared> #hidden<#arguments> where #predicates {
                #launch
            }

            #[allow(unused_macros)]
            macro_rules! __instance {
                ($($ty:ty),*) => { ::cuda_device::ext::instance!(#ident::<$($ty),*>); };
            }
            #(#instances)*

            unsafe { #hidden::<#arguments>::launch(#launcher, #config, #names) }
        }
    })
}

/// The hidden type's function that does the work of a launch.
fn launch(kernel: &Kernel, interface: &Interface) -> Result<TokenStream> {
    let Kernel { parameters, contract, generics, .. } = kernel;
    let Interface { arguments: host_arguments, lenient_bounds, .. } = interface;
    let [launcher, config, call, addresses] = locals(["launcher", "config", "call", "addresses"]);
    let (arguments, (raw_names, _)) = (generics.arguments(), kernel.raw_parameters());
    let preparations = parameters.iter().filter_map(Parameter::prepare);
    let requirements = contract.requirements(&kernel.name(), parameters)?;
    let loans = parameters.iter().map(|parameter| parameter.lend(&call));
    Ok(quote! {
        #[doc(hidden)]
        pub unsafe fn launch<__L: ::cuda_device::ext::Launcher>(
            #launcher: &__L,
            #config: ::cuda_device::ext::LaunchConfig,
            #host_arguments
        ) -> ::core::result::Result<(), __L::Error> where #lenient_bounds {
            #(#preparations)*
            <Self as ::cuda_device::__private::Kernel>::check_shape(#config)?;
            #requirements
            #[allow(unused_mut)]
            let mut #call = ::cuda_device::ext::Launcher::begin(#launcher)?;
            #(#loans)*
            if #config.grid.contains(&0) {
                return ::core::result::Result::Ok(());
            }
            let #addresses = &mut ::cuda_device::__private::parameters([
                #(((&raw const #raw_names).cast(), ::core::mem::size_of_val(&#raw_names))),*
            ]);
            unsafe {
                <__L as ::cuda_device::ext::Launcher>::launch(
                    #call,
                    ::cuda_device::__private::describe::<Self>(#config, #addresses),
                    || __thread::<#arguments>(#(#raw_names),*),
                )
            }
        }
    })
}

/// Names that cannot clash with a kernel's parameters.
pub fn locals<const N: usize>(names: [&str; N]) -> [Ident; N] {
    names.map(|name| Ident::new(name, Span::mixed_site()))
}
