//! A place to run primitives.

use crate::runtime::{
    Backend, CachedMemory, Call, Checkpoint, Cuda, Executor, GpuInfo, Ptx, Runtime,
};
use crate::{Error, Result};
use cuda_device::ConstantMemory;
use cuda_device::ext::{EntryPoint, Launch, Launcher, SetsConstants};
use cudarc::driver::CudaStream;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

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
///
/// # Errors
/// Each method lists the errors of its own. Besides those, any call that does work can give these:
///
/// - [`Error::OutOfMemory`] if there is no room for its result or its scratch.
/// - [`Error::OtherContext`] if an argument belongs to another GPU or CUDA context.
/// - [`Error::Capturing`] if it would wait or allocate a buffer while its stream is capturing a graph.
/// - [`Error::UntrustedCapture`] if a graph would capture memory that it cannot guard. See
///   [`Gpu::trusting_replays`].
/// - [`Error::BadData`] if it waits, and earlier work of the stream has found bad data.
/// - [`Error::MissingPtx`], [`Error::MissingInstance`], [`Error::StalePtx`] or [`Error::NoToolchain`] if another crate's
///   kernel has no PTX that is up to date, and [`Error::Jit`] if the driver cannot compile a kernel.
/// - [`Error::Launch`] or [`Error::TooMuchSharedMemory`] if a kernel cannot run as it was launched.
/// - [`Error::Driver`] if the driver fails. After any other error, the device is still usable.
#[derive(Clone, Debug)]
pub struct Device<B: Backend> {
    pub(crate) backend: B,
}

/// # GPUs
impl Gpu {
    /// The default stream of GPU number `ordinal`, in the primary context that cudarc, PyTorch and
    /// the CUDA runtime share. That context then stays alive until the process ends.
    ///
    /// # Errors
    /// - [`Error::NoDriver`] or [`Error::OldDriver`] if there is no working driver for CUDA 12.0 or later.
    /// - [`Error::NoGpu`] if there is no such GPU, and [`Error::OldGpu`] if it is older than Ampere.
    /// - [`Error::NoRoomForContext`] if its memory is full, and [`Error::Driver`] if the driver fails otherwise.
    pub fn new(ordinal: usize) -> Result<Self> {
        Ok(Self { backend: Cuda::on_default_stream(ordinal)? })
    }

    /// Works on the caller's own stream, which may be the legacy or the per-thread one.
    ///
    /// # Errors
    /// [`Error::OldDriver`] if the driver is older than CUDA 12.0, [`Error::OldGpu`] if the GPU is older than
    /// Ampere, and [`Error::Driver`] if the driver fails.
    pub fn on_stream(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self { backend: Cuda::on_stream(stream)? })
    }

    /// Works on another library's `CUstream`, such as PyTorch's `Stream.cuda_stream`.
    ///
    /// # Errors
    /// As for [`new`](Self::new).
    ///
    /// # Safety
    /// The stream belongs to the primary context of GPU `ordinal`, and outlives this `Gpu`, its
    /// clones and the buffers that they allocate.
    pub unsafe fn on_raw_stream(ordinal: usize, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the back end needs a stream of that context which outlives it, its clones and their memory.
        // The caller vouches for that of the `Gpu`, which holds nothing else.
        Ok(Self { backend: unsafe { Cuda::on_raw_stream(ordinal, stream) }? })
    }

    /// Also launches the kernels of another crate, from their `ptx`.
    ///
    /// A kernel whose own source has changed since is refused, with [`Error::StalePtx`].
    ///
    /// # Safety
    /// `ptx` was built from that crate as it is now. A change to a helper that a kernel calls is not noticed.
    pub unsafe fn with_ptx(mut self, ptx: &'static Ptx) -> Self {
        self.backend.add_ptx(ptx);
        self
    }

    /// Lets a graph capture calls on cudarc's slices, and on pinned, mapped or managed buffers.
    ///
    /// A replay takes no borrow of what it uses. Our device buffers guard themselves against that, and these
    /// cannot. Without this, capturing them is an [`Error::UntrustedCapture`].
    ///
    /// # Safety
    /// For each graph that captures a call of this `Gpu` or of a clone:
    ///
    /// - Its cudarc slices stay allocated until its last replay has run.
    /// - No replay starts while a slice from `as_slice` or `as_mut_slice` of one of its buffers is alive.
    /// - You order its replays against other streams' conflicting uses of its memory.
    pub unsafe fn trusting_replays(mut self) -> Self {
        self.backend.trust_replays();
        self
    }

    /// The stream that it works on.
    pub fn stream(&self) -> &Arc<CudaStream> {
        self.backend.stream()
    }

    /// The GPU that it works on.
    pub fn info(&self) -> &GpuInfo {
        self.backend.info()
    }
}

