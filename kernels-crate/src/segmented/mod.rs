//! Reductions and scans of each row, or of each ragged segment.
//!
//! A segment's result depends on its own elements and length alone. It has the same bits flat, as a
//! row or between offsets, wherever it lies, and whatever lies beside it.

mod fold;
pub mod reduce;
pub mod scan;
mod share;

pub use fold::{ArgBest, Dot, Fold, Mean, Plain};
