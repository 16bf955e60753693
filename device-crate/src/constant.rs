//! Constant memory: values that the host sets, and that a whole warp reads as quickly as a register if
//! its lanes read the same one.

use crate::arch;
use core::ops::Deref;

/// What a [`ConstantMemory`] can hold: plain data, which may be all zeros.
pub trait ConstantMemoryValue: bytemuck::Pod {}

impl<T: bytemuck::Pod> ConstantMemoryValue for T {}

/// A value in constant memory, which starts as zeros. Declare it with [`#[constant]`](macro@crate::constant).
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{ConstantMemory, DisjointSlice, constant, kernel, launch_contract, thread};
/// #[constant]
/// static TABLE: ConstantMemory<[u32; 2]> = ConstantMemory::UNINIT;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (2, 1, 1))]
/// fn look_up(mut data: DisjointSlice<u32>) {
///     if let Some(element) = data.get_mut(thread::index_1d()) {
///         *element = TABLE.get_ref()[*element as usize];
///     }
/// }
///
/// let (cpu, mut data) = (Executor::new(), vec![1, 0]);
/// set_table(&cpu, &[70, 80])?;
/// look_up(&cpu, LaunchConfig::new(1, 2), &mut data)?;
/// assert_eq!(data, [80, 70]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[repr(transparent)]
pub struct ConstantMemory<T>(arch::Constant<T>);

impl<T: ConstantMemoryValue> ConstantMemory<T> {
    /// The initialiser of the static.
    #[allow(clippy::declare_interior_mutable_const)]
    pub const UNINIT: Self = Self(arch::Constant::new());

    /// The value.
    #[inline(always)]
    pub fn get(&self) -> T {
        *self.get_ref()
    }

    /// Borrows the value, so that a part of it can be picked with no copy.
    ///
    /// It gives a guard and not a plain reference, since the host may set a new value while a kernel runs on the CPU.
    #[inline(always)]
    pub fn get_ref(&self) -> impl Deref<Target = T> {
        self.0.borrow()
    }

    /// Sets the value that the CPU executor reads.
    #[cfg(not(target_arch = "nvptx64"))]
    pub(crate) fn set_on_host(&self, value: &T) {
        self.0.set(value);
    }
}
