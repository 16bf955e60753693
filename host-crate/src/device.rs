//! A place to run primitives.

use crate::backend::{Backend, CachedMemory, Cuda, Executor};
use crate::{Error, Result, ViewMut};
use cuda_device::ConstantMemory;
use cuda_device::ext::{Launch, Launcher, SetsConstants};

/// A stream of an NVIDIA GPU. Work runs in the order that it was enqueued.
///
/// It is cheap to make and to clone: kernels and scratch are cached for each CUDA context.
pub type Gpu = Device<Cuda>;

/// The CPU executor, which runs the same kernels and gives the same bits. It is for tests, for
/// debugging and for machines with no GPU. Each call is over when it returns.
pub type Cpu = Device<Executor>;

/// A [`Gpu`] or the [`Cpu`]. Code that is generic over the [`Backend`] runs on both.
///
/// Each primitive has two forms:
///
/// - `name` returns its result. One that returns a value waits for it.
/// - `name_into` writes to the caller's buffer. It only enqueues, so it can be captured in a graph.
///
/// A `Device` is also what the launcher of any `#[kernel]` takes.
#[derive(Clone, Debug)]
pub struct Device<B: Backend> {
    pub(crate) backend: B,
}

impl<B: Backend> Device<B> {
    /// Waits until all that was enqueued has run, and returns any [`Error::BadData`] that it met.
    pub fn synchronize(&self) -> Result<()> {
        self.backend.synchronize()
    }

    /// The memory that is kept for later calls, by all streams of this GPU's context.
    pub fn cached_memory(&self) -> CachedMemory {
        self.backend.cached_memory()
    }

    /// Gives the cached memory back to the system, after waiting for the work that uses it. What a
    /// live graph has captured stays.
    pub fn release_cached_memory(&self) -> Result<()> {
        self.backend.release_cached_memory()
    }

    /// Sets the most pinned memory that this GPU's context keeps for later. It starts at 256 MiB.
    pub fn set_pinned_cache_cap(&self, bytes: usize) {
        self.backend.set_pinned_cap(bytes);
    }

    /// Sets the most memory that this GPU keeps from dropped buffers, for later results. It starts at a
    /// sixteenth of the GPU's memory. What is over the cap goes back to the system at the next wait.
    pub fn set_result_cache_cap(&self, bytes: usize) -> Result<()> {
        self.backend.set_result_cap(bytes)
    }
}

impl<B: Backend> Device<B> {
    /// Gives `launch` a status word for its kernels, or an empty one unless they `can_fault`.
    pub(crate) fn watch(
        &self,
        can_fault: bool,
        launch: impl FnOnce(&mut ViewMut<u32, B>) -> Result<()>,
    ) -> Result<()> {
        if can_fault {
            self.backend.watch(|status| launch(&mut ViewMut::new(status, 1)))
        } else {
            launch(&mut ViewMut::none())
        }
    }
}

// SAFETY: each back end runs the kernel as configured, and orders it after the conflicting uses of
// what was lent to the call.
unsafe impl<B: Backend> Launcher for Device<B> {
    type Error = Error;
    type Call<'a> = B::Call<'a>;

    fn begin(&self) -> Result<B::Call<'_>> {
        self.backend.begin()
    }

    unsafe fn launch(call: B::Call<'_>, launch: Launch<'_>, thread: impl Fn()) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { B::launch(call, launch, thread) }
    }
}

impl<B: Backend> SetsConstants for Device<B> {
    unsafe fn set_constant<T: bytemuck::Pod>(
        &self,
        constant: &ConstantMemory<T>,
        symbol: &'static str,
        value: &T,
    ) -> Result<()> {
        // SAFETY: the caller's.
        unsafe { self.backend.set_constant(constant, symbol, value) }
    }
}
