//! Logits of any float type, as `f32`.
//!
//! The kernels that search a row are large and read few logits, so they have one instance, which learns the type from
//! its argument.

use crate::element::{ElementType, Float, bf16, convert, f16};
use crate::tuning::sample::GROUP;
use cuda_device::ext::{Region, Slice, Vector, opaque};

/// The type of the logits.
#[derive(Clone, Copy)]
#[repr(u32)]
#[allow(missing_docs)]
pub enum FloatType {
    F16,
    Bf16,
    F32,
    F64,
}

impl FloatType {
    /// That of `T`.
    #[inline(always)]
    pub fn of<T: Float>() -> Self {
        match T::TYPE {
            ElementType::F16 => Self::F16,
            ElementType::Bf16 => Self::Bf16,
            ElementType::F32 => Self::F32,
            _ => Self::F64,
        }
    }
}

/// A buffer of logits.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Input {
    /// The bytes of the logits, which are aligned for their type.
    pub bytes: Slice<u8>,
    /// That type.
    pub float_type: FloatType,
}

/// Evaluates `$body` with `$logits` as the region of an [`Input`], in its own type.
macro_rules! with_logits {
    ($input:expr, |$logits:ident| $body:expr) => {
        with_logits!(@arms $input, $logits, $body, F16: f16, Bf16: bf16, F32: f32, F64: f64)
    };
    (@arms $input:expr, $logits:ident, $body:expr, $($case:ident: $ty:ty),*) => {
        match $input.float_type {$(
            FloatType::$case => {
                let $logits = $input.bytes.region().cast::<$ty>();
                $body
            }
        )*}
    };
}

impl Input {
    /// One logit, or 0 past the end of the input.
    #[inline(always)]
    pub(super) fn get(self, index: usize) -> f32 {
        with_logits!(self, |logits| if index < logits.len() {
            // SAFETY: the index is in bounds, and nothing writes the input.
            convert(unsafe { logits.read(index) })
        } else {
            0.0
        })
    }

    /// The logits of a group that has this `start`.
    #[inline(always)]
    pub(super) fn group(self, start: usize) -> [f32; GROUP] {
        with_logits!(self, |logits| load_group(logits, start))
    }

    /// Starts to bring a logit into the cache.
    #[inline(always)]
    pub(super) fn prefetch(self, index: usize) {
        with_logits!(self, |logits| logits.prefetch(index))
    }
}

/// Loads a group's logits from `start` on. Past the end of the input they are 0.
///
/// Rows need not be aligned, so it loads the aligned vectors around the group and shifts them into place. Only at the two
/// ends of the input does it load single elements.
#[inline(always)]
fn load_group<T: Float>(region: Region<T>, start: usize) -> [f32; GROUP] {
    let lanes = Vector::<T>::LANES;
    let shift = region.skip(start).misalignment();
    let reach = GROUP + if shift == 0 { 0 } else { lanes };
    if start < shift as usize || start - shift as usize + reach > region.len() {
        let (rest, left) = (region.skip(start), opaque(region.skip(start).len().min(GROUP) as u32));
        // SAFETY: only the elements that the input has left are read, and nothing writes them.
        let read = |i: usize| convert(unsafe { rest.read(i) });
        return core::array::from_fn(|i| if (i as u32) < left { read(i) } else { 0.0 });
    }
    let aligned = region.skip(start - shift as usize);
    // SAFETY: only vectors within `reach` are read. They are aligned and in the input, which nothing writes.
    let read = |vector: usize| unsafe { aligned.skip(vector * lanes).read_vector() };
    // The widest floats have two to a vector. Narrower ones leave the rest of this array unused.
    let mut vectors = [Vector::<T>::ZERO; GROUP / 2 + 1];
    for (i, vector) in vectors[..GROUP / lanes].iter_mut().enumerate() {
        *vector = read(i);
    }
    if shift != 0 {
        vectors[GROUP / lanes] = read(GROUP / lanes);
        for i in 0..GROUP / lanes {
            vectors[i] = vectors[i].shifted_by_elements(vectors[i + 1], shift);
        }
    }
    core::array::from_fn(|i| convert(vectors[i / lanes].get(i % lanes)))
}
