//! Random numbers that depend only on a seed and an index.
//!
//! Philox4x32-10 (Salmon and others, "Parallel random numbers: as easy as 1, 2, 3", 2011) scrambles a
//! counter into 16 random bytes, with no state. So each thread makes its own part of a sequence, and a
//! fill runs at the speed of writing memory.

use crate::element::{Element, Float, Real, bf16, convert, f16};
use crate::tuning::random::{COUNTERS, THREADS};
use crate::{instances, math};
use bytemuck::{Pod, Zeroable};
use cuda_device::ext::{LaunchConfig, Region, Slice, Vector, handle};
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};

/// Ten rounds of Philox4x32.
#[inline(always)]
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let [a, b, c, d] = counter;
        let (p, q) = (0xd251_1f53 * u64::from(a), 0xcd9e_8d57 * u64::from(c));
        counter =
            [(q >> 32) as u32 ^ b ^ key[0], q as u32, (p >> 32) as u32 ^ d ^ key[1], p as u32];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    counter
}

/// A place in the random sequences of one seed. It works in any kernel, and on the host.
///
/// Each [`Distribution`] has a sequence of its own for each size of element, and `offset` counts elements.
///
/// ```
/// use warpwright_kernels::random::{Philox, Uniform};
///
/// let x: f32 = Philox::new(7).get::<Uniform, _>(1000);
/// assert!((0.0..1.0).contains(&x) && x == Philox::new(7).skip(1000).get::<Uniform, _>(0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Philox {
    /// The key.
    pub seed: u64,
    /// The index of the next element. It wraps.
    pub offset: u64,
}

impl Philox {
    /// The start of the sequences of `seed`.
    #[inline(always)]
    pub fn new(seed: u64) -> Self {
        Self { seed, offset: 0 }
    }

    /// The place that lies `elements` further on.
    #[inline(always)]
    pub fn skip(self, elements: u64) -> Self {
        Self { offset: self.offset.wrapping_add(elements), ..self }
    }

    /// The element that lies `index` further on.
    #[inline(always)]
    pub fn get<D: Distribution<T>, T: Element>(self, index: u64) -> T {
        let index = self.skip(index).offset;
        let block = self.block::<D, T>(index);
        let pick = |found, lane| {
            if index % D::LANES as u64 == lane as u64 { block.get(lane) } else { found }
        };
        (1..D::LANES).fold(block.get(0), pick)
    }

    /// The [`LANES`](Distribution::LANES) elements that come from one counter, among them number `index`
    /// of the whole sequence. It costs as much as [`get`](Self::get).
    #[inline(always)]
    pub fn block<D: Distribution<T>, T: Element>(self, index: u64) -> Vector<T> {
        let [low, high] = bytemuck::cast(index / D::LANES as u64);
        D::from_bits(philox(
            [low, high, D::SEQUENCE, size_of::<T>() as u32 ^ 4],
            bytemuck::cast(self.seed),
        ))
    }
}

mod sealed {
    /// [`random`](super::random) trusts a distribution's lanes to keep its threads apart.
    pub trait Sealed {}
    impl Sealed for super::Bits {}
    impl Sealed for super::Uniform {}
    impl Sealed for super::Normal {}
}

/// A way to make elements of type `T` from random bits.
pub trait Distribution<T: Element>: sealed::Sealed + 'static {
    /// The third word of the counter.
    const SEQUENCE: u32;
    /// The elements that 16 bytes give.
    const LANES: usize = Vector::<T>::LANES;

    /// The elements that these random bits stand for.
    fn from_bits(bits: [u32; 4]) -> Vector<T>;
}

/// Any bits, all equally likely.
pub enum Bits {}

impl<T: Element> Distribution<T> for Bits {
    const SEQUENCE: u32 = 0;

    #[inline(always)]
    fn from_bits(bits: [u32; 4]) -> Vector<T> {
        bytemuck::cast(bits)
    }
}

/// Floats from 0 up to 1, without 1. They are evenly spaced, as far apart as those just below 1.
pub enum Uniform {}

