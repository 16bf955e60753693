//! The attributes of the kernel language. Use them through `cuda_device`.

mod constant;
mod contract;
mod fingerprint;
mod generics;
mod handle;
mod instance;
mod kernel;
mod launcher;
mod module;
mod observe;
mod parameter;
mod printf;
mod ptx_asm;
mod scope;
mod unroll;

use proc_macro::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Error, Item, ItemFn, ItemStatic, parse_macro_input, parse_quote};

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
/// | `*const T` or `*mut T` | `&` or `&mut` a buffer of `T`, or a raw address |
/// | `Uniform<T>` | a `T` |
/// | any other `Copy` type | the value |
///
/// The launcher is safe to call if the function is safe and has a [`macro@launch_contract`]. It then takes only values
/// that are `bytemuck::NoUninit`. It is `unsafe` if the kernel takes a pointer, a closure or a `&mut [T]`.
///
/// A kernel may be generic over types, constants and closures. The CPU runs any instance. A GPU runs those that
/// [`instance!`] names, and those in the kernel's list of types: `#[kernel(f32, i32)]`, or with two type parameters
/// `#[kernel((f32, u8), (f64, u8))]`. An item may also be a macro call, which keeps a list in one place: `list!(a)` is
/// called as `list!(each, a)`, and must expand to one `each!(types);` for each instance.
///
/// | Option | Meaning |
/// |---|---|
/// | `launch_context = name` | Binds a `LaunchContext` in the body |
/// | `unchecked_indexing` | A GPU does not check `slice[i]` on the kernel's own parameters. The launcher is `unsafe` |
///
/// In the body, `#[unroll(N)]` on a `while` loop repeats its body `N` times in each turn. A loop whose turns can be
/// counted is unrolled whole, with or without `#[unroll]`.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let source = item.clone().into();
    let (options, function) = (parse_macro_input!(arguments), parse_macro_input!(item));
    kernel::expand(options, function, source).unwrap_or_else(Error::into_compile_error).into()
}

/// Gives an inline module a function `load(&device)`, and a `LoadedModule` that it returns.
///
/// | Method of `LoadedModule` | For |
/// |---|---|
/// | `name(&device, config, ..)` | Each kernel. It is that kernel's launcher |
/// | `prepare_name(config)` | Each kernel with a contract. It checks the shape ahead of any launch |
/// | `name_unchecked(&device, config, ..)` | The same kernels. It is `unsafe`, and takes values of any `Copy` type |
/// | `set_name(&device, &value)` | Each constant |
/// | `from_parent(&module)` | The `LoadedModule` of an inner module that has kernels |
#[proc_macro_attribute]
pub fn cuda_module(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    module::expand(parse_macro_input!(item))
        .map_or_else(Error::into_compile_error, ToTokens::into_token_stream)
        .into()
}

/// Lets a helper function call `thread::index_1d()` and its like and use `#[unroll]`, and lets the checker see the reads
/// of its slices. Other helpers need no attribute.
///
/// On an `extern "C"` block, it declares functions that some Rust crate defines with `#[unsafe(no_mangle)]`.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    let ItemFn { attrs, vis, sig, mut block, .. } = match parse_macro_input!(item) {
        Item::Fn(function) => function,
        Item::ForeignMod(imports) => return imports.into_token_stream().into(),
        other => {
            let message = "`#[device]` belongs on a function or an `extern` block";
            return Error::new_spanned(other, message).into_compile_error().into();
        }
    };
    observe::slice_reads(&sig, &mut block, observe::Indexing::Checked);
    if let Err(error) = unroll::loops(&mut block) {
        return error.into_compile_error().into();
    }
    let body = scope::with_scope(&block, false, None);
    quote!(#(#attrs)* #vis #sig #body).into()
}

/// Compiles one instance of a generic kernel for the GPU. The line belongs in the library that is built to PTX.
///
/// Write the path by which the kernel is defined, with all of its arguments: `instance!(kernels::scale::<f32, 4>);`.
/// A closure's type has no name, so it comes from a function that returns the closure, and is written
/// `returned_by!(function)`.
#[proc_macro]
pub fn instance(tokens: TokenStream) -> TokenStream {
    instance::line(parse_macro_input!(tokens)).unwrap_or_else(Error::into_compile_error).into()
}

/// Beside `#[kernel]`, it makes the host's function take no arguments and launch nothing. That function returns the
/// `Instance` for its types, and its last type parameter is the `Target`.
///
/// A generic kernel lists its types here, in the forms that [`macro@kernel`] takes.
///
/// Such a kernel can declare a parameter as `#[grid_constant] table: &Table`. The host passes the value, and the threads
/// read it where it lies, in constant memory. An array in any other parameter moves to slow local memory if it is indexed.
#[proc_macro_attribute]
pub fn handle(arguments: TokenStream, item: TokenStream) -> TokenStream {
    let arguments = proc_macro2::TokenStream::from(arguments);
    defer_to_kernel(parse_quote!(#[::cuda_device::ext::handle(#arguments)]), item)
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
/// | `dynamic_shared_alignment = A` | Its least alignment, a power of two up to 1,024. It always has 128 |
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
/// for an integer, `f`, `e`, `E`, `g` or `G` for a float, `c`, `p`, or `s` for a string literal. A GPU's text appears
/// at the next wait. Its value is the number of arguments.
#[proc_macro]
pub fn gpu_printf(tokens: TokenStream) -> TokenStream {
    parse_macro_input!(tokens with printf::expand).into()
}

/// Inline PTX in CUDA's style, as in `ptx_asm!("brev.b32 %0, %1;", out("=r") y, in("r") x)`. It is
/// `unsafe`, and panics on the CPU.
///
/// The constraints are `h`, `r`, `l`, `f`, `d`, `n`, and `C` for a constant text of up to 16 bytes. The code may touch
/// memory unless it has `options(register_only)`, and is convergent unless it has `options(may_diverge)`.
#[proc_macro]
pub fn ptx_asm(tokens: TokenStream) -> TokenStream {
    parse_macro_input!(tokens with ptx_asm::expand).into()
}

/// One PTX entry of a kernel with [`macro@handle`], which expands to calls of this.
#[doc(hidden)]
#[proc_macro]
pub fn handle_entry(tokens: TokenStream) -> TokenStream {
    instance::of_handle(parse_macro_input!(tokens)).into()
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
