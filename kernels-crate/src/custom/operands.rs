//! What a user's map is a function of: one element, or a tuple of elements and indices.

#![forbid(unsafe_code)]

use super::Map;
use crate::array::Count;
use crate::element::Element;
use cuda_device::ext::prelude::*;
use cuda_device::ext::{Lanes, Slice, ThreadVector, Vectors};
use cuda_device::{DisjointSlice, thread};

/// The most members of a tuple of operands.
pub const MOST_OPERANDS: usize = 8;

/// Where one operand comes from.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Source {
    /// For an element, its array.
    pub bytes: Slice<u8>,
    /// For an index, that of the first element.
    pub first_index: usize,
}

/// What a [`Map`] can take: an [`Element`], or a tuple of two to eight members. Each member is an `Element`, or a `usize`
/// for the index.
pub trait Operands: 'static {
    /// The operands of all the results in one thread's vector of the output.
    #[doc(hidden)]
    type Loaded;

    #[doc(hidden)]
    fn load<U: Element>(sources: &[Source], out: &ThreadVector<U>) -> Self::Loaded;

    #[doc(hidden)]
    fn get(loaded: &Self::Loaded, lane: usize) -> Self;
}

/// The operands that have just one source.
pub trait Single: Operands {}

impl<T: Element> Single for T {}
impl Single for usize {}

impl<T: Element> Operands for T {
    type Loaded = Lanes<T>;

    #[inline(always)]
    fn load<U: Element>(sources: &[Source], out: &ThreadVector<U>) -> Lanes<T> {
        out.load(bytemuck::cast_slice(&sources[0].bytes))
    }

    #[inline(always)]
    fn get(loaded: &Lanes<T>, lane: usize) -> T {
        loaded.get(lane)
    }
}

impl Operands for usize {
    /// The index of the vector's first lane.
    type Loaded = usize;

    #[inline(always)]
    fn load<U: Element>(sources: &[Source], out: &ThreadVector<U>) -> usize {
        sources[0].first_index.wrapping_add(out.position(0))
    }

    #[inline(always)]
    fn get(first: &usize, lane: usize) -> usize {
        first.wrapping_add(lane)
    }
}

/// Calls `$each!` for each length of a tuple of operands. Each member has two names for types, and its number.
#[doc(hidden)]
#[macro_export]
macro_rules! each_tuple {
    ($each:ident) => {
        $each!(T0 I0 0, T1 I1 1);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2, T3 I3 3);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2, T3 I3 3, T4 I4 4);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2, T3 I3 3, T4 I4 4, T5 I5 5);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2, T3 I3 3, T4 I4 4, T5 I5 5, T6 I6 6);
        $each!(T0 I0 0, T1 I1 1, T2 I2 2, T3 I3 3, T4 I4 4, T5 I5 5, T6 I6 6, T7 I7 7);
    };
}

macro_rules! tuple {
    ($($T:ident $_input:ident $member:tt),*) => {
        impl<$($T: Single),*> Operands for ($($T,)*) {
            type Loaded = ($($T::Loaded,)*);

            #[inline(always)]
            fn load<U: Element>(sources: &[Source], out: &ThreadVector<U>) -> Self::Loaded {
                ($($T::load(&sources[$member..], out),)*)
            }

            #[inline(always)]
            fn get(loaded: &Self::Loaded, lane: usize) -> Self {
                ($($T::get(&loaded.$member, lane),)*)
            }
        }
    };
}
each_tuple!(tuple);

/// The body of a user's map. As in [our own](crate::algorithms::map), a thread writes 16 bytes of the output.
#[cuda_device::device]
#[inline(always)]
pub fn map_each<T: Operands, O: Map<T>>(
    operator: O,
    sources: &[Source; MOST_OPERANDS],
    count: Count,
    mut out: DisjointSlice<O::Output, Vectors>,
) {
    out.truncate(count.of(out.len()));
    out.for_each_vector(thread::index_1d(), |out| {
        let loaded = T::load(sources, &out);
        out.store(|lane| operator.apply(T::get(&loaded, lane)));
    });
}
