//! A sort of segments that are not rows with no gaps.

use super::{KeyArray, SortArrays, Sorter, ValueArray};
use crate::Result;
use crate::array::{StagedOutput, Staging};
use crate::runtime::{InOut, Memory, Runtime};

impl Sorter {
    /// Copies the segments to rows, sorts those, and copies the results to their places.
    ///
    /// # Safety
    /// As for [`run`](Self::run). The staging is that of the arrays' layout.
    pub(super) unsafe fn run_staged(
        &self,
        runtime: &dyn Runtime,
        staging: Staging,
        arrays: SortArrays,
    ) -> Result<()> {
        // SAFETY: the layout was made for these keys.
        let keys = unsafe { staging.read(arrays.key_source()) }?;
        let is_in_place = arrays.is_in_place();
        let (values, out_values) = match arrays.values {
            ValueArray::None => (None, None),
            ValueArray::Moved(values) => {
                // SAFETY: the values have the length of the keys.
                let rows = unsafe { staging.read(values.source()) }?;
                (Some(rows), Some(values.out))
            }
            ValueArray::Positions(out) => (None, Some(out)),
        };
        let mut out_values =
            out_values.map(|out| staging.one_to_one(out, is_in_place)).transpose()?;
        let mut out_keys = match arrays.keys {
            KeyArray::Moved(keys) => Some(staging.one_to_one(keys.out, is_in_place)?),
            KeyArray::OnlyRead(_) => None,
        };

        let rows = SortArrays {
            layout: staging.rows(),
            keys: match out_keys.as_mut().map(StagedOutput::rows) {
                Some(out) => KeyArray::Moved(InOut { input: Some(keys.span()), out }),
                None => KeyArray::OnlyRead(keys.span()),
            },
            values: match (
                values.as_ref().map(Memory::span),
                out_values.as_mut().map(StagedOutput::rows),
            ) {
                (_, None) => ValueArray::None,
                (None, Some(out)) => ValueArray::Positions(out),
                (input, Some(out)) => ValueArray::Moved(InOut { input, out }),
            },
        };
        // SAFETY: the rows have the types of the arrays, and an element for each key.
        unsafe { self.run(runtime, rows) }?;
        // SAFETY: each output is in place, or has a place for each key.
        out_keys.into_iter().chain(out_values).try_for_each(|out| unsafe { out.finish() })
    }
}
