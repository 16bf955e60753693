//! Kernels that print, assert, read the clock, use float methods and hold inline PTX.

use cuda_device::{
    DisjointSlice, debug, gpu_assert, gpu_printf, kernel, launch_contract, ptx_asm, thread,
};

/// Prints one line.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn print_values(integer: i32, float: f32) {
    gpu_printf!("{:s}: {} {:04x} {:.2f}% {{{:c}}}\n", "values", integer, 255u8, float, b'A');
    gpu_assert!(gpu_printf!("more:{: } {:.1E}\n", -integer, float) == 2);
}

/// Stops unless `value` is positive.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn assert_positive(value: i32) {
    let start = (debug::clock64(), debug::globaltimer());
    gpu_assert!(value > 0, "the value is not positive");
    gpu_assert!(debug::clock64() >= start.0 && debug::globaltimer() >= start.1);
}

/// Writes the launch's number. It stops for a debugger only if it is told to.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn identify(stops: bool, mut out: DisjointSlice<u64>) {
    debug::prof_trigger::<3>();
    if stops {
        debug::breakpoint();
    }
    gpu_assert!(thread::smid() < thread::nsmid());
    *out.get_mut_indexed().unwrap().0 = thread::gridid();
}

/// A sample of the float methods.
#[inline(always)]
pub fn methods(x: f32) -> [f64; 10] {
    let [a, b, c, d, e, f, g] =
        [x.sqrt(), x.mul_add(x, 1.0), x.floor(), x.powi(-3), x.exp(), x.sin(), x.tanh()]
            .map(f64::from);
    [a, b, c, d, e, f, g, f64::from(x).ln(), f64::from(x).powf(1.5), f64::from(x).atan2(2.0)]
}

/// The [`methods`] of each element.
#[kernel]
#[launch_contract(domain = 1, block = (32, 1, 1))]
pub fn float_methods(input: &[f32], mut out: DisjointSlice<[f64; 10]>) {
    if let Some((out, index)) = out.get_mut_indexed() {
        *out = methods(input[index.get()]);
    }
}

/// Reverses the bits of each element, and adds its lane and 100.
#[kernel]
#[launch_contract(domain = 1, block = (32, 1, 1))]
pub fn inline_ptx(mut data: DisjointSlice<u32>) {
    let Some((element, _)) = data.get_mut_indexed() else { return };
    let mut value: u32;
    // SAFETY: they touch registers only.
    unsafe {
        ptx_asm!("brev%2 %0, %1;", out("=r") value, in("r") *element, in("C") b".b32", options(register_only));
        ptx_asm!("{ .reg .u32 l; mov.u32 l, %%laneid; add.u32 l, l, %1; add.u32 %0, %0, l; }", inout("+r") value, in("n") 100);
    }
    *element = value;
}
