//! Binary search: one launch.

use crate::index::check_counts;
use crate::memory::{Length, Like, Sequence};
use crate::{Backend, Device, Element, Error, Index, Output, Result, Rows};
use warpwright_kernels::element::Collation;
use warpwright_kernels::{map, search};

/// On which side of the keys that equal it a query goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Before them.
    Left,
    /// After them.
    Right,
}

impl Side {
    /// A search of each row of the sorted keys, for its own equal share of the queries.
    pub fn within(self, rows: Rows) -> Search {
        Search { side: self, rows: Some(rows) }
    }
}

/// How to search: a [`Side`] for all the keys, or one [`within`](Side::within) their rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Search {
    side: Side,
    rows: Option<Rows>,
}

impl From<Side> for Search {
    fn from(side: Side) -> Self {
        Self { side, rows: None }
    }
}

/// Search.
impl<B: Backend> Device<B> {
    /// For each query, the index at which it would go into `sorted`, as NumPy's `searchsorted` gives it.
    ///
    /// `sorted` is in [ascending](crate::Order) order. If it is not, each index is still within its length.
    ///
    /// ```
    /// # use warpwright::Side;
    /// # let device = warpwright::Cpu::new();
    /// let search = |side| device.search_sorted::<u32, _, _>(&[10, 20, 20, 30], &[5, 20, 99], side);
    /// assert_eq!(device.download(&search(Side::Left)?)?, [0, 1, 4]);
    /// assert_eq!(device.download(&search(Side::Right)?)?, [0, 3, 4]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn search_sorted<I: Index, K: Element, L: Length>(
        &self,
        sorted: &(impl Sequence<K, B> + ?Sized),
        queries: &(impl Sequence<K, B, Length = L> + ?Sized),
        how: impl Into<Search>,
    ) -> Result<Like<L, I, B>> {
        self.produce_like(queries, |out| self.search_sorted_into(sorted, queries, how, out))
    }

    /// Enqueues [`search_sorted`](Self::search_sorted). `out` has the length of the queries' whole
    /// buffer, and past a count is left as it was.
    pub fn search_sorted_into<I: Index, K: Element>(
        &self,
        sorted: &(impl Sequence<K, B> + ?Sized),
        queries: &(impl Sequence<K, B> + ?Sized),
        how: impl Into<Search>,
        out: &mut (impl Output<I, B> + ?Sized),
    ) -> Result<()> {
        let (sorted, queries) =
            (sorted.as_counted().cast::<K::Bits>(), queries.as_counted().cast());
        let mut out = out.view_mut().cast::<I::Bits>();
        Error::check_len("out", out.len(), queries.capacity())?;
        let Search { side, rows } = how.into();
        let rows = rows.unwrap_or(Rows::new(1, sorted.capacity()));
        let (width, per_row) =
            (rows.cut(sorted.capacity())?.width, out.len().div_ceil(rows.count.max(1)));
        Rows::new(rows.count, per_row).cut(out.len())?;
        check_counts::<I>(width)?;
        let (config, collation) = (map::config::<I>(out.len()), Collation::of::<K>(false));
        self.watch(sorted.has_count() || queries.has_count(), |status| {
            search::search_sorted(
                self,
                config,
                &sorted.values,
                &sorted.count,
                &queries.values,
                &queries.count,
                status,
                collation,
                u32::from(side == Side::Right),
                width,
                per_row,
                &mut out,
            )
        })
    }
}
