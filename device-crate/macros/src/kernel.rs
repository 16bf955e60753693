//! Reads a `#[kernel]` function, and writes the code that its threads run.
//!
//! That code is nested inside the host's function for the kernel, which is a [launcher](crate::launcher) or a
//! [handle](crate::handle).

use crate::contract::Contract;
use crate::generics::Generics;
use crate::observe::Indexing;
use crate::parameter::Parameter;
use crate::{fingerprint, handle, is_named, launcher, observe, scope, unroll};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{Attribute, Error, FnArg, ItemFn, Result, ReturnType, Signature, Token, Type};

/// The name that the user's function has inside the host's.
pub const BODY: &str = "__kernel_body";

/// The attributes that `#[kernel]` reads.
const COMPANIONS: [&str; 3] = ["launch_bounds", "launch_contract", "handle"];

pub fn expand(options: Options, function: ItemFn, source: TokenStream) -> Result<TokenStream> {
    let kernel = Kernel::parse(options, function)?;
    let (constants, code) = (kernel.constants(source), kernel.thread_and_entry()?);
    let items = quote!(#constants #code);
    match kernel.handle() {
        Some(attribute) => handle::define(&kernel, attribute, &items),
        None => launcher::define(&kernel, &items),
    }
}

/// What stands in `#[kernel(..)]`.
#[derive(Default)]
pub struct Options {
    /// The name in `launch_context = name`.
    context: Option<Ident>,
    pub indexing: Indexing,
    /// The types to compile for the GPU.
    pub list: Vec<Type>,
}

impl Parse for Options {
    fn parse(input: ParseStream) -> Result<Self> {
        syn::custom_keyword!(launch_context);
        syn::custom_keyword!(unchecked_indexing);
        let mut options = Self::default();
        while !input.is_empty() {
            if input.parse::<Option<unchecked_indexing>>()?.is_some() {
                options.indexing = Indexing::Unchecked;
            } else if input.peek(syn::Ident) && input.peek2(Token![=]) {
                let (_, _, name): (launch_context, Token![=], _) =
                    (input.parse()?, input.parse()?, input.parse()?);
                options.context = Some(name);
            } else {
                options.list.push(input.parse()?);
            }
            if !input.is_empty() {
                input.parse::<Token![,]>()?;
            }
        }
        Ok(options)
    }
}

pub struct Kernel {
    pub function: ItemFn,
    pub options: Options,
    pub generics: Generics,
    pub parameters: Vec<Parameter>,
    pub contract: Contract,
}

impl Kernel {
    pub fn parse(options: Options, function: ItemFn) -> Result<Self> {
        let signature = &function.sig;
        if let ReturnType::Type(_, ty) = &signature.output {
            let message = "a kernel returns nothing; write to a `DisjointSlice`";
            return Err(Error::new_spanned(ty, message));
        }
        if let Some(keyword) = &signature.asyncness {
            return Err(Error::new_spanned(keyword, "a kernel cannot be async"));
        }
        let kernel = Self {
            generics: Generics::parse(&signature.generics)?,
            parameters: signature.inputs.iter().map(Parameter::parse).collect::<Result<_>>()?,
            contract: Contract::parse(&function.attrs)?,
            options,
            function,
        };
        match kernel.parameters.iter().find(|parameter| parameter.is_mutable_slice()) {
            Some(slice) if kernel.contract.domain.is_some() => Err(Error::new_spanned(
                &slice.name,
                "every thread would hold this `&mut`; take a `DisjointSlice` instead",
            )),
            _ => Ok(kernel),
        }
    }

    pub fn ident(&self) -> &Ident {
        &self.function.sig.ident
    }

    pub fn name(&self) -> String {
        self.ident().unraw().to_string()
    }

    /// Its `#[handle]` attribute.
    pub fn handle(&self) -> Option<&Attribute> {
        self.function.attrs.iter().find(|attribute| is_named(attribute, "handle"))
    }

    /// The attributes that belong on the host's function, such as the docs.
    pub fn host_attributes(&self) -> impl Iterator<Item = &Attribute> {
        self.function.attrs.iter().filter(|attribute| !is_companion(attribute))
    }

    /// The names and the types of the entry's parameters.
    pub fn raw_parameters(&self) -> (Vec<Ident>, Vec<TokenStream>) {
        self.parameters.iter().flat_map(Parameter::raw).unzip()
    }

    /// Defines `__Constants`, a type whose constants are the fingerprint and the bounds of each instance.
    fn constants(&self, source: TokenStream) -> TokenStream {
        let Self { generics, contract, .. } = self;
        let (declared, arguments, predicates) =
            (generics.declared(), generics.arguments(), generics.predicates());
        let (marker_type, fingerprint) =
            (generics.marker_type(), fingerprint::expression(self, source));
        let (max_threads, min_blocks) = (contract.max_threads(), contract.min_blocks());
        let shared_bytes = contract.least_shared_bytes();
        quote! {
            struct __Constants #marker_type;

            #[allow(dead_code)]
            impl<#declared> __Constants<#arguments> where #predicates {
                const FINGERPRINT: u64 = #fingerprint;
                const MAX_THREADS: u32 = #max_threads;
                const MIN_BLOCKS: u32 = #min_blocks;
                const SHARED_BYTES: u32 = #shared_bytes;
            }
        }
    }

    /// Defines `__thread`, which runs one thread on the raw parameters. For the GPU it also defines `__entry`, which
    /// becomes a PTX entry for each instance that is [named](crate::instance).
    fn thread_and_entry(&self) -> Result<TokenStream> {
        let (body, body_name) = (self.body()?, format_ident!("{BODY}"));
        let (declared, arguments) = (self.generics.declared(), self.generics.arguments());
        let (predicates, (names, types)) = (self.generics.predicates(), self.raw_parameters());
        let lifetime = Ident::new("_launch", Span::mixed_site());
        let rebuilt = self.parameters.iter().map(|parameter| parameter.rebuild(&lifetime));

        // `warpwright-build` reads each entry's kernel, bounds and fingerprint from its call to this symbol.
        let marker = format!("warpwright.entry.{}", self.name());
        let constants = quote!(__Constants::<#arguments>);
        let entry_names =
            Vec::from_iter(self.parameters.iter().flat_map(Parameter::names_in_entry));
        let alignment = self.contract.shared_alignment().map(
            |bytes| quote!(::cuda_device::__private::align_dynamic_shared::<{ (#bytes) as usize }>();),
        );
        Ok(quote! {
            #body

            // On the host, one copy serves every launcher.
            #[cfg_attr(target_arch = "nvptx64", inline(always))]
            #[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
            unsafe fn __thread<#declared>(#(#names: #types),*) where #predicates {
                let #lifetime = ::cuda_device::__private::Lifetime;
                #alignment
                #[allow(unused_unsafe)]
                unsafe { #body_name::<#arguments>(#(#rebuilt),*) }
            }

            // With `inline`, it is compiled only in a crate that names an instance.
            #[cfg(target_arch = "nvptx64")]
            #[inline]
            #[allow(dead_code, improper_ctypes_definitions)]
            unsafe extern "ptx-kernel" fn __entry<#declared>(#(#entry_names: #types),*) where #predicates {
                unsafe extern "C" {
                    #[link_name = #marker]
                    fn __mark(max_threads: u32, min_blocks: u32, shared_bytes: u32, fingerprint: u64);
                }
                unsafe {
                    __mark(#constants::MAX_THREADS, #constants::MIN_BLOCKS, #constants::SHARED_BYTES, #constants::FINGERPRINT);
                    __thread::<#arguments>(#(#entry_names),*)
                }
            }
        })
    }

    /// The user's function, under the name [`BODY`].
    fn body(&self) -> Result<TokenStream> {
        let ItemFn { attrs, sig, mut block, .. } = self.function.clone();
        // Without `coordinates = u32` a context proves nothing, and so it has no domain.
        let domain = self.contract.domain.filter(|_| self.contract.is_narrow).unwrap_or(0);
        let context = self.options.context.clone().map(|name| (name, domain));
        observe::slice_reads(&sig, &mut block, self.options.indexing);
        unroll::loops(&mut block)?;
        let block = scope::with_scope(&block, self.contract.domain == Some(1), context);

        let mut signature = Signature { ident: format_ident!("{BODY}"), ..sig };
        for input in &mut signature.inputs {
            if let FnArg::Typed(input) = input {
                input.attrs.retain(|attribute| !is_named(attribute, "grid_constant"));
            }
        }
        // The companions do nothing here, but their imports then count as used.
        let companions = attrs.iter().filter(|attribute| is_companion(attribute));
        Ok(quote!(#(#companions)* #[inline(always)] #signature #block))
    }
}

fn is_companion(attribute: &Attribute) -> bool {
    COMPANIONS.iter().any(|name| is_named(attribute, name))
}
