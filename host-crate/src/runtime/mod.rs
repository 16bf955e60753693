//! The two machines that a [`Device`](crate::Device) can stand for.
//!
//! Nothing here knows an element's type. A plan takes a `&dyn Runtime` and some [`Span`]s of memory, so it is
//! compiled once for all types and for both machines.

mod advice;
mod call;
mod cpu;
mod cuda;
mod limits;
mod ptx;
mod rehearsal;
mod scratch;
mod span;

pub use advice::{Advice, Place};
pub use cuda::{Checkpoint, Cuda, DriverInfo, GpuInfo};
pub use cuda_device::ext::Executor;
pub use ptx::Ptx;

pub(crate) use call::{Call, Status};
pub(crate) use rehearsal::kernels_picked_by;
pub(crate) use scratch::Memory;
pub(crate) use sealed::{Access, Allocation, Class, Lend, LendMut, Machine, Runtime};
pub(crate) use span::{InOut, Span, SpanMut};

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

/// The size of the words in which kernels report what they find wrong.
const STATUS_BYTES: usize = warpwright_kernels::array::Status::WORDS * size_of::<u32>();

/// Every allocation is aligned to this many bytes.
pub(crate) const ALIGNMENT: usize = 256;

mod sealed {
    use super::{Advice, CachedMemory, Call, Place};
    use crate::Result;
    use cuda_device::ext::{EntryPoint, Launch, Target};
    use std::any::Any;
    use std::fmt::Debug;
    use std::ops::Range;
    use warpwright_kernels::tuning::card::Card;

    /// What a machine does. All work is a [`Call`]: begin it, [lend](Lend) it memory, and end it with one launch
    /// or one copy.
    pub trait Runtime: Debug + Send + Sync + 'static {
        /// The bytes are unspecified, unless the class [is zeroed](Class::is_zeroed).
        fn allocate(&self, class: Class, bytes: usize) -> Result<Box<dyn Allocation>>;

        /// Calls `launch` once, with the word in which kernels report a [`Fault`](crate::Fault). A fault is
        /// returned now, or by the stream's next wait.
        fn with_status(&self, launch: &mut dyn FnMut(&dyn Lend) -> Result<()>) -> Result<()>;

        /// Calls `enqueue` once. The calls that it makes here may share the work that each would do by itself.
        fn in_one_burst(&self, enqueue: &mut dyn FnMut() -> Result<()>) -> Result<()>;

        /// The limits from which plans choose the shapes of their launches.
        fn card(&self) -> Card;

        /// How many multiprocessors there are to share out work.
        fn processors(&self) -> usize {
            self.card().processors
        }

        /// Compiles those of the `kernels` that have not been compiled yet, side by side.
        fn compile(&self, kernels: &mut dyn Iterator<Item = EntryPoint>) -> Result<()>;

        fn begin(&self) -> Result<Call<'_>>;

        /// Enqueues a move of the pages that hold `bytes`, if the memory is managed.
        fn prefetch(&self, memory: &dyn Lend, bytes: Range<usize>, to: Place) -> Result<()>;

        /// Gives advice about the pages that hold `bytes`, if the memory is managed.
        fn advise(&self, memory: &dyn Lend, bytes: Range<usize>, advice: Advice) -> Result<()>;

        fn synchronize(&self) -> Result<()>;

        fn cached_memory(&self) -> CachedMemory;

        fn release_cached_memory(&self) -> Result<()>;

        fn set_pinned_cap(&self, bytes: usize);

        fn set_result_cap(&self, bytes: usize) -> Result<()>;
    }

    /// The parts of a machine that are generic, and so cannot be in a `dyn Runtime`.
    pub trait Machine: Runtime + Target + Clone {
        /// Whether it compiles each kernel at run time, before the first launch.
        const COMPILES_KERNELS: bool;

        /// The same machine, for a [rehearsal](super::rehearsal). Only one that compiles kernels is asked.
        fn for_rehearsal(&self) -> Self;

        /// Only the CPU uses `thread`, so a program with no use for the CPU compiles no kernel for it.
        ///
        /// # Safety
        /// As for [`Launcher::launch`](cuda_device::ext::Launcher::launch).
        unsafe fn launch(call: Call<'_>, launch: Launch<'_>, thread: impl Fn()) -> Result<()>;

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
    }

    /// Memory that a call can read.
    pub trait Lend: Send + Sync {
        /// Orders `call` after the last write, and gives the address of `bytes`.
        fn lend<'a>(&'a self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*const u8>;

        /// What its first byte is known to be aligned to.
        fn alignment(&self) -> usize {
            super::ALIGNMENT
        }

        /// Whether it is pinned or mapped memory of ours.
        fn is_locked(&self) -> bool {
            false
        }

        /// The memory as its machine's own type of allocation, if it is managed.
        fn as_managed(&self) -> Option<&dyn Any> {
            None
        }
    }

    /// Memory that a call can write.
    pub trait LendMut: Lend {
        /// Orders `call` after every earlier use, and gives the address of `bytes`.
        fn lend_mut<'a>(&'a mut self, call: &mut Call<'a>, bytes: Range<usize>) -> Result<*mut u8>;
    }

    /// Owned bytes. They may be dropped while work on them is still to run.
    pub trait Allocation: LendMut + Any {
        /// Its size, which may be more than was asked for.
        fn capacity(&self) -> usize;

        /// Waits until the host may use memory that it can address.
        fn host_address(&self, access: Access) -> Result<*mut u8>;

        /// Frees scratch that is not as its class promises, so that nothing uses it again.
        fn discard(self: Box<Self>);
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
