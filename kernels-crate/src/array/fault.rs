//! Bad data that only the device can see. A kernel reports it in a status word and carries on, so it
//! causes neither a stray access nor a trap, which would ruin the whole context.

use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32, DeviceAtomicU64};
use cuda_device::ext::Slice;

/// What kernels have found wrong: [`WORDS`](Self::WORDS) words, which start as zeros. There are none where the host
/// knows that no fault can happen.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status(pub Option<Slice<DeviceAtomicU32>>);

impl Status {
    /// The first word holds a [`Fault`]. The last two hold the length that a result needed, as one `u64`.
    pub const WORDS: usize = 4;

    /// Tells that a result needs a `len` that its buffer does not have.
    #[inline(always)]
    pub fn report_needed(self, len: u64) {
        if let Some(words) = self.0.as_deref().and_then(|words| words.get(2..Self::WORDS)) {
            // SAFETY: these two words are aligned to 8 bytes, and are only ever used as one atomic.
            let needed = unsafe { DeviceAtomicU64::from_ptr(words.as_ptr().cast_mut().cast()) };
            needed.store(len, Relaxed);
        }
    }

    /// Sets the fault. Any number of threads may do so.
    #[inline(always)]
    pub fn report(self, fault: Fault) {
        if let Some(word) = self.0.as_deref().and_then(<[_]>::first) {
            word.store(fault as u32, Relaxed);
        }
    }
}

/// What a kernel found wrong with its data. Its output is then unspecified.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Fault {
    #[error("an index is out of range")]
    IndexOutOfRange = 1,
    #[error("a count exceeds the length of its buffer")]
    CountTooLarge,
    #[error("a count is zero or a segment is empty, and the reduction has no result for that")]
    Empty,
    #[error("an output is too short for what was kept. Its count tells how long it must be")]
    OutputTooShort,
    #[error("a histogram's edges fall, or one is NaN")]
    EdgesOutOfOrder,
    #[error("the offsets of segments fall, or lie outside the input")]
    BadOffsets,
    #[error("a temperature is not positive and finite")]
    BadTemperature,
    #[error("a setting of the sampler is outside its range")]
    BadSetting,
    #[error("a length or a number of repeats is negative, or too large for any buffer")]
    BadLength,
    #[error("the targets of two copies overlap")]
    OverlappingTargets,
}

impl Fault {
    /// The fault that a status word holds, if any.
    pub fn from_word(word: u32) -> Option<Self> {
        use Fault::*;
        let all = [
            IndexOutOfRange,
            CountTooLarge,
            Empty,
            OutputTooShort,
            EdgesOutOfOrder,
            BadOffsets,
            BadTemperature,
            BadSetting,
            BadLength,
            OverlappingTargets,
        ];
        all.into_iter().find(|fault| *fault as u32 == word)
    }
}
