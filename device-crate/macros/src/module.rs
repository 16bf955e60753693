//! The expansion of `#[cuda_module]`: `load`, and a `LoadedModule` with a method for each kernel and constant.

use crate::kernel::{Kernel, Options};
use crate::launcher::{self, Interface, VALUES_DUTY, locals};
use crate::{constant, is_named};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Error, Item, ItemFn, ItemMod, ItemStatic, Meta, Result};

pub fn expand(mut module: ItemMod) -> Result<ItemMod> {
    let Some((_, items)) = &mut module.content else {
        return Err(Error::new_spanned(
            module,
            "`#[cuda_module]` needs the module's items in braces",
        ));
    };
    add_loader(items, false);
    Ok(module)
}

/// Gives a module its loader, and so too each module within it that has kernels. Returns whether this one has one.
fn add_loader(items: &mut Vec<Item>, is_nested: bool) -> bool {
    let (mut methods, mut is_parent) = (Vec::new(), false);
    for item in items.iter_mut() {
        match item {
            // A fault in a kernel or a constant is reported by its own attribute.
            Item::Fn(function) => methods.extend(kernel_methods(function)),
            Item::Static(item) => methods.extend(constant_methods(item)),
            Item::Mod(ItemMod { content: Some((_, items)), .. }) => {
                is_parent |= add_loader(items, true)
            }
            _ => {}
        }
    }
    if is_nested && methods.is_empty() && !is_parent {
        return false;
    }
    let from_parent = is_nested.then(|| quote! {
        /// The launchers of this module, which was loaded with the one around it.
        pub fn from_parent(_parent: &super::LoadedModule<__L>) -> ::core::result::Result<Self, __L::Error> {
            ::core::result::Result::Ok(Self(::core::marker::PhantomData))
        }
    });
    items.push(Item::Verbatim(quote! {
        /// The launchers of this module's kernels. Each takes the device whose stream it is to use.
        #[allow(dead_code)]
        pub struct LoadedModule<__L>(::core::marker::PhantomData<fn(&__L)>);

        /// Compiles this module's kernels for `launcher`, so that no launch waits for that. It fails if one has no PTX.
        #[allow(dead_code)]
        pub fn load<__L: ::cuda_device::ext::Launcher>(
            launcher: &__L,
        ) -> ::core::result::Result<LoadedModule<__L>, __L::Error> {
            ::cuda_device::__private::load(launcher, ::core::module_path!())?;
            ::core::result::Result::Ok(LoadedModule(::core::marker::PhantomData))
        }

        #[allow(dead_code, non_snake_case, non_upper_case_globals, clippy::all)]
        impl<__L: ::cuda_device::ext::Launcher> LoadedModule<__L> {
            #from_parent
            #(#methods)*
        }
    }));
    true
}

/// The methods for `function`, if it is a kernel with a launcher.
fn kernel_methods(function: &ItemFn) -> Option<TokenStream> {
    let attribute = function.attrs.iter().find(|attribute| is_named(attribute, "kernel"))?;
    let options = match attribute.meta {
        Meta::Path(_) => Options::default(),
        _ => attribute.parse_args().ok()?,
    };
    let kernel =
        Kernel::parse(options, function.clone()).ok().filter(|kernel| kernel.handle().is_none())?;
    let Interface { unsafety, safety_docs, arguments, names, bounds, lenient_bounds } =
        Interface::of(&kernel);
    let (visibility, ident, name) = (&function.vis, kernel.ident(), kernel.name());
    let (declared, predicates) = (kernel.generics.declared(), kernel.generics.predicates());
    let (hidden, generic_arguments) = (launcher::type_name(ident), kernel.generics.arguments());
    let (conditions, docs) = (named(&function.attrs, "cfg"), named(&function.attrs, "doc"));

    let [launcher, config] = locals(["launcher", "config"]);
    let signature = quote! {
        <#declared>(
            &self,
            #launcher: &__L,
            #config: impl ::core::borrow::Borrow<::cuda_device::ext::LaunchConfig>,
            #arguments
        ) -> ::core::result::Result<(), __L::Error>
    };
    let body = quote!({
        let #config = *::core::borrow::Borrow::borrow(&#config);
        unsafe { #hidden::<#generic_arguments>::launch(#launcher, #config, #names) }
    });
    let with_contract = kernel.contract.domain.map(|_| {
        let (prepare, unchecked) = (format_ident!("prepare_{name}"), format_ident!("{name}_unchecked"));
        let prepare_docs = format!("Returns `config`, if it has the shape that the contract of `{name}` asks for.");
        let unchecked_docs = format!(
            "`{name}`, for values of any `Copy` type. The contract is still checked.\n\n# Safety\nAs for that method. {VALUES_DUTY}"
        );
        quote! {
            #conditions
            #[doc = #prepare_docs]
            #visibility fn #prepare<#declared>(
                &self,
                #config: ::cuda_device::ext::LaunchConfig,
            ) -> ::core::result::Result<::cuda_device::ext::LaunchConfig, __L::Error> where #predicates {
                <#hidden<#generic_arguments> as ::cuda_device::__private::Kernel>::check_shape(#config)?;
                ::core::result::Result::Ok(#config)
            }

            #conditions
            #[doc = #unchecked_docs]
            #visibility unsafe fn #unchecked #signature where #lenient_bounds #body
        }
    });
    Some(quote! {
        #conditions #docs #safety_docs
        #visibility #unsafety fn #ident #signature where #bounds #body

        #with_contract
    })
}

/// The methods that set `item`, if it is a constant.
fn constant_methods(item: &ItemStatic) -> Option<TokenStream> {
    item.attrs.iter().find(|attribute| is_named(attribute, "constant"))?;
    let (setter, value) = (constant::setter_name(item), constant::value_type(item).ok()?);
    let (conditions, docs) = (named(&item.attrs, "cfg"), constant::setter_docs(item));
    // Setting a constant always waits, so the two forms are the same.
    let methods = [setter.clone(), format_ident!("{setter}_blocking")].map(|method| {
        quote! {
            #conditions
            #[doc = #docs]
            pub fn #method(&self, launcher: &__L, value: &#value) -> ::core::result::Result<(), __L::Error>
            where __L: ::cuda_device::ext::SetsConstants {
                #setter(launcher, value)
            }
        }
    });
    Some(quote!(#(#methods)*))
}

fn named(attributes: &[Attribute], name: &str) -> TokenStream {
    let attributes = attributes.iter().filter(|attribute| is_named(attribute, name));
    quote!(#(#attributes)*)
}
