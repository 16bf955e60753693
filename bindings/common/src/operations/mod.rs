//! A struct for each operation, whose fields are its arguments.

mod aggregates;
mod compactions;
mod histogram;
mod indexing;
mod matmul;
mod orders;
mod random;
mod sample;

pub use aggregates::{CumulativeSum, Quantile, Reduce, Reduction, Softmax};
pub use compactions::{Nonzero, RunTotals, Runs, Select, Unique, UniqueResults};
pub use histogram::{Bins, Histogram};
pub use indexing::{AddAt, Evaluate, Take, TakeAlongAxis};
pub use matmul::Matmul;
pub use orders::{SearchSorted, Sort, SortPairs, SortResults, TopK};
pub use random::{Random, Source};
pub use sample::{Sample, Settings};

use crate::Result;
use crate::job::Job;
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

        impl Operation {
            pub(crate) fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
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
    Softmax,
    Sort,
    SortPairs,
    Take,
    TakeAlongAxis,
    TopK,
    Unique
);