impl<T: Float> Distribution<T> for Uniform {
    const SEQUENCE: u32 = 1;

    #[inline(always)]
    fn from_bits(bits: [u32; 4]) -> Vector<T> {
        let bits: Vector<T::Bits> = bytemuck::cast(bits);
        Vector::from_fn(|lane| {
            let top = convert::<_, u64>(bits.get(lane)) >> (8 * size_of::<T>() as u32 - T::DIGITS);
            let whole: T::Mean =
                if size_of::<T>() < 8 { convert(top as u32) } else { convert(top) };
            convert(whole * convert(1.0 / (1u64 << T::DIGITS) as f64))
        })
    }
}

/// The normal distribution with mean 0 and variance 1, by the method of Box and Muller. A 16-bit float is
/// rounded from an `f32`.
pub enum Normal {}

impl<T: Float> Distribution<T> for Normal {
    const SEQUENCE: u32 = 2;
    const LANES: usize = Vector::<T::Mean>::LANES;

    #[inline(always)]
    fn from_bits(bits: [u32; 4]) -> Vector<T> {
        let bits: Vector<<T::Mean as Element>::Bits> = bytemuck::cast(bits);
        let mut normals = Vector::ZERO;
        // A fraction is never 0, whose logarithm is infinite. The small ones, which make the tails, keep all their bits.
        let scale: T::Mean = convert(1.0 / (1u128 << (8 * size_of::<T::Mean>())) as f64);
        let fraction = |lane| (convert::<_, T::Mean>(bits.get(lane)) + convert(0.5f32)) * scale;
        for pair in 0..Vector::<T::Mean>::LANES / 2 {
            let radius = (math::ln(fraction(2 * pair)) * convert(-2.0f32)).sqrt();
            let [cos, sin] = math::cos_and_sin(fraction(2 * pair + 1));
            normals.fill_lane(2 * pair, convert(radius * cos));
            normals.fill_lane(2 * pair + 1, convert(radius * sin));
        }
        normals
    }
}

/// The launch that fills `len` elements from any offset, for a distribution with this many
/// [`lanes`](Distribution::LANES).
pub fn config(len: usize, lanes: usize) -> LaunchConfig {
    let counters = if len == 0 { 0 } else { (len - 1).div_ceil(lanes) + 1 };
    LaunchConfig::new(counters.div_ceil(THREADS * COUNTERS), THREADS)
}

/// Fills `out` from the generator `on_device` if there is one, and otherwise from that `on_host`. Launch it as its
/// [`config`].
#[kernel]
#[handle(instances::distributions!())]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub fn random<D: Distribution<T>, T: Element>(
    on_host: Philox,
    on_device: Option<Slice<Philox>>,
    out: DisjointSlice<T>,
) {
    let generator = on_device.and_then(|state| state.first().copied()).unwrap_or(on_host);
    let out = Region::from(out);
    // The first counter's elements may start before the output does. Its position then wraps below zero.
    let skipped = generator.offset as usize % D::LANES;
    for turn in 0..COUNTERS {
        let counter = (thread::blockIdx_x() as usize * COUNTERS + turn) * THREADS
            + thread::threadIdx_x() as usize;
        let first = (counter * D::LANES).wrapping_sub(skipped);
        let block = generator.block::<D, T>(generator.skip(first as u64).offset);
        if first < out.len() {
            // SAFETY: each counter has its own elements and one thread, which stops at the end of the output.
            unsafe { out.skip(first).write_lanes(block, D::LANES.min(out.len() - first)) };
        } else if counter == 0 {
            for lane in 0..D::LANES {
                if first.wrapping_add(lane) < out.len() {
                    // SAFETY: the element is in the output, and belongs to this thread's counter.
                    unsafe { out.write(first.wrapping_add(lane), block.get(lane)) };
                }
            }
        }
    }
}

/// Moves a generator on by `elements`.
#[kernel]
#[handle]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn advance(elements: u64, mut generator: DisjointSlice<Philox>) {
    if let Some(generator) = generator.get_mut(thread::index_1d()) {
        *generator = generator.skip(elements);
    }
}
