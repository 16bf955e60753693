//! Operators of a user's own, in Warpwright's map, reduce, scan and select.

#![forbid(unsafe_code)]

use bytemuck::{Pod, Zeroable};
use warpwright_kernels::custom::{Map, Reduce, Scan, Select};
use warpwright_kernels::{instantiate, operator};

/// Multiplies each byte by this.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Scale(pub f32);

impl Map<u8> for Scale {
    type Output = f32;

    fn apply(self, level: u8) -> f32 {
        self.0 * f32::from(level)
    }
}

instantiate!(map: Scale, u8);

/// Fades from one signal to another, over this many samples.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Crossfade(pub f32);

impl Map<(i16, f64, usize)> for Crossfade {
    type Output = f32;

    fn apply(self, (old, new, index): (i16, f64, usize)) -> f32 {
        let share = (index as f32 / self.0).min(1.0);
        (1.0 - share) * f32::from(old) + share * new as f32
    }
}

instantiate!(map: Crossfade, (i16, f64, usize));

/// Keeps the multiples of this.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct MultipleOf(pub u32);

impl Select<u32> for MultipleOf {
    fn keeps(self, element: u32) -> bool {
        element.is_multiple_of(self.0)
    }
}

instantiate!(select: MultipleOf, u32);

operator! {
    /// Raises each sample to a `floor`, and multiplies it by a `gain`.
    pub Amplify = map [floor: u8, gain: f64] |sample: u8| -> f64 { gain * f64::from(sample.max(floor)) }
}

operator! {
    /// The sum of two arrays' elements, with a `weight` for the second.
    pub WeightedSum = map [weight: i32] |a: i32, b: i16| -> i32 { a + weight * i32::from(b) }
}

operator! {
    /// Keeps what lies between `low` and `high`.
    pub Between = select [low: f32, high: f32] |x: f32| low < x && x < high
}

operator! {
    /// The bits that are set in any element.
    pub AnyBits = reduce [] from 0, |a: u32, b: u32| a | b
}

operator! {
    /// Sums that stop at a `limit`, which no element is above.
    pub CappedSum = scan [limit: u32] from 0, |a: u32, b: u32| a.saturating_add(b).min(limit)
}

/// A plain sum, which has the bits and the speed of the built-in one.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Add;

impl Reduce<f32> for Add {
    type Total = f32;

    fn identity(self) -> f32 {
        0.0
    }

    fn lift(self, element: f32) -> f32 {
        element
    }

    fn combine(self, earlier: f32, later: f32) -> f32 {
        earlier + later
    }
}

impl Scan<f32> for Add {
    type Output = f32;

    fn lower(self, total: f32) -> f32 {
        total
    }
}

instantiate!(reduce: Add, f32);
instantiate!(scan: Add, f32);

/// Whether an account is in credit after each of its payments. A scan's output need not have the type of its total.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct InCredit;

impl Reduce<i64> for InCredit {
    type Total = i64;

    fn identity(self) -> i64 {
        0
    }

    fn lift(self, payment: i64) -> i64 {
        payment
    }

    fn combine(self, earlier: i64, later: i64) -> i64 {
        earlier.wrapping_add(later)
    }
}

impl Scan<i64> for InCredit {
    type Output = u8;
    const IS_EXACT: bool = true;

    fn lower(self, balance: i64) -> u8 {
        u8::from(balance > 0)
    }
}

instantiate!(scan: InCredit, i64);

/// The count, the mean and the variance, in one pass.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Describe;

/// What [`Describe`] knows of some elements.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Moments {
    /// How many there are.
    pub count: f64,
    /// Their mean.
    pub mean: f64,
    /// The mean of their squared distances from it.
    pub variance: f64,
}

impl Reduce<f32> for Describe {
    type Total = Moments;

    fn identity(self) -> Moments {
        Moments::zeroed()
    }

    fn lift(self, element: f32) -> Moments {
        Moments { count: 1.0, mean: element.into(), variance: 0.0 }
    }

    fn combine(self, a: Moments, b: Moments) -> Moments {
        let (count, gap) = (a.count + b.count, b.mean - a.mean);
        let share = b.count / count.max(1.0);
        let variance = (1.0 - share) * (a.variance + share * gap * gap) + share * b.variance;
        Moments { count, mean: a.mean + share * gap, variance }
    }
}

instantiate!(reduce: Describe, f32);
instantiate!(reduce_by_key: Describe, f32);

/// The rolling hash `h = h * base + element`, whose operator does not commute.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Hash {
    /// What each step multiplies by.
    pub base: u32,
}

impl Reduce<u32> for Hash {
    /// What a run does to the hash before it: `h * scale + offset`.
    type Total = [u32; 2];

    fn identity(self) -> [u32; 2] {
        [1, 0]
    }

    fn lift(self, element: u32) -> [u32; 2] {
        [self.base, element]
    }

    fn combine(self, earlier: [u32; 2], [scale, offset]: [u32; 2]) -> [u32; 2] {
        [earlier[0].wrapping_mul(scale), earlier[1].wrapping_mul(scale).wrapping_add(offset)]
    }
}

impl Scan<u32> for Hash {
    type Output = u32;
    const IS_EXACT: bool = true;

    fn lower(self, [_, hash]: [u32; 2]) -> u32 {
        hash
    }
}

instantiate!(reduce: Hash, u32);
instantiate!(reduce_by_key: Hash, u32);
instantiate!(scan: Hash, u32);

operator! {
    /// Puts the lesser of two numbers first.
    pub Rising = compare [] |a: u32, b: u32| a < b
}

/// A record that is no number, and whose size is no power of two.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Shop {
    /// Where it lies.
    pub place: [i16; 2],
    /// What tells it from others at the same distance.
    pub name: [u16; 5],
}

operator! {
    /// Puts the shop first that is fewer blocks away from `home`.
    pub Nearer = compare [home: [i16; 2]] |a: Shop, b: Shop| {
        let blocks = |Shop { place, .. }| u32::from(place[0].abs_diff(home[0])) + u32::from(place[1].abs_diff(home[1]));
        blocks(a) < blocks(b)
    }
}
