//! What each request asks of the sampler.

use cuda_device::ext::Slice;

/// A setting that has one value for all rows, or one for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PerRow<T> {
    /// A value for each row, if they differ.
    pub each: Option<Slice<T>>,
    /// The value of all rows otherwise.
    pub all: T,
}

impl<T: Copy> PerRow<T> {
    #[inline(always)]
    pub(super) fn get(&self, row: usize) -> T {
        match self.each.as_deref() {
            Some(each) if row < each.len() => each[row],
            _ => self.all,
        }
    }
}

/// The settings of all rows. The host's `Sampling` says what each means.
#[derive(Clone, Copy)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Settings {
    pub temperature: PerRow<f32>,
    pub top_k: PerRow<u32>,
    pub top_p: PerRow<f32>,
    pub min_p: PerRow<f32>,
    pub repetition_penalty: PerRow<f32>,
    pub presence_penalty: PerRow<f32>,
    pub frequency_penalty: PerRow<f32>,
    pub seed: PerRow<u64>,
    pub offset: PerRow<u64>,
}

impl Settings {
    /// Whether every setting of a row is in its [`Domain`].
    #[inline(always)]
    pub(super) fn are_good(&self, row: usize) -> bool {
        Domain::NotNegative.contains(self.temperature.get(row))
            & Domain::Share.contains(self.top_p.get(row))
            & Domain::Share.contains(self.min_p.get(row))
            & Domain::Positive.contains(self.repetition_penalty.get(row))
            & Domain::Finite.contains(self.presence_penalty.get(row))
            & Domain::Finite.contains(self.frequency_penalty.get(row))
    }

    /// The seed of a row. Rows that share one each add their number to its upper half, so that they draw apart.
    #[inline(always)]
    pub(super) fn seed_of(&self, row: usize) -> u64 {
        let shift = if self.seed.each.is_some() { 0 } else { (row as u64) << 32 };
        self.seed.get(row).wrapping_add(shift)
    }
}

/// The values that a setting may have. The host checks those that it knows, and a kernel the rest.
#[derive(Clone, Copy)]
pub enum Domain {
    /// Any finite number.
    Finite,
    /// A finite number from 0 up.
    NotNegative,
    /// A finite number above 0.
    Positive,
    /// A number from 0 to 1.
    Share,
}

impl Domain {
    /// Whether `value` is one of them.
    #[inline(always)]
    pub fn contains(self, value: f32) -> bool {
        match self {
            Self::Finite => value.is_finite(),
            Self::NotNegative => (0.0..f32::INFINITY).contains(&value),
            Self::Positive => value > 0.0 && value.is_finite(),
            Self::Share => (0.0..=1.0).contains(&value),
        }
    }

    /// The values, in the words of an error message.
    pub fn description(self) -> &'static str {
        match self {
            Self::Finite => "finite",
            Self::NotNegative => "finite and not negative",
            Self::Positive => "finite and positive",
            Self::Share => "from 0 to 1",
        }
    }
}
