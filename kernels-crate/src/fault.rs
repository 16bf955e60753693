//! Bad data that only the device can see. A kernel reports it in a status word and carries on, so it
//! causes neither a stray access nor a trap, which would ruin the whole context.

use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};

/// One word, which is zero or a [`Fault`]. It is empty where the host knows that none can happen.
pub type Status = [DeviceAtomicU32];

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
        ];
        all.into_iter().find(|fault| *fault as u32 == word)
    }

    /// Sets the status. Any number of threads may do so.
    #[inline(always)]
    pub fn report(self, status: &Status) {
        if let Some(word) = status.first() {
            word.store(self as u32, Relaxed);
        }
    }
}

/// How many of an input's `capacity` elements count: all of them, unless `count` holds a number.
#[inline(always)]
pub fn counted(capacity: usize, count: &[u64], status: &Status) -> usize {
    let len = count.first().map_or(capacity, |&count| count as usize);
    if len > capacity {
        Fault::CountTooLarge.report(status);
    }
    len.min(capacity)
}