/// # Beside another library's streams
///
/// A library that makes its own waits and frees its own memory hears nothing from us. These fill that gap.
impl Gpu {
    /// Marks the end of all that the stream has been given so far.
    ///
    /// # Errors
    /// [`Error::Capturing`] if the stream is capturing a graph.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.backend.checkpoint()
    }

    /// Holds back the stream's later work until another has passed a `checkpoint`. The host does not wait.
    ///
    /// # Errors
    /// As for [`checkpoint`](Self::checkpoint).
    pub fn follow(&self, checkpoint: &Checkpoint) -> Result<()> {
        self.backend.follow(checkpoint)
    }

    /// Reports bad data that any stream or graph of this context has met so far. It does not wait.
    ///
    /// # Errors
    /// [`Error::BadData`], once for each fault.
    pub fn check_faults(&self) -> Result<()> {
        self.backend.check_faults()
    }

    /// Waits for all streams of this context, and then [checks for faults](Self::check_faults).
    ///
    /// # Errors
    /// Those of `check_faults`, and [`Error::Driver`] if a stream is capturing a graph.
    pub fn synchronize_all(&self) -> Result<()> {
        self.backend.synchronize_all()
    }
}

/// # The CPU executor
impl Cpu {
    /// The CPU executor. The library never picks it by itself.
    pub fn new() -> Self {
        Self { backend: Executor::new() }
    }

    /// An executor whose blocks start and interleave in an order that follows from `seed`. See
    /// [`Executor::seeded`].
    pub fn seeded(seed: u64) -> Self {
        Self { backend: Executor::seeded(seed) }
    }

    /// The same executor, with the checker on. See [`Executor::checked`].
    pub fn checked(self) -> Self {
        Self { backend: self.backend.checked() }
    }

    /// Runs `test` under the checker: first with the blocks in order, and then under eight [seeds](Self::seeded).
    ///
    /// It stops at the first error. If `test` fails or panics under a seed, a line on standard error names that seed.
    ///
    /// ```
    /// warpwright::Cpu::check(|cpu| {
    ///     assert_eq!(cpu.sum(&[1u32; 1000])?, 1000);
    ///     Ok::<_, warpwright::Error>(())
    /// })?;
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn check<E>(mut test: impl FnMut(&Self) -> Result<(), E>) -> Result<(), E> {
        const SEEDS: u64 = 8;
        test(&Self::new().checked())?;
        (0..SEEDS).try_for_each(|seed| {
            let outcome =
                panic::catch_unwind(AssertUnwindSafe(|| test(&Self::seeded(seed).checked())));
            if !matches!(outcome, Ok(Ok(()))) {
                eprintln!("note: this failed on `Cpu::seeded({seed}).checked()`");
            }
            outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
        })
    }
}

impl Default for Cpu {
    fn default() -> Self {
        Self::new()
    }
}

/// # Waits and caches
impl<B: Backend> Device<B> {
    /// Waits until all that was enqueued has run.
    ///
    /// # Errors
    /// [`Error::BadData`] if that work found bad data, and [`Error::Capturing`] if the stream is capturing a graph.
    pub fn synchronize(&self) -> Result<()> {
        self.backend.synchronize()
    }

    /// The memory that is kept for later calls, by all streams of this GPU's context.
    pub fn cached_memory(&self) -> CachedMemory {
        self.backend.cached_memory()
    }

    /// Gives the cached memory back to the system, after waiting for the work that uses it. What a
    /// live graph has captured stays.
    ///
    /// # Errors
    /// As for [`synchronize`](Self::synchronize).
    pub fn release_cached_memory(&self) -> Result<()> {
        self.backend.release_cached_memory()
    }

    /// Sets the most pinned memory that this GPU's context keeps for later. It starts at 256 MiB.
    pub fn set_pinned_cache_cap(&self, bytes: usize) {
        self.backend.set_pinned_cap(bytes);
    }

    /// Sets the most memory that this GPU keeps from dropped buffers, for later results. It starts at a
    /// sixteenth of the GPU's memory. What is over the cap goes back to the system at the next wait.
    ///
    /// # Errors
    /// [`Error::Driver`] if the driver refuses the change. The cap then stays as it was.
    pub fn set_result_cache_cap(&self, bytes: usize) -> Result<()> {
        self.backend.set_result_cap(bytes)
    }

    /// The machine, as plans take it.
    pub(crate) fn runtime(&self) -> &dyn Runtime {
        &self.backend
    }
}

// SAFETY: each back end runs the kernel as configured, and orders it after the conflicting uses of
// what was lent to the call.
unsafe impl<B: Backend> Launcher for Device<B> {
    type Error = Error;
    type Call<'a> = Call<'a>;

    fn compile(&self, kernels: &mut dyn Iterator<Item = EntryPoint>) -> Result<()> {
        self.backend.compile(kernels)
    }

    fn begin(&self) -> Result<Call<'_>> {
        self.backend.begin()
    }

    unsafe fn launch(call: Call<'_>, launch: Launch<'_>, thread: impl Fn()) -> Result<()> {
        // SAFETY: the obligations of the two functions are the same.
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
        // SAFETY: the obligations of the two functions are the same.
        unsafe { self.backend.set_constant(constant, symbol, value) }
    }
}
