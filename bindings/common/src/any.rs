//! All operations as one type, for the bindings that offer them all. Their kernels are then compiled once, here.

use crate::job::Job;
use crate::*;
use warpwright::Backend;

macro_rules! operations {
    ($($name:ident),*) => {
        /// Any operation. Each converts to this.
        #[derive(Debug)]
        #[allow(missing_docs, clippy::large_enum_variant)]
        pub enum Operation {
            $($name($name),)*
        }

        $(impl From<$name> for Operation {
            fn from(operation: $name) -> Self {
                Self::$name(operation)
            }
        })*

        impl Run for Operation {
            fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
                match self {
                    $(Self::$name(operation) => operation.run(job),)*
                }
            }
        }
    };
}

operations!(
    AddAt,
    CumulativeSum,
    Evaluate,
    Histogram,
    Matmul,
    Nonzero,
    Quantile,
    Random,
    Reduce,
    Runs,
    Sample,
    SearchSorted,
    Select,
    Sequence,
    Softmax,
    Sort,
    SortPairs,
    Take,
    TakeAlongAxis,
    TopK,
    Unique
);

/// [`run`], for any operation.
///
/// # Safety
/// As for `run`.
pub unsafe fn run_any(
    operation: &Operation,
    queue: Queue,
    results: &mut dyn Results,
) -> Result<()> {
    // SAFETY: the obligations of the two functions are the same.
    unsafe { run(operation, queue, results) }
}
