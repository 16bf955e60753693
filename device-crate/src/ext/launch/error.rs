//! Why a launch was refused, or failed on the CPU executor.

/// Why a launch was refused, or failed on the CPU executor.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum LaunchError {
    /// The grid or block breaks the kernel's contract, or a limit that all GPUs have.
    #[error("kernel `{kernel}` cannot run as grid {grid:?} of blocks {block:?}: {rule}")]
    Shape { kernel: &'static str, grid: [u32; 3], block: [u32; 3], rule: ShapeRule },

    /// One of the contract's `requires` is false.
    #[error("kernel `{kernel}` requires `{relation}`, but the sides are {left} and {right}")]
    Unmet { kernel: &'static str, relation: &'static str, left: u64, right: u64 },

    /// One of the contract's `requires` has a side that is negative or beyond 64 bits.
    #[error("kernel `{kernel}` requires `{relation}`, which overflows")]
    Overflow { kernel: &'static str, relation: &'static str },

    /// A thread panicked on the CPU executor.
    #[cfg(not(target_arch = "nvptx64"))]
    #[error("kernel `{kernel}` panicked in thread {thread:?} of block {block:?}: {message}")]
    Panicked { kernel: &'static str, block: [u32; 3], thread: [u32; 3], message: String },

    /// On the CPU executor, threads wait in a barrier or a warp operation that others never reach,
    /// or spin on an atomic that nothing will write.
    #[cfg(not(target_arch = "nvptx64"))]
    #[error("kernel `{kernel}` can never finish block {block:?}: {detail}")]
    Deadlock { kernel: &'static str, block: [u32; 3], detail: String },

    /// The [checker](crate::ext::Executor::checked) found a fault.
    #[cfg(not(target_arch = "nvptx64"))]
    #[error("in block {block:?} of kernel `{kernel}`, {finding}")]
    Finding { kernel: &'static str, block: [u32; 3], finding: crate::ext::Finding },

    /// The CPU executor could not get threads or stacks from the operating system.
    #[cfg(not(target_arch = "nvptx64"))]
    #[error("the CPU executor has no room to run kernel `{kernel}`: {cause}")]
    Resources { kernel: &'static str, cause: String },
}

/// The rule that a launch's shape breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ShapeRule {
    /// The contract's `domain`.
    #[error("its contract allows {0} dimension(s)")]
    Domain(usize),
    /// The contract's `block`.
    #[error("its contract needs blocks of exactly {0:?}")]
    Block([u32; 3]),
    /// The kernel's `launch_bounds`, or the hardware's limit.
    #[error("a block has from 1 to {0} threads, and at most 64 along z")]
    Threads(u32),
    /// The hardware's limit on a grid.
    #[error("a grid has fewer than 2^31 blocks along x, and 2^16 along y and z")]
    Grid,
    /// The contract's `coordinates`.
    #[error("its contract allows at most 2^32 threads along an axis")]
    Coordinates,
    /// The contract's `dynamic_shared` or `dynamic_shared_range`.
    #[error("it needs from {least} to {most} bytes of dynamic shared memory, and has {given}")]
    #[allow(missing_docs)]
    SharedBytes { given: u32, least: u32, most: u32 },
}
