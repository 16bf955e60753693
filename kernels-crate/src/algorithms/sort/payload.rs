//! What a sort moves besides its keys.
//!
//! Whether there are values is a type, because a kernel without them needs fewer registers and less shared memory.
//! Their size is an argument, because it matters only at the end of a kernel.

use bytemuck::Pod;

/// Whether a kernel moves [`Keys`] alone, or [`Pairs`] of a key and a value.
pub trait Payload: 'static {
    /// What travels with a key within a block, to remember the position that it came from.
    type Origin: Pod;

    /// Whether there are values.
    const HAS_VALUES: bool = size_of::<Self::Origin>() > 0;

    /// The origin of the key at `position`.
    fn origin(position: usize) -> Self::Origin;

    /// The position that an origin remembers.
    fn position(origin: Self::Origin) -> usize;
}

/// The payload of a sort that has no values.
pub enum Keys {}

/// The payload of a sort that has a value for each key.
pub enum Pairs {}

impl Payload for Keys {
    type Origin = ();

    #[inline(always)]
    fn origin(_: usize) {}

    #[inline(always)]
    fn position(_: ()) -> usize {
        0
    }
}

impl Payload for Pairs {
    type Origin = u16;

    #[inline(always)]
    fn origin(position: usize) -> u16 {
        position as u16
    }

    #[inline(always)]
    fn position(origin: u16) -> usize {
        origin.into()
    }
}

/// The bytes in each value of a sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum ValueSize {
    /// There are no values.
    None = 0,
    /// Values move as `u8`.
    One = 1,
    /// Values move as `u16`.
    Two = 2,
    /// Values move as `u32`.
    Four = 4,
    /// Values move as `u64`.
    Eight = 8,
}

impl ValueSize {
    /// The size of an element that has this many bytes.
    pub fn of(bytes: usize) -> Self {
        let sizes = [Self::One, Self::Two, Self::Four, Self::Eight];
        sizes
            .into_iter()
            .find(|size| size.bytes() == bytes)
            .expect("an element has 1, 2, 4 or 8 bytes")
    }

    /// The number of bytes.
    pub fn bytes(self) -> usize {
        self as usize
    }
}

/// Runs `$body` with `$V` as the unsigned integer of a [`ValueSize`], unless there are no values.
macro_rules! with_value_type {
    ($size:expr, $V:ident => $body:expr) => {
        with_value_type!($size, $V => $body; One u8, Two u16, Four u32, Eight u64)
    };
    ($size:expr, $V:ident => $body:expr; $($variant:ident $ty:ty),*) => {
        match $size {
            $($crate::algorithms::sort::ValueSize::$variant => {
                type $V = $ty;
                $body
            })*
            $crate::algorithms::sort::ValueSize::None => {}
        }
    };
}
pub(super) use with_value_type;
