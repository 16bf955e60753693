//! Compiles kernels ahead of their first calls.

use super::ElementType;
use super::rehearsals::Rehearsal;
use crate::runtime::kernels_picked_by;
use crate::{Backend, Device, Result};

/// Primitives whose kernels are [preloaded](Device::preload) together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Family {
    /// Expressions, whether they are stored, reduced or selected from.
    Expression,
    /// `add`, `multiply`, `square`, `adjacent_difference`, `cast`, `fill` and `iota`.
    Map,
    /// Reductions by every built-in operator, statistics and dot products.
    Reduce,
    /// Scans by every built-in operator.
    Scan,
    /// `select`, the partitions, `indices_where`, `nonzero` and `find_first`.
    Select,
    /// `unique_adjacent`, `run_length_encode` and `reduce_by_key`.
    Runs,
    /// Sorts of keys and of pairs, and `argsort`.
    Sort,
    /// `unique` and `unique_counts`.
    Unique,
    /// `top_k`.
    TopK,
    /// `search_sorted`.
    Search,
    /// `gather`, `scatter`, takes, puts and `add_at`.
    Index,
    /// Histograms, whose edges may also be `f64`.
    Histogram,
    /// Softmax and its logarithm, wide or not.
    Softmax,
    /// Quantiles and medians.
    Quantile,
    /// The sampler of tokens.
    Sample,
    /// Matrix products.
    Matmul,
    /// Random numbers.
    Random,
    /// `merge` and `merge_pairs`.
    Merge,
    /// Scans by key, and `unique_by_key`.
    ByKey,
    /// `repeat`, `gather_ranges` and `copy_ranges_into`.
    Expansion,
    /// All operations on [columns](crate::table), whatever their types.
    Table,
}

impl Family {
    /// Every family.
    pub const ALL: &[Self] = {
        use Family::*;
        &[
            Expression, Map, Reduce, Scan, Select, Runs, Sort, Unique, TopK, Search, Index,
            Histogram, Softmax, Quantile, Sample, Matmul, Random, Merge, ByKey, Expansion, Table,
        ]
    };

    /// Its name in Python.
    pub fn name(self) -> &'static str {
        match self {
            Self::Expression => "expression",
            Self::Map => "map",
            Self::Reduce => "reduce",
            Self::Scan => "scan",
            Self::Select => "select",
            Self::Runs => "runs",
            Self::Sort => "sort",
            Self::Unique => "unique",
            Self::TopK => "top_k",
            Self::Search => "search",
            Self::Index => "index",
            Self::Histogram => "histogram",
            Self::Softmax => "softmax",
            Self::Quantile => "quantile",
            Self::Sample => "sample",
            Self::Matmul => "matmul",
            Self::Random => "random",
            Self::Merge => "merge",
            Self::ByKey => "by_key",
            Self::Expansion => "expansion",
            Self::Table => "table",
        }
    }
}

/// # Preloading
impl<B: Backend> Device<B> {
    /// Compiles every kernel that some `families` can launch on arrays of these `types`, on a thread for each core.
    ///
    /// A GPU's driver compiles each kernel at its first launch, so a new shape can stall a call for seconds. After this,
    /// no call of those families compiles anything in this GPU's context, whatever its shape, strides, segments or
    /// count. Its indices may have any index type, and each of its other arrays one of the `types`. An input that is an
    /// expression needs [`Family::Expression`] too.
    ///
    /// A family passes over the types that it does not take. Nothing is enqueued or allocated, and on the CPU there is
    /// nothing to do. A program that calls this links the PTX of all families.
    ///
    /// ```
    /// use warpwright::dynamic::{ElementType, Family};
    /// # let device = warpwright::Cpu::new();
    ///
    /// device.preload(&[Family::TopK, Family::Sample], &[ElementType::Bf16, ElementType::F32])?;
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Jit`](crate::Error::Jit) or [`Error::Driver`](crate::Error::Driver) if a kernel cannot be compiled.
    pub fn preload(&self, families: &[Family], types: &[ElementType]) -> Result<()> {
        // The condition is a constant, so the rehearsals compile no kernel for the CPU.
        if const { B::COMPILES_KERNELS } {
            let device = Self { backend: self.backend.for_rehearsal() };
            let rehearsal = Rehearsal { front: device.dynamic(), types };
            let kernels = kernels_picked_by(|| rehearsal.run(families));
            self.runtime().compile(&mut kernels.into_iter())
        } else {
            Ok(())
        }
    }
}
