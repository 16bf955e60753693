//! Bad data that only the device can see. A kernel reports it in a status word and carries on, so it
//! causes neither a stray access nor a trap, which would ruin the whole context.

use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::Slice;

/// One word, which is zero or a [`Fault`]. There is none where the host knows that no fault can happen.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Status(pub Option<Slice<DeviceAtomicU32>>);

impl Status {
    /// Sets the word. Any number of threads may do so.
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
        ];
        all.into_iter().find(|fault| *fault as u32 == word)
    }
}
