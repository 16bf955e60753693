//! Types that describe a kernel's tuning, for a kernel that is generic over a policy. They generate no code.

use core::marker::PhantomData;

/// The extents of a tile, as a type.
pub trait Shape: 'static {
    /// How many axes it has.
    const RANK: u8;
    /// Its extents, with 1 for an axis that it lacks.
    const EXTENTS: [usize; 3];
    /// Their product, unless that overflows.
    const ELEMENTS: Option<usize> = match Self::EXTENTS[0].checked_mul(Self::EXTENTS[1]) {
        Some(area) => area.checked_mul(Self::EXTENTS[2]),
        None => None,
    };
}

macro_rules! shapes {
    ($($name:ident<$($extent:ident),*>, $rank:literal, $extents:expr;)*) => {$(
        #[doc = concat!("A shape of rank ", $rank, ".")]
        pub enum $name<$(const $extent: usize),*> {}

        impl<$(const $extent: usize),*> Shape for $name<$($extent),*> {
            const RANK: u8 = $rank;
            const EXTENTS: [usize; 3] = $extents;
        }
    )*};
}

shapes! {
    Shape1<X>, 1, [X, 1, 1];
    Shape2<X, Y>, 2, [X, Y, 1];
    Shape3<X, Y, Z>, 3, [X, Y, Z];
}

macro_rules! choices {
    ($($choice:ident, $doc:literal: $($name:ident),*;)*) => {$(
        #[doc = $doc]
        pub trait $choice: 'static {}

        $(
            #[doc = concat!("A [`", stringify!($choice), "`].")]
            pub enum $name {}

            impl $choice for $name {}
        )*
    )*};
}

choices! {
    Layout, "The order of a tile's elements in memory.": RowMajor, ColumnMajor;
    MemorySpace, "The kind of memory that holds a tile.": Global, Shared, Register;
    Scope, "The threads that work on something together.": Thread, Warp, Block;
    AtomKind, "An operation, which a kernel's author names with a type of their own.": ;
}

/// A tile of shape `S` and layout `L`, which lies in `M` and belongs to the threads of `Q`.
pub struct Tile<S: Shape, L: Layout, M: MemorySpace, Q: Scope>(PhantomData<(S, L, M, Q)>);

/// The parts of a [`Tile`].
#[allow(missing_docs)]
pub trait TileSpec: 'static {
    type Shape: Shape;
    type Layout: Layout;
    type MemorySpace: MemorySpace;
    type Scope: Scope;
}

impl<S: Shape, L: Layout, M: MemorySpace, Q: Scope> TileSpec for Tile<S, L, M, Q> {
    type Shape = S;
    type Layout = L;
    type MemorySpace = M;
    type Scope = Q;
}

/// One step of work: the threads of `Q` do operation `K` on elements of shape `S`.
pub struct Atom<K: AtomKind, S: Shape, Q: Scope>(PhantomData<(K, S, Q)>);

/// The parts of an [`Atom`].
#[allow(missing_docs)]
pub trait AtomSpec: 'static {
    type Kind: AtomKind;
    type Shape: Shape;
    type Scope: Scope;
}

impl<K: AtomKind, S: Shape, Q: Scope> AtomSpec for Atom<K, S, Q> {
    type Kind = K;
    type Shape = S;
    type Scope = Q;
}

/// One choice of tuning for a kernel.
pub trait Policy: 'static {
    /// What tells it from other policies, in any build.
    const ID: PolicyId;
}

/// The name of a [`Policy`], as two numbers that its author picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PolicyId {
    namespace: u64,
    value: u64,
}

impl PolicyId {
    /// The policy `value` of the family `namespace`.
    pub const fn new(namespace: u64, value: u64) -> Self {
        Self { namespace, value }
    }

    /// The number of its family.
    pub const fn namespace(self) -> u64 {
        self.namespace
    }

    /// Its number in that family.
    pub const fn value(self) -> u64 {
        self.value
    }
}
