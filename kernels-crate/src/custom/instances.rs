//! The kernels that [`instantiate!`](crate::instantiate) defines in a user's crate, and the traits through
//! which the host launches them.

use super::{Map, Reduce, Scan, Select};
use crate::scan::Mode;
pub use cuda_device::atomic::{DeviceAtomicU32, DeviceAtomicU64};
pub use cuda_device::ext::{LaunchConfig, Launcher, Readable, Vectors, Writable};
pub use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The buffers that a reduction, a scan and a selection all take.
pub struct Buffers<'a, Input, Count, Status, Scratch, Out> {
    pub input: &'a Input,
    pub count: &'a Count,
    pub status: &'a mut Status,
    pub scratch: &'a mut Scratch,
    pub out: &'a mut Out,
}

/// The type of [`Buffers`] for launcher `L`.
#[doc(hidden)]
#[macro_export]
macro_rules! __buffers {
    ($element:ty => $output:ty) => {
        $crate::custom::instances::Buffers<
            '_, impl Readable<L, $element>, impl Readable<L, u64>, impl Writable<L, u32>,
            impl Writable<L, u64>, impl Writable<L, $output>,
        >
    };
}

/// A [`Map`] that has its kernel.
///
/// # Safety
/// Only [`instantiate!`](crate::instantiate) implements it. The host trusts `launch` to run that very kernel.
#[diagnostic::on_unimplemented(note = "add `warpwright_kernels::instantiate!(map: {Self}, {T});`")]
pub unsafe trait MapKernel<T>: Map<T> {
    #[doc(hidden)]
    fn launch<L: Launcher>(
        self,
        launcher: &L,
        config: LaunchConfig,
        input: &impl Readable<L, T>,
        out: &mut impl Writable<L, Self::Output>,
    ) -> Result<(), L::Error>;
}

/// A [`Reduce`] that has its kernel.
///
/// # Safety
/// Only [`instantiate!`](crate::instantiate) implements it. The host trusts `launch` to run that very kernel.
#[diagnostic::on_unimplemented(
    note = "add `warpwright_kernels::instantiate!(reduce: {Self}, {T});`"
)]
pub unsafe trait ReduceKernel<T>: Reduce<T> {
    #[doc(hidden)]
    unsafe fn launch<L: Launcher>(
        self,
        launcher: &L,
        config: LaunchConfig,
        buffers: __buffers!(T => Self::Total),
    ) -> Result<(), L::Error>;
}

/// A [`Scan`] that has its kernel.
///
/// # Safety
/// Only [`instantiate!`](crate::instantiate) implements it. The host trusts `launch` to run that very kernel.
#[diagnostic::on_unimplemented(note = "add `warpwright_kernels::instantiate!(scan: {Self}, {T});`")]
pub unsafe trait ScanKernel<T>: Scan<T> {
    #[doc(hidden)]
    unsafe fn launch<L: Launcher>(
        self,
        launcher: &L,
        config: LaunchConfig,
        buffers: __buffers!(T => Self::Output),
        mode: Mode,
    ) -> Result<(), L::Error>;
}

/// A [`Select`] that has its kernel.
///
/// # Safety
/// Only [`instantiate!`](crate::instantiate) implements it. The host trusts `launch` to run that very kernel.
#[diagnostic::on_unimplemented(
    note = "add `warpwright_kernels::instantiate!(select: {Self}, {T});`"
)]
pub unsafe trait SelectKernel<T>: Select<T> {
    #[doc(hidden)]
    unsafe fn launch<L: Launcher>(
        self,
        launcher: &L,
        config: LaunchConfig,
        buffers: __buffers!(T => T),
        kept: &mut impl Writable<L, u64>,
    ) -> Result<(), L::Error>;
}

