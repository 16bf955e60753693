//! The expansion of `#[kernel]`: a launcher, with the body and the entries nested inside it.

use crate::contract::Contract;
use crate::parameter::Parameter;
use crate::{entry, fingerprint, handle, is_named, observe, scope};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, FnArg, GenericParam, ItemFn, Result, ReturnType, Signature, Token};

/// The name that the user's function has inside the launcher.
pub const BODY: &str = "__kernel_body";

pub fn expand(
    arguments: TokenStream,
    function: ItemFn,
    source: TokenStream,
) -> Result<TokenStream> {
    let ItemFn { attrs, vis, sig, mut block, .. } = function;
    let Options { is_handle, context, list } = parse_arguments.parse2(arguments)?;
    check_signature(&sig)?;
    let contract = Contract::parse(&attrs)?;
    let parameters = sig.inputs.iter().map(Parameter::parse).collect::<Result<Vec<_>>>()?;
    if let Some(constant) = parameters.iter().find(|found| found.is_grid_constant() && !is_handle) {
        return Err(Error::new_spanned(&constant.name, "only a handle takes a `#[grid_constant]`"));
    }

    // The launch attributes stay on the body, where they do nothing, so their imports count as used.
    let (body_attrs, launcher_attrs): (Vec<_>, Vec<_>) = attrs.iter().partition(|attribute| {
        is_named(attribute, "launch_bounds") || is_named(attribute, "launch_contract")
    });
    let fingerprint = fingerprint::expression(source, &body_attrs, &parameters, &contract);
    let body_name = format_ident!("{BODY}");
    let mut body_signature = Signature { ident: body_name.clone(), ..sig.clone() };
    for input in &mut body_signature.inputs {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attribute| !is_named(attribute, "grid_constant"));
        }
    }
    let context = context.map(|name| match contract.domain {
        Some(domain) if contract.is_narrow => Ok((name, domain)),
        _ => Err(Error::new(
            name.span(),
            "a launch context needs a contract with `coordinates = u32`",
        )),
    });
    observe::slice_reads(&sig, &mut block);
    let body = scope::with_scope(&block, contract.domain == Some(1), context.transpose()?);

    let (raw_names, raw_types): (Vec<_>, Vec<_>) =
        parameters.iter().flat_map(Parameter::raw).unzip();
    let lifetime = Ident::new("_launch", Span::mixed_site());
    let rebuilt = parameters.iter().map(|parameter| parameter.rebuild(&lifetime));
    let entries = entry::define(list, &sig, &raw_types, &contract, &fingerprint)?;

    let (name, kernel) = (&sig.ident, sig.ident.unraw().to_string());
    let generics: Vec<_> = sig.generics.type_params().collect();
    let types: Vec<_> = generics.iter().map(|parameter| &parameter.ident).collect();
    let predicates = sig.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let where_clause = quote!(where #(#types: 'static,)* #(#predicates,)*);

    let [launcher, config, call, launch] =
        ["launcher", "config", "call", "launch"].map(|name| Ident::new(name, Span::mixed_site()));
    let is_unsafe = matches!(sig.safety, syn::Safety::Unsafe(_));
    let unsafety = (is_unsafe || contract.domain.is_none()).then(|| quote!(unsafe));
    let safety_note = (!is_unsafe && contract.domain.is_none()).then(|| {
        quote!(#[doc = "\n# Safety\nThe kernel has no contract, so the launch must have the shape that it expects."])
    });
    let arguments = parameters.iter().map(Parameter::host_argument);
    let lengths = parameters.iter().filter_map(Parameter::measure);
    let checks = contract.checks(&kernel, &config, &parameters)?;
    let loans = parameters.iter().map(|parameter| parameter.lend(&call));

    let items = quote! {
        #(#body_attrs)*
        #[inline(always)]
        #body_signature #body

        // On the host, one copy serves every launcher.
        #[cfg_attr(target_arch = "nvptx64", inline(always))]
        #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
        unsafe fn __thread<#(#generics),*>(#(#raw_names: #raw_types),*) #where_clause {
            let #lifetime = ::cuda_device::__private::Lifetime;
            #[allow(unused_unsafe)]
            unsafe { #body_name::<#(#types),*>(#(#rebuilt),*) }
        }

        #entries
    };
    if is_handle {
        let instance = handle::instance(&sig, &parameters, &contract, &where_clause)?;
        return Ok(quote! {
            #(#launcher_attrs)*
            #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
            #vis fn #name<#(#generics,)* __Target: ::cuda_device::ext::Target>() -> ::cuda_device::ext::Instance
            #where_clause {
                #items
                #instance
            }
        });
    }

    Ok(quote! {
        #(#launcher_attrs)*
        #safety_note
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations)]
        #vis #unsafety fn #name<#(#generics,)* __L: ::cuda_device::ext::Launcher>(
            #launcher: &__L,
            #config: ::cuda_device::ext::LaunchConfig,
            #(#arguments),*
        ) -> ::core::result::Result<(), __L::Error> #where_clause {
            #items

            #(#lengths)*
            #checks
            #[allow(unused_mut)]
            let mut #call = ::cuda_device::ext::Launcher::begin(#launcher)?;
            #(#loans)*
            if #config.grid.contains(&0) {
                return ::core::result::Result::Ok(());
            }
            let #launch = ::cuda_device::ext::Launch {
                package: ::core::env!("CARGO_PKG_NAME"),
                kernel: #kernel,
                entry: __entry(::core::any::TypeId::of::<(#(#types,)*)>()),
                fingerprint: <(#(#types,)*) as __Signature>::FINGERPRINT,
                code: ::core::option::Option::None,
                config: #config,
                parameters: &mut ::cuda_device::__private::parameters([
                    #(((&raw const #raw_names).cast(), ::core::mem::size_of_val(&#raw_names))),*
                ]),
            };
            unsafe {
                <__L as ::cuda_device::ext::Launcher>::launch(#call, #launch, || {
                    __thread::<#(#types),*>(#(#raw_names),*)
                })
            }
        }
    })
}

/// What stands in `#[kernel(..)]`.
struct Options {
    /// Whether the host gets an `Instance`, in place of a launcher.
    is_handle: bool,
    /// The name in `launch_context = name`.
    context: Option<Ident>,
    /// The types to compile for the GPU.
    list: TokenStream,
}

fn parse_arguments(input: ParseStream) -> Result<Options> {
    syn::custom_keyword!(handle);
    let is_handle = input.parse::<Option<handle>>()?.is_some();
    if is_handle {
        input.parse::<Option<Token![,]>>()?;
    }
    if !input.peek2(Token![=]) {
        return Ok(Options { is_handle, context: None, list: input.parse()? });
    }
    let key: Ident = input.parse()?;
    if key != "launch_context" {
        return Err(Error::new(key.span(), "expected `launch_context = name`, or types"));
    }
    let (_, name, _): (Token![=], _, Option<Token![,]>) =
        (input.parse()?, input.parse()?, input.parse()?);
    Ok(Options { is_handle, context: Some(name), list: input.parse()? })
}

fn check_signature(signature: &Signature) -> Result<()> {
    if let ReturnType::Type(_, ty) = &signature.output {
        return Err(Error::new_spanned(ty, "a kernel returns nothing; write to a `DisjointSlice`"));
    }
    if let Some(keyword) = &signature.asyncness {
        return Err(Error::new_spanned(keyword, "a kernel cannot be async"));
    }
    match signature.generics.params.iter().find(|param| !matches!(param, GenericParam::Type(_))) {
        Some(param) => Err(Error::new_spanned(param, "a kernel can be generic over types only")),
        None => Ok(()),
    }
}
