//! The attributes of the kernel language. Use them through `cuda_device`.

mod constant;
mod contract;
mod entry;
mod fingerprint;
mod handle;
mod kernel;
mod observe;
mod parameter;
mod printf;
mod ptx_asm;
mod scope;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Error, ItemFn, ItemStatic, parse_macro_input, parse_quote};

/// Makes a function a kernel: a PTX entry on the GPU, and a typed launcher on the host.
///
/// The launcher has the function's name, and takes a launcher and a `LaunchConfig` before the
/// kernel's own arguments:
///
/// | Parameter | Argument |
/// |---|---|
/// | `&[T]` | `&` a buffer of `T` |
/// | `DisjointSlice<T>` | `&mut` a buffer of `T` |
/// | `DisjointSlice<T, Runtime2DIndex>` and the like | `(&mut buffer, width)` |
/// | `&[DeviceAtomicU32]` and the like | `&mut` a buffer of the integer |
/// | any other type | the value, which must be `bytemuck::NoUninit` |
///
/// The launcher is safe to call if the function is safe and has a [`macro@launch_contract`].
///
/// A generic kernel lists the types to compile for the GPU: `#[kernel(f32, i32)]`, or with two type
/// parameters `#[kernel((f32, u8), (f64, u8))]`. An item may also be a macro call, which keeps a
/// list in one place: `list!(a)` is called as `list!(instance, a)`, and must expand to one
/// `instance!(types);` for each instance.
///
/// `#[kernel(launch_context = name)]`, before any types, binds a `LaunchContext` in the body.
///
/// With `#[kernel(handle)]`, before any types, the host's function takes no arguments and launches nothing. It
/// returns the `ext::Instance` for its types, and its last type parameter is the `ext::Target`. Such a kernel can
/// declare a parameter as `#[grid_constant] table: &Table`. The host passes the value, and the threads read it where
/// it lies, in constant memory. An array in any other parameter moves to slow local memory if it is indexed.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let source = item.clone().into();
    let function = parse_macro_input!(item as ItemFn);
    kernel::expand(arguments.into(), function, source)
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Lets a helper function call `thread::index_1d()` and its like, and lets the checker see the reads of its
/// slices. Other helpers need no attribute.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    let ItemFn { attrs, vis, sig, mut block, .. } = parse_macro_input!(item as ItemFn);
    observe::slice_reads(&sig, &mut block);
    let body = scope::with_scope(&block, false, None);
    quote!(#(#attrs)* #vis #sig #body).into()
}

/// `#[launch_bounds(max_threads)]` or `#[launch_bounds(max_threads, min_blocks)]`: the most threads
/// in a block, and how many such blocks must fit on a multiprocessor at once.
///
/// Together they cap the registers of a thread. Both are constant expressions.
#[proc_macro_attribute]
pub fn launch_bounds(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = proc_macro2::TokenStream::from(arguments);
    defer_to_kernel(parse_quote!(#[::cuda_device::launch_bounds(#arguments)]), item)
}

/// What a launch must satisfy. The launcher checks it first, and returns an error if it fails.
///
/// | Argument | Meaning |
/// |---|---|
/// | `domain = 1`, `2` or `3` | How many axes may be longer than 1. Required |
/// | `block = (x, y, z)` | The exact shape of a block. Required without [`macro@launch_bounds`] |
/// | `dynamic_shared = B`, or `dynamic_shared_range = (least, most)` | The bytes of dynamic shared memory. Without either there is none |
/// | `coordinates = u32` | At most 2^32 threads along an axis, which `launch_context` needs |
/// | `requires = (a.len() == n * 2, ..)` | Comparisons of lengths, scalar parameters and constants, with `+`, `-` and `*` |
#[proc_macro_attribute]
pub fn launch_contract(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = proc_macro2::TokenStream::from(arguments);
    defer_to_kernel(parse_quote!(#[::cuda_device::launch_contract(#arguments)]), item)
}

/// Puts a `static NAME: ConstantMemory<T>` in constant memory, and defines `set_name(launcher, &value)`.
#[proc_macro_attribute]
pub fn constant(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    constant::expand(parse_macro_input!(item as ItemStatic))
        .unwrap_or_else(Error::into_compile_error)
        .into()
}

/// Prints to the host's standard output, as in `gpu_printf!("thread {} has {:.2f}\n", t, x)`.
///
/// A placeholder has C's flags, width and precision, and then a letter: none or `d`, `u`, `x`, `X` or `o`
/// for an integer, `f`, `e` or `g` for a float, `c`, `p`, or `s` for a string literal. A GPU's text appears
/// at the next wait.
#[proc_macro]
pub fn gpu_printf(tokens: TokenStream) -> TokenStream {
    parse_macro_input!(tokens with printf::expand).into()
}

/// Inline PTX in CUDA's style, as in `ptx_asm!("brev.b32 %0, %1;", out("=r") y, in("r") x)`. It is
/// `unsafe`, and panics on the CPU.
///
/// The constraints are `h`, `r`, `l`, `f`, `d` and `n`. The code may touch memory unless it has
/// `options(register_only)`, and is convergent unless it has `options(may_diverge)`.
#[proc_macro]
pub fn ptx_asm(tokens: TokenStream) -> TokenStream {
    parse_macro_input!(tokens with ptx_asm::expand).into()
}

/// One PTX entry of a kernel. `#[kernel]` expands to calls of this.
#[doc(hidden)]
#[proc_macro]
pub fn instance(tokens: TokenStream) -> TokenStream {
    parse_macro_input!(tokens with entry::instance).into()
}

/// `#[kernel]` reads the other attributes, so one that stands before it moves behind it.
fn defer_to_kernel(attribute: Attribute, item: TokenStream) -> TokenStream {
    let mut function = parse_macro_input!(item as ItemFn);
    if function.attrs.iter().any(|other| is_named(other, "kernel")) {
        function.attrs.push(attribute);
    } else if function.sig.ident != kernel::BODY {
        let message = "this attribute belongs on a `#[kernel]` function";
        return Error::new_spanned(&function.sig.ident, message).into_compile_error().into();
    }
    function.into_token_stream().into()
}

fn is_named(attribute: &Attribute, name: &str) -> bool {
    attribute.path().segments.last().is_some_and(|segment| segment.ident == name)
}
