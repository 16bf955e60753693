//! The four kinds of memory. Every primitive takes each of them.

/// Where a [`Buffer`](super::Buffer) lies.
pub trait Kind: Sealed + Send + Sync {}

/// A [`Kind`] of memory that the host can read and write in place.
pub trait HostVisible: Kind {}

/// The GPU's own memory, where primitives are fastest.
pub enum OnDevice {}

/// Host memory for transfers. It is locked in place, so copies run at the speed of the bus.
///
/// Locking is slow, so the memory of a dropped buffer is kept for the next, up to a
/// [cap](crate::Device::set_pinned_cache_cap).
pub enum Pinned {}

/// Zero-copy memory: locked host memory that kernels read and write over the bus, with no copy on
/// the GPU. It has just the size that was asked for, and goes back to the system when it is dropped.
pub enum Mapped {}

/// Memory whose pages move between the host and the GPU.
///
/// A primitive first [prefetches](crate::Device::prefetch) the range that it is given, and a host
/// access brings the buffer back. Where the host cannot use managed memory while kernels run, as on
/// Windows, it is [`Mapped`] memory instead.
pub enum Managed {}

mod sealed {
    pub trait Sealed {}
}
use sealed::Sealed;

macro_rules! implement {
    ($trait:ident: $($kind:ty),*) => {
        $(impl $trait for $kind {})*
    };
}

implement!(Sealed: OnDevice, Pinned, Mapped, Managed);
implement!(Kind: OnDevice, Pinned, Mapped, Managed);
implement!(HostVisible: Pinned, Mapped, Managed);
