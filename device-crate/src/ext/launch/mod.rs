//! How a kernel is started.
//!
//! On the host, `#[kernel] fn name(args)` becomes `fn name(launcher, config, args)`. That function
//! checks the kernel's contract, borrows each buffer through [`Readable`] or [`Writable`], and hands
//! a [`Launch`] to the [`Launcher`].
//!
//! Host code that must not be generic over a kernel's types launches it through an [`Instance`] instead.

mod arguments;
pub(crate) mod check;
mod error;
pub(crate) mod instance;
pub(crate) mod listed;

pub use arguments::{Argument, Atomic, PlainValue, Pointer, Readable, Writable};
pub use error::{LaunchError, ShapeRule};
pub use instance::{AnyArgument, Instance, KernelName, Parameters, Target};

use core::ffi::c_void;

/// The shape of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LaunchConfig {
    /// Blocks along x, y and z. A grid with no blocks does nothing.
    pub grid: [u32; 3],
    /// Threads in a block along x, y and z.
    pub block: [u32; 3],
    /// The bytes of [dynamic](crate::DynamicSharedArray) shared memory in each block.
    pub shared_bytes: u32,
}

impl LaunchConfig {
    /// `blocks` blocks of `threads` threads, along x.
    pub fn new(blocks: usize, threads: usize) -> Self {
        // Saturating keeps an extent that is too large an error, where truncating would hide it.
        let extent = |n| [u32::try_from(n).unwrap_or(u32::MAX), 1, 1];
        Self::with_shape(extent(blocks), extent(threads))
    }

    /// The fewest blocks of `block_threads` that hold `threads` threads, along x.
    pub fn covering(threads: usize, block_threads: usize) -> Self {
        Self::new(threads.div_ceil(block_threads.max(1)), block_threads)
    }

    /// A launch of up to three dimensions.
    pub fn with_shape(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared_bytes: 0 }
    }

    /// The same launch, with this much dynamic shared memory in each block.
    pub fn with_shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: u32::try_from(bytes).unwrap_or(u32::MAX), ..self }
    }
}

impl super::Vectors {
    /// How many threads a launch needs to cover `len` elements, at any alignment.
    pub fn threads<T: bytemuck::Pod>(len: usize) -> usize {
        if len == 0 { 0 } else { (len - 1).div_ceil(super::Vector::<T>::LANES) + 1 }
    }
}

/// A launch that has passed its kernel's contract.
pub struct Launch<'a> {
    /// The package that defines the kernel.
    pub package: &'static str,
    /// The kernel's name in Rust.
    pub kernel: &'static str,
    /// The PTX entry for these generic arguments, if a list or a line names them.
    pub entry: Option<&'static str>,
    /// A hash of the kernel's path, source, contract and parameters' layouts. Only an entry with the same one
    /// may be launched.
    pub fingerprint: u64,
    /// The kernel's compiled code, if its [`Target`] has that built in.
    pub code: Option<&'static [u8]>,
    /// The kernel's path and arguments, for an error that there is no entry. A handle has none.
    pub type_name: Option<&'static str>,
    /// The shape of the launch.
    pub config: LaunchConfig,
    /// The address of each of the entry's parameters, as `cuLaunchKernel` takes them.
    pub parameters: &'a mut [*mut c_void],
}

impl Launch<'_> {
    /// The compiled code that it runs.
    pub fn entry_point(&self) -> EntryPoint {
        let Self { package, kernel, entry, fingerprint, code, .. } = *self;
        EntryPoint { package, kernel, entry, fingerprint, code }
    }
}

/// All that it takes to find and compile the code of a kernel. The fields are those of a [`Launch`].
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct EntryPoint {
    pub package: &'static str,
    pub kernel: &'static str,
    pub entry: Option<&'static str>,
    pub fingerprint: u64,
    pub code: Option<&'static [u8]>,
}

/// Somewhere that kernels run.
///
/// # Safety
/// [`launch`](Self::launch) must run the kernel exactly once for each thread of the configuration,
/// and nothing else may use a buffer that was lent to the call in a way that conflicts with it.
pub unsafe trait Launcher {
    /// What a failed launch returns.
    type Error: From<LaunchError>;

    /// One launch in the making, which holds the borrows of its buffers.
    type Call<'a>
    where
        Self: 'a;

    /// Gets these kernels ready to launch, if this machine must compile them first.
    fn compile(&self, _kernels: &mut dyn Iterator<Item = EntryPoint>) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Starts to put a launch together.
    fn begin(&self) -> Result<Self::Call<'_>, Self::Error>;

    /// Runs or enqueues the kernel: its PTX entry on a GPU, or `thread` on the CPU.
    ///
    /// # Safety
    /// `launch` and `thread` must describe the same kernel, with its contract met and its buffers
    /// lent to `call`. `thread` must be safe to call from several host threads at once.
    unsafe fn launch(
        call: Self::Call<'_>,
        launch: Launch<'_>,
        thread: impl Fn(),
    ) -> Result<(), Self::Error>;
}

/// A [`Launcher`] that has constant memory.
pub trait SetsConstants: Launcher {
    /// Waits for the kernels that may read `constant`, and then sets it for later ones.
    ///
    /// # Safety
    /// `symbol` is the name that `constant` has in PTX.
    unsafe fn set_constant<T: bytemuck::Pod>(
        &self,
        constant: &crate::ConstantMemory<T>,
        symbol: &'static str,
        value: &T,
    ) -> Result<(), Self::Error>;
}
