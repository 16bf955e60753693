//! Seeded inputs, and arithmetic on elements that owes nothing to the kernels.

use warpwright::{Element, bf16, f16};

/// The value of an element, exactly.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Exact {
    Integer(i128),
    Float(f64),
}

pub trait Sample: Element {
    fn exact(self) -> Exact;

    /// As Rust's `as` converts.
    fn from_exact(value: Exact) -> Self;

    fn of(value: f64) -> Self {
        Self::from_exact(Exact::Float(value))
    }

    fn to_f64(self) -> f64 {
        f64::from_exact(self.exact())
    }

    fn is_nan(self) -> bool {
        self.to_f64().is_nan()
    }

    fn is_float() -> bool {
        matches!(Self::zeroed().exact(), Exact::Float(_))
    }
}

macro_rules! primitives {
    ($variant:ident: $($ty:ty),*) => {$(
        impl Sample for $ty {
            fn exact(self) -> Exact {
                Exact::$variant(self.into())
            }

            fn from_exact(value: Exact) -> Self {
                match value {
                    Exact::Integer(value) => value as Self,
                    Exact::Float(value) => value as Self,
                }
            }
        }
    )*};
}

primitives!(Integer: u8, i8, u16, i16, u32, i32, u64, i64);
primitives!(Float: f32, f64);

macro_rules! halves {
    ($($ty:ty),*) => {$(
        impl Sample for $ty {
            fn exact(self) -> Exact {
                Exact::Float(self.into())
            }

            fn from_exact(value: Exact) -> Self {
                Self::from_f32(round(value, Self::MANTISSA_DIGITS as i32, Self::MIN_EXP) as f32)
            }
        }
    )*};
}

halves!(f16, bf16);

/// Rounds once to `digits` bits, with ties to even. `half` rounds twice, by way of `f32`.
fn round(value: Exact, digits: i32, min_exponent: i32) -> f64 {
    match value {
        Exact::Integer(value) => {
            let step = 1 << (128 - value.unsigned_abs().leading_zeros() as i32 - digits).max(0);
            let (below, rest) = (value.div_euclid(step), value.rem_euclid(step));
            let goes_up = 2 * rest > step || 2 * rest == step && below % 2 != 0;
            ((below + i128::from(goes_up)) * step) as f64
        }
        Exact::Float(value) => {
            let exponent = (value.abs().to_bits() >> 52) as i32 - 1022;
            let step = 2f64.powi(exponent.clamp(min_exponent, 200) - digits);
            (value / step).round_ties_even() * step
        }
    }
}

fn combine<T: Sample>(
    a: T,
    b: T,
    integers: fn(i128, i128) -> i128,
    floats: fn(f64, f64) -> f64,
) -> T {
    // `f64` has over twice the digits of each narrower float, so rounding through it is exact.
    T::from_exact(match (a.exact(), b.exact()) {
        (Exact::Integer(a), Exact::Integer(b)) => Exact::Integer(integers(a, b)),
        _ => Exact::Float(floats(a.to_f64(), b.to_f64())),
    })
}

pub fn plus<T: Sample>(a: T, b: T) -> T {
    combine(a, b, i128::wrapping_add, |a, b| a + b)
}

pub fn times<T: Sample>(a: T, b: T) -> T {
    combine(a, b, i128::wrapping_mul, |a, b| a * b)
}

/// The lesser of two, or the first NaN. -0 is below +0.
pub fn least<T: Sample>(a: T, b: T) -> T {
    if !a.is_nan() && (b.is_nan() || is_below(b, a)) { b } else { a }
}

pub fn greatest<T: Sample>(a: T, b: T) -> T {
    if !a.is_nan() && (b.is_nan() || is_below(a, b)) { b } else { a }
}

fn is_below<T: Sample>(a: T, b: T) -> bool {
    a < b || a.to_f64().total_cmp(&b.to_f64()).is_lt()
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }
}

/// Elements with any bits: for floats, NaNs and subnormals too.
pub fn any_bits<T: Sample>(seed: u64, len: usize) -> Vec<T> {
    let mut random = Random(seed);
    let element = |_| bytemuck::pod_read_unaligned(&random.next().to_le_bytes()[..size_of::<T>()]);
    (0..len).map(element).collect()
}

/// Any integers, or floats of both signs and many sizes whose sums stay finite.
pub fn numbers<T: Sample>(seed: u64, len: usize) -> Vec<T> {
    if !T::is_float() {
        return any_bits(seed, len);
    }
    let float = |bits: i64| T::of(bits as f64 / (1u64 << (58 + (bits & 5))) as f64);
    any_bits(seed, len).into_iter().map(float).collect()
}

/// Any integers, or floats so small and whole that they add exactly in any order.
pub fn addends<T: Sample>(seed: u64, len: usize) -> Vec<T> {
    if !T::is_float() {
        return any_bits(seed, len);
    }
    any_bits::<i8>(seed, len).into_iter().map(|x| T::of(f64::from(x % 8))).collect()
}

/// The values at which arithmetic and order change their rules.
pub fn specials<T: Sample>() -> Vec<T> {
    let bits = |bits: u64| bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()]);
    let sign = 1 << (8 * size_of::<T>() - 1);
    let mut values = [0, 1, sign, sign + 1, sign - 1, u64::MAX].map(bits).to_vec();
    values.extend([T::LOWEST, T::HIGHEST, T::of(1.0), T::of(-1.0), T::of(0.5), T::of(f64::NAN)]);
    values
}

/// Any bits, mixed with the special values and with repeats.
pub fn keys_with_ties<K: Sample>(seed: u64, len: usize) -> Vec<K> {
    let (mut keys, specials, mut random) = (any_bits(seed, len), specials(), Random(seed));
    for i in 0..len {
        match random.below(8) {
            0 => keys[i] = specials[random.below(specials.len())],
            1 => keys[i] = keys[random.below(len)],
            _ => {}
        }
    }
    keys
}

/// Each of `edges`, and the lengths on either side of it.
pub fn around(edges: &[usize]) -> Vec<usize> {
    edges.iter().flat_map(|&edge| [edge - 1, edge, edge + 1]).collect()
}

/// Asserts that the elements have the same bits, except that any NaN is as good as another.
#[track_caller]
pub fn assert_same<T: Sample>(found: &[T], expected: &[T], case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{case:?}");
    if let Some(i) = first_difference(found, expected) {
        panic!("{case:?}: element {i} is {:?}, not {:?}", found[i], expected[i]);
    }
}

/// Where two elements first have different bits, and are not both NaNs.
pub(crate) fn first_difference<T: Sample>(found: &[T], expected: &[T]) -> Option<usize> {
    found.iter().zip(expected).position(|(found, expected)| {
        bytemuck::bytes_of(found) != bytemuck::bytes_of(expected)
            && !(found.is_nan() && expected.is_nan())
    })
}

/// Asserts that the elements have the same bits, NaNs too.
#[track_caller]
pub fn assert_bits<T: Sample>(found: &[T], expected: &[T], case: impl std::fmt::Debug) {
    assert_same(found, expected, &case);
    let bytes = bytemuck::cast_slice::<T, u8>;
    assert!(bytes(found) == bytes(expected), "{case:?}: the bits of a NaN differ");
}