/// Defines the kernel of one of your [operators](crate::custom), for one type of element.
///
/// Write `instantiate!(KIND: Operator, Element)`, where the kind is `map`, `reduce`, `scan` or `select`.
/// The crate must also depend on `warpwright-device`.
#[macro_export]
macro_rules! instantiate {
    ($kind:ident: $operator:ty, $element:ty) => {
        const _: () = {
            use $crate::custom::instances::*;
            $crate::instantiate!(@$kind $operator, $element);
        };
    };
    (@map $operator:ty, $element:ty) => {
        #[kernel(($operator, $element))]
        #[launch_bounds(256)]
        #[launch_contract(domain = 1, requires = (input.len() == out.len()))]
        fn map_with<__O: $crate::custom::Map<__T>, __T: $crate::element::Element>(
            operator: __O, input: &[__T], mut out: DisjointSlice<__O::Output, Vectors>,
        ) {
            if let Some(out) = out.thread_vector(thread::index_1d()) {
                let input = out.load(input);
                out.store(|lane| operator.apply(input.get(lane)));
            }
        }

        // SAFETY: it launches the kernel above, with the buffers as they are given.
        unsafe impl MapKernel<$element> for $operator {
            fn launch<L: Launcher>(
                self, launcher: &L, config: LaunchConfig,
                input: &impl Readable<L, $element>, out: &mut impl Writable<L, Self::Output>,
            ) -> ::core::result::Result<(), L::Error> {
                map_with::<Self, $element, L>(launcher, config, self, input, out)
            }
        }
    };
    (@reduce $operator:ty, $element:ty) => {
        #[kernel(($operator, $element))]
        #[launch_bounds($crate::reduce::THREADS, if size_of::<__O::Total>() > 8 { 1 } else { 2 })]
        #[launch_contract(domain = 1, block = ($crate::reduce::THREADS, 1, 1), requires = (out.len() == 1))]
        unsafe fn reduce_with<__O: $crate::custom::Reduce<__T>, __T: $crate::element::Element>(
            operator: __O, input: &[__T], count: &[u64], status: &[DeviceAtomicU32],
            scratch: &[DeviceAtomicU64], out: DisjointSlice<__O::Total>,
        ) {
            // SAFETY: the caller's.
            unsafe { $crate::custom::reduce::reduce(operator, input, count, status, scratch, out) }
        }

        // SAFETY: it launches the kernel above, with the buffers as they are given.
        unsafe impl ReduceKernel<$element> for $operator {
            unsafe fn launch<L: Launcher>(
                self, launcher: &L, config: LaunchConfig, buffers: $crate::__buffers!($element => Self::Total),
            ) -> ::core::result::Result<(), L::Error> {
                let Buffers { input, count, status, scratch, out } = buffers;
                // SAFETY: the caller's.
                unsafe { reduce_with::<Self, $element, L>(launcher, config, self, input, count, status, scratch, out) }
            }
        }
    };
    (@scan $operator:ty, $element:ty) => {
        #[kernel(($operator, $element))]
        #[launch_bounds(
            $crate::collective::staged::THREADS,
            // One block fewer than for our own operators leaves this one some registers.
            $crate::scan::Shape::<$crate::custom::AsOperator<__O>, __T>::BLOCKS - 1
        )]
        #[launch_contract(domain = 1, block = ($crate::collective::staged::THREADS, 1, 1))]
        unsafe fn scan_with<__O: $crate::custom::Scan<__T>, __T: $crate::element::Element>(
            operator: __O, input: &[__T], count: &[u64], status: &[DeviceAtomicU32], mode: $crate::scan::Mode,
            scratch: &[DeviceAtomicU64], out: DisjointSlice<__O::Output>,
        ) {
            let operator = $crate::custom::AsOperator(operator);
            // SAFETY: the caller's.
            unsafe { $crate::scan::scan_all(input, count, status, operator, mode, scratch, out) }
        }

        // SAFETY: it launches the kernel above, with the buffers as they are given.
        unsafe impl ScanKernel<$element> for $operator {
            unsafe fn launch<L: Launcher>(
                self, launcher: &L, config: LaunchConfig, buffers: $crate::__buffers!($element => Self::Output),
                mode: $crate::scan::Mode,
            ) -> ::core::result::Result<(), L::Error> {
                let Buffers { input, count, status, scratch, out } = buffers;
                // SAFETY: the caller's.
                unsafe { scan_with::<Self, $element, L>(launcher, config, self, input, count, status, mode, scratch, out) }
            }
        }
    };
    (@select $operator:ty, $element:ty) => {
        #[kernel(($operator, $element))]
        #[launch_bounds($crate::collective::staged::THREADS, $crate::collective::staged::BLOCKS - 1)]
        #[launch_contract(domain = 1, block = ($crate::collective::staged::THREADS, 1, 1), requires = (kept.len() == 1))]
        unsafe fn select_with<__O: $crate::custom::Select<__T>, __T: $crate::element::Element>(
            operator: __O, input: &[__T], count: &[u64], status: &[DeviceAtomicU32],
            scratch: &[DeviceAtomicU64], out: DisjointSlice<__T>, kept: DisjointSlice<u64>,
        ) {
            let keeps = |element| operator.keeps(element);
            // SAFETY: the caller's.
            unsafe { $crate::select::select_where(keeps, input, count, status, scratch, out, kept) }
        }

        // SAFETY: it launches the kernel above, with the buffers as they are given.
        unsafe impl SelectKernel<$element> for $operator {
            unsafe fn launch<L: Launcher>(
                self, launcher: &L, config: LaunchConfig, buffers: $crate::__buffers!($element => $element),
                kept: &mut impl Writable<L, u64>,
            ) -> ::core::result::Result<(), L::Error> {
                let Buffers { input, count, status, scratch, out } = buffers;
                // SAFETY: the caller's.
                unsafe { select_with::<Self, $element, L>(launcher, config, self, input, count, status, scratch, out, kept) }
            }
        }
    };
}
