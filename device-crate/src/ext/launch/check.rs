//! The checks that a generated launcher makes before it launches.

use super::{LaunchConfig, LaunchError, ShapeRule};
use crate::{DisjointSlice, SpaceLayout};
use core::ffi::c_void;
use core::ops::{Add, Mul, Sub};

const MAX_BLOCK_THREADS: u32 = 1024;
const MAX_BLOCK_DEPTH: u32 = 64;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, u16::MAX as u32, u16::MAX as u32];

/// What `#[launch_bounds]` and `#[launch_contract]` say about the shape of a launch.
pub struct Contract {
    /// The kernel's name.
    pub kernel: &'static str,
    /// How many axes may be longer than 1.
    pub domain: usize,
    /// The only shape of block allowed.
    pub block: Option<[u32; 3]>,
    /// The most threads in a block, or 0 for no limit of the kernel's own.
    pub max_threads: u32,
    /// The least and the most bytes of dynamic shared memory.
    pub shared_bytes: [u32; 2],
    /// Whether each thread's coordinates must fit in a `u32`.
    pub is_narrow: bool,
}

impl Contract {
    /// Whether the kernel can run in this shape, on every GPU.
    pub fn check(&self, config: LaunchConfig) -> Result<(), LaunchError> {
        let (LaunchConfig { grid, block, shared_bytes }, [least, most]) =
            (config, self.shared_bytes);
        let max_threads = match self.max_threads {
            0 => MAX_BLOCK_THREADS,
            own => own.min(MAX_BLOCK_THREADS),
        };
        let threads = block.iter().fold(1, |product: u32, &extent| product.saturating_mul(extent));
        let rule = if (self.domain..3).any(|axis| grid[axis] != 1 || block[axis] != 1) {
            ShapeRule::Domain(self.domain)
        } else if let Some(exact) = self.block.filter(|&exact| exact != block) {
            ShapeRule::Block(exact)
        } else if !(1..=max_threads).contains(&threads) || block[2] > MAX_BLOCK_DEPTH {
            ShapeRule::Threads(max_threads)
        } else if (0..3).any(|axis| grid[axis] > MAX_GRID[axis]) {
            ShapeRule::Grid
        } else if self.is_narrow
            && (0..3).any(|axis| u64::from(grid[axis]) * u64::from(block[axis]) > 1 << 32)
        {
            ShapeRule::Coordinates
        } else if !(least..=most).contains(&shared_bytes) {
            ShapeRule::SharedBytes { given: shared_bytes, least, most }
        } else {
            return Ok(());
        };
        Err(LaunchError::Shape { kernel: self.kernel, grid, block, rule })
    }
}

/// One item of a contract's `requires`.
pub struct Relation {
    /// The kernel's name.
    pub kernel: &'static str,
    /// The item as it is written.
    pub text: &'static str,
    /// Its comparison.
    pub holds: fn(&u64, &u64) -> bool,
}

impl Relation {
    /// Whether the relation holds between its two sides.
    pub fn check(&self, left: Term, right: Term) -> Result<(), LaunchError> {
        let Self { kernel, text: relation, holds } = *self;
        match (left.0, right.0) {
            (Some(left), Some(right)) if holds(&left, &right) => Ok(()),
            (Some(left), Some(right)) => Err(LaunchError::Unmet { kernel, relation, left, right }),
            _ => Err(LaunchError::Overflow { kernel, relation }),
        }
    }
}

/// A number in a [`Relation`], which remembers an overflow.
pub struct Term(Option<u64>);

impl Term {
    /// A length, a scalar argument or a constant.
    pub fn new(value: impl TryInto<u64>) -> Self {
        Self(value.try_into().ok())
    }

    fn combine(self, other: Self, op: fn(u64, u64) -> Option<u64>) -> Self {
        Self(self.0.zip(other.0).and_then(|(left, right)| op(left, right)))
    }
}

impl Add for Term {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.combine(other, u64::checked_add)
    }
}

impl Sub for Term {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.combine(other, u64::checked_sub)
    }
}

impl Mul for Term {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        self.combine(other, u64::checked_mul)
    }
}

/// A local of each thread, which its buffers borrow.
pub struct Lifetime;

impl Lifetime {
    /// The slice, for as long as `self` lives.
    #[inline(always)]
    pub fn slice<'a, T>(&'a self, slice: &'a [T]) -> &'a [T] {
        slice
    }

    /// The slice, for as long as `self` lives.
    #[inline(always)]
    pub fn slice_mut<'a, T>(&'a self, slice: &'a mut [T]) -> &'a mut [T] {
        slice
    }

    /// The slice, for as long as `self` lives.
    #[inline(always)]
    pub fn disjoint<'a, T, S: SpaceLayout>(
        &'a self,
        slice: DisjointSlice<'a, T, S>,
    ) -> DisjointSlice<'a, T, S> {
        slice
    }
}

/// Goes on from the FNV-1a `hash` of a kernel's source, with its place and some `numbers`.
///
/// A package's library and its program have one name, so their top modules differ only by file. The file's
/// folder is left out, since it varies from build to build.
pub const fn fingerprint(mut hash: u64, module: &str, file: &str, numbers: &[u64]) -> u64 {
    const fn add(mut hash: u64, mut bytes: &[u8]) -> u64 {
        while let [rest @ .., last] = bytes {
            (hash, bytes) = ((hash ^ *last as u64).wrapping_mul(0x100_0000_01b3), rest);
        }
        hash
    }
    let (file, mut name_start) = (file.as_bytes(), file.len());
    while name_start > 0 && !matches!(file[name_start - 1], b'/' | b'\\') {
        name_start -= 1;
    }
    hash = add(add(hash, module.as_bytes()), file.split_at(name_start).1);
    let mut i = 0;
    while i < numbers.len() {
        (hash, i) = (add(hash, &numbers[i].to_le_bytes()), i + 1);
    }
    hash
}

/// The addresses of an entry's parameters, from each argument's address and size. An argument with
/// no size has no parameter.
pub fn parameters<const N: usize>(arguments: [(*const (), usize); N]) -> [*mut c_void; N] {
    let mut sized = arguments.into_iter().filter(|&(_, size)| size > 0);
    [(); N].map(|()| sized.next().map_or(core::ptr::null_mut(), |(address, _)| address as _))
}
