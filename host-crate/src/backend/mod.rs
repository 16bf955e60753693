//! The two machines that a [`Device`](crate::Device) can stand for. Each primitive's plan is
//! written once, over the [`Backend`] trait.

mod cpu;
pub(crate) mod cuda;

pub use cuda::Cuda;
pub use cuda_device::ext::Executor;

pub(crate) use sealed::{Access, Class, Lend, LendMut, Machine};

/// [`Cuda`] or [`Executor`].
pub trait Backend: Machine {}

impl Backend for Cuda {}
impl Backend for Executor {}

/// What a context keeps for later calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CachedMemory {
    /// GPU memory that primitives work in.
    pub scratch_bytes: usize,
    /// Pinned host memory that no buffer is using.
    pub pinned_bytes: usize,
    /// GPU memory that dropped buffers have left for later results. All contexts of a GPU share it.
    pub result_bytes: usize,
}

/// Every allocation is aligned to this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

mod sealed {
    use super::CachedMemory;
    use crate::Result;
    use crate::memory::{Advice, Place};
    use cuda_device::ext::Launch;
    use std::fmt::Debug;
    use std::ops::Range;

    /// What a back end does. All work is a *call*: begin it, [lend](Lend) it memory, and end it with
    /// one launch or one copy.
    pub trait Machine: Clone + Debug + Send + Sync + 'static {
        /// Owned bytes. They may be dropped while work on them is still to run.
        type Allocation: LendMut<Self> + 'static;
        /// The word in which kernels report a [`Fault`](crate::Fault).
        type Status: LendMut<Self>;
        type Call<'a>;

        /// The bytes are unspecified, unless the class [is zeroed](Class::is_zeroed).
        fn allocate(&self, class: Class, bytes: usize) -> Result<Self::Allocation>;

        /// Its size, which may be more than was asked for.
        fn capacity(allocation: &Self::Allocation) -> usize;

        /// Frees scratch that is not as its class promises, so that nothing uses it again.
        fn discard(allocation: Self::Allocation);

        /// Lets `launch` report faults. They are returned now, or by the stream's next wait.
        fn watch(&self, launch: impl FnOnce(&mut Self::Status) -> Result<()>) -> Result<()>;

        /// How many multiprocessors there are to share out work.
        fn processors(&self) -> usize;

        /// Waits until the host may use memory that it can address.
        fn host_address(allocation: &Self::Allocation, access: Access) -> Result<*mut u8>;

        fn begin(&self) -> Result<Self::Call<'_>>;

        /// # Safety
        /// As for [`Launcher::launch`](cuda_device::ext::Launcher::launch).
        unsafe fn launch(call: Self::Call<'_>, launch: Launch<'_>, thread: impl Fn())
        -> Result<()>;

        /// # Safety
        /// Both ranges were lent to `call`, and do not overlap.
        unsafe fn copy(
            call: Self::Call<'_>,
            from: *const u8,
            to: *mut u8,
            bytes: usize,
        ) -> Result<()>;

        /// Enqueues a move of the pages that hold `bytes`, if the memory is managed.
        fn prefetch(
            &self,
            allocation: &Self::Allocation,
            bytes: Range<usize>,
            to: Place,
        ) -> Result<()>;

        fn advise(
            &self,
            allocation: &Self::Allocation,
            bytes: Range<usize>,
            advice: Advice,
        ) -> Result<()>;

        /// Another stream of the same device, which must never reach the caller.
        fn fork(&self) -> Result<Self>;

        /// # Safety
        /// As for [`SetsConstants`](cuda_device::ext::SetsConstants).
        unsafe fn set_constant<T: bytemuck::Pod>(
            &self,
            constant: &cuda_device::ConstantMemory<T>,
            symbol: &'static str,
            value: &T,
        ) -> Result<()>;

        fn synchronize(&self) -> Result<()>;

        fn cached_memory(&self) -> CachedMemory;

        fn release_cached_memory(&self) -> Result<()>;

        fn set_pinned_cap(&self, bytes: usize);

        fn set_result_cap(&self, bytes: usize) -> Result<()>;
    }

    /// Memory that a call can read.
    pub trait Lend<B: Machine>: Send + Sync {
        /// Orders `call` after the last write, and gives the address of `bytes`.
        fn lend<'a>(&'a self, call: &mut B::Call<'a>, bytes: Range<usize>) -> Result<*const u8>;

        /// Whether it is pinned or mapped memory of ours.
        fn is_locked(&self) -> bool {
            false
        }

        /// The memory as an allocation of ours, if it is managed.
        fn as_managed(&self) -> Option<&B::Allocation> {
            None
        }
    }

    /// Memory that a call can write.
    pub trait LendMut<B: Machine>: Lend<B> {
        /// Orders `call` after every earlier use, and gives the address of `bytes`.
        fn lend_mut<'a>(
            &'a mut self,
            call: &mut B::Call<'a>,
            bytes: Range<usize>,
        ) -> Result<*mut u8>;
    }

    #[derive(Clone, Copy, PartialEq)]
    pub enum Access {
        Read,
        Write,
        /// A use that no other need wait for, but for a free: moving pages, or reporting a fault.
        Touch,
        Free,
    }

    /// Where an allocation lies, and whether it is cached.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Class {
        Device,
        /// Cached device memory.
        Scratch,
        /// Cached device memory that is all zeros, and that each launch must leave so.
        ZeroedScratch,
        /// Cached device memory that starts as zeros, and that only look-backs use.
        LookBack,
        /// Cached host memory that the GPU can reach.
        Pinned,
        Mapped,
        Managed,
    }

    impl Class {
        pub fn is_zeroed(self) -> bool {
            matches!(self, Self::ZeroedScratch | Self::LookBack)
        }

        pub fn is_scratch(self) -> bool {
            self == Self::Scratch || self.is_zeroed()
        }
    }
}
