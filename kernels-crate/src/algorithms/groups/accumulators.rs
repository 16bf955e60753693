//! The limbs of all groups, in global memory.

use cuda_device::atomic::{
    AtomicOrdering::Relaxed, DeviceAtomicI64, DeviceAtomicU32, DeviceAtomicU64,
};
use cuda_device::ext::Slice;

/// The limb that is raised when an update leaves another at zero. So a group has had a row just if a limb is not zero.
pub(super) const TOUCHED: u32 = 0;
/// The limb of a rank, or the low half of a sum of integers. The next holds the high half.
pub(super) const LOW: u32 = 1;
/// The limbs that count the floats which are not finite.
pub(super) const NANS: u32 = 1;
pub(super) const POSITIVE_INFINITIES: u32 = 2;
pub(super) const NEGATIVE_INFINITIES: u32 = 3;
/// The least limb of a sum of finite floats.
pub(super) const FIRST_DIGIT: u32 = 4;

/// The bit of the first digit at which the least subnormal float lies. It puts all floats from 2^-15 up to 2^17 in the
/// same limbs, so that everyday data touches few.
pub(super) const SHIFT: u32 = 17;

/// What the values of the rows are, and so what becomes of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
#[allow(missing_docs)]
pub enum Terms {
    /// These four are added up in 128 bits.
    U32,
    I32,
    U64,
    I64,
    /// These two are added up exactly.
    F32,
    F64,
    /// These two are unsigned, and a group keeps the highest.
    Rank32,
    Rank64,
}

impl Terms {
    /// The limbs of one group.
    pub const fn limbs(self) -> u32 {
        // Two more limbs take the carries of those that terms reach.
        match self {
            Self::F32 => FIRST_DIGIT + (253 + SHIFT) / 32 + 1 + 2,
            Self::F64 => FIRST_DIGIT + (2045 + SHIFT) / 32 + 2 + 2,
            Self::Rank32 | Self::Rank64 => LOW + 1,
            _ => LOW + 2,
        }
    }

    /// Whether they are floats.
    #[inline(always)]
    pub const fn are_floats(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether a group keeps the highest, and not the sum.
    #[inline(always)]
    pub const fn are_ranks(self) -> bool {
        matches!(self, Self::Rank32 | Self::Rank64)
    }

    /// So many limbs share one bit of [`Accumulators::used`], as a power of two.
    #[inline(always)]
    pub(super) const fn log_limbs_per_bit(self) -> u32 {
        if matches!(self, Self::F64) { FIRST_DIGIT.ilog2() } else { 0 }
    }

    /// How many limbs further on lies the one that is worth 2^64 times as much.
    #[inline(always)]
    pub(super) const fn carry_distance(self) -> u32 {
        if self.are_floats() { 2 } else { 1 }
    }
}

/// The accumulators of some groups. They start as zeros, and [`finish_groups`](super::finish_groups) leaves them so.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Accumulators {
    /// The first limb of every group, then the second, and so on. Limbs that no term touches then stay out of the
    /// caches. There are fewer than 2^31.
    pub limbs: Slice<DeviceAtomicI64>,
    /// For floats, one word that tells which limbs any group has used. It starts as zero.
    pub used: Slice<DeviceAtomicU32>,
    /// The number of groups.
    pub groups: u32,
    /// What is added to them.
    pub terms: Terms,
}

impl Accumulators {
    #[inline(always)]
    pub(super) fn place(&self, limb: u32, group: u32) -> u32 {
        limb * self.groups + group
    }
}

/// One thread's way to the [`Accumulators`].
pub(super) struct Adder<'a> {
    accumulators: &'a Accumulators,
    /// This thread's part of [`Accumulators::used`].
    used: u32,
}

impl<'a> Adder<'a> {
    #[inline(always)]
    pub fn new(accumulators: &'a Accumulators) -> Self {
        Self { accumulators, used: 0 }
    }

    /// Adds a term to a limb of a group, and gives what the limb held before.
    ///
    /// # Safety
    /// There is such a limb.
    #[inline(always)]
    pub unsafe fn add(&mut self, limb: u32, group: u32, term: i64) -> i64 {
        self.used |= 1 << (limb >> self.accumulators.terms.log_limbs_per_bit());
        let place = self.accumulators.place(limb, group);
        // SAFETY: the caller vouches for the place.
        unsafe { self.accumulators.limbs.get_unchecked(place as usize) }.fetch_add(term, Relaxed)
    }

    /// Adds a term that may outgrow a limb.
    ///
    /// # Safety
    /// The group has the limb, and those of its carries.
    #[inline(always)]
    pub unsafe fn add_wide(&mut self, mut limb: u32, group: u32, mut rest: i128) {
        loop {
            let term = rest as i64;
            // SAFETY: the caller vouches for the limbs.
            let before = unsafe { self.add(limb, group, term) };
            let sum = before.wrapping_add(term);
            rest = (i128::from(before) + rest - i128::from(sum)) >> 64;
            (limb, rest) = match (rest, sum) {
                (0, 0) => (TOUCHED, 1),
                (0, _) => return,
                _ => (limb + self.accumulators.terms.carry_distance(), rest),
            };
        }
    }

    /// Raises the limb at a [`place`](Accumulators::place) to a rank.
    ///
    /// # Safety
    /// There is such a limb.
    #[inline(always)]
    pub unsafe fn raise(&self, place: u32, rank: u64) {
        // SAFETY: the caller vouches for the place. The unsigned atomic has the layout of the signed one.
        unsafe {
            let limb = core::ptr::from_ref(self.accumulators.limbs.get_unchecked(place as usize));
            DeviceAtomicU64::from_ptr(limb.cast_mut().cast()).fetch_max(rank, Relaxed);
        }
    }

    /// Tells the accumulators which limbs this thread has used.
    #[inline(always)]
    pub fn finish(self) {
        if let [used] = &*self.accumulators.used
            && self.used != 0
            && self.used & !used.load(Relaxed) != 0
        {
            used.fetch_or(self.used, Relaxed);
        }
    }
}
