//! What a caller can say about where managed memory should be.

/// Where [`Managed`](crate::memory::Managed) pages can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// The memory of the GPU that allocated them.
    Gpu,
    /// Host memory.
    Host,
}

/// How [`Managed`](crate::memory::Managed) pages will be used. Advice changes speed, and never results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Advice {
    /// They are seldom written, so each reader may keep a copy.
    ReadMostly,
    /// Takes back [`ReadMostly`](Self::ReadMostly).
    NotReadMostly,
    /// A fault elsewhere should reach them there, and not move them. A prefetch still moves them.
    PreferredLocation(Place),
    /// Takes back [`PreferredLocation`](Self::PreferredLocation).
    NoPreferredLocation,
    /// They should stay mapped for this side, so that it never faults on them.
    AccessedBy(Place),
    /// Takes back [`AccessedBy`](Self::AccessedBy).
    NotAccessedBy(Place),
}
