//! Stable sorts, of whole arrays, of rows and of ragged segments.
//!
//! | A segment of | Is sorted by | With |
//! |---|---|---|
//! | Up to [`short::MOST`] | Some lanes of a warp | A sorting network: [`short`] |
//! | Up to [`medium::MOST`] | A block | A radix sort in shared memory: [`medium`] |
//! | More | The whole grid | A radix sort through global memory: [`digits`], then [`long`] |
//!
//! The host knows which one rows need. Ragged segments are first [listed](crate::segments::list_segments).
//!
//! Keys are the [`Bits`](Element::Bits) of their type, and a [`Collation`] gives their order. Values are
//! bytes, with a size that is an argument. So a few instances serve all types.

pub mod digits;
pub mod long;
pub mod medium;
pub mod short;

use crate::element::{Collation, Element, convert};
use crate::fault::Status;
use crate::segments::{Cut, Limits, Segments, Work};
use bytemuck::{Pod, Zeroable};
use cuda_device::DisjointSlice;
use cuda_device::ext::Region;

/// Which method each ragged segment gets. Two sizes of block share the medium ones.
pub const LIMITS: Limits = Limits { short: short::MOST, blocks: [medium::MOST / 4, medium::MOST] };

/// What to sort, and how. Each kernel's buffers must be as long as this says.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Job {
    /// The order of the keys.
    pub collation: Collation,
    /// The segments.
    pub cut: Cut,
    /// The number of keys, and of values.
    pub capacity: usize,
    /// The bytes in a value: 1, 2, 4 or 8, or 0 if there are none.
    pub value_size: u32,
    /// 1 if the input is what the outputs hold, and otherwise 0.
    pub is_in_place: u32,
    /// 1 if each key's value is its position in its segment, and otherwise 0.
    pub has_positions: u32,
    /// 1 if the sorted keys are wanted, and otherwise 0.
    pub writes_keys: u32,
}

impl Job {
    #[inline(always)]
    fn work<'a>(
        &self,
        offsets: &'a [u32],
        count: &[u64],
        status: &Status,
        lists: &'a [u64],
    ) -> Work<'a> {
        Work::new(
            self.cut,
            LIMITS,
            Segments::new(self.cut, offsets, self.capacity, count, status),
            lists,
        )
    }

    /// The way of the keys or of the values, from a kernel's input to its output.
    #[inline(always)]
    fn route<T: Pod>(&self, input: &[T], out: DisjointSlice<T>) -> Route<T> {
        let to = Region::from(out);
        Route { from: if self.is_in_place != 0 { to } else { input.into() }, to }
    }
}

/// Where elements are read and written.
#[derive(Clone, Copy)]
struct Route<T> {
    from: Region<T>,
    to: Region<T>,
}

impl<T: Pod> Route<T> {
    #[inline(always)]
    fn cast<V: Element>(self) -> Route<V> {
        Route { from: self.from.cast(), to: self.to.cast() }
    }

    #[inline(always)]
    fn skip(self, from: usize, to: usize) -> Self {
        Self { from: self.from.skip(from), to: self.to.skip(to) }
    }
}

/// Whether a kernel moves values. Without them it needs fewer registers and less shared memory.
pub trait Cargo: 'static {
    /// What remembers where a key came from, within a block.
    type Tag: Pod;

    /// The tag of a position.
    fn tag(position: usize) -> Self::Tag;

    /// The position in a tag.
    fn position(tag: Self::Tag) -> usize;

    /// Whether there are values.
    const HAS_VALUES: bool = size_of::<Self::Tag>() > 0;
}

/// Keys alone.
pub enum Keys {}

/// Keys and values.
pub enum Pairs {}

impl Cargo for Keys {
    type Tag = ();

    #[inline(always)]
    fn tag(_: usize) {}

    #[inline(always)]
    fn position(_: ()) -> usize {
        0
    }
}

impl Cargo for Pairs {
    type Tag = u16;

    #[inline(always)]
    fn tag(position: usize) -> u16 {
        convert(position as u32)
    }

    #[inline(always)]
    fn position(tag: u16) -> usize {
        tag.into()
    }
}

/// Runs `$body` with `$V` as the unsigned integer of `$size` bytes, unless that is 0.
macro_rules! with_value_type {
    ($size:expr, $V:ident => $body:expr) => {
        with_value_type!($size, $V => $body; 1 u8, 2 u16, 4 u32, 8 u64)
    };
    ($size:expr, $V:ident => $body:expr; $($bytes:literal $ty:ty),*) => {
        match $size {
            $($bytes => {
                type $V = $ty;
                $body
            })*
            _ => {}
        }
    };
}
use with_value_type;
