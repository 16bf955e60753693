//! Groups: by dense ids, by the numbers of small keys, or through a hash table.

use super::column::{Column, Extent, flat_owning, row_numbers};
use super::hash::{HashTable, Keys};
use super::ids::Ids;
use super::totals::Grouped;
use super::{Aggregate, SortKey, Tables};
use crate::dynamic::ElementType::U32;
use crate::primitives::expression::Formula;
use crate::{Backend, CountedViewMut, Cuda, Error, Result, View, ViewMut, op};

/// How rows are divided into groups.
#[must_use]
pub struct GroupBy<'a, B: Backend = Cuda> {
    method: Method,
    keys: Vec<Column<'a, B>>,
    condition: Option<Column<'a, B>>,
}

#[derive(Clone, Copy)]
enum Method {
    All,
    Ids { groups: usize },
    Keys,
}

impl<B: Backend> Clone for GroupBy<'_, B> {
    fn clone(&self) -> Self {
        Self { method: self.method, keys: self.keys.clone(), condition: self.condition.clone() }
    }
}

impl<'a, B: Backend> GroupBy<'a, B> {
    /// One group of all rows, even if there are none: an aggregate with no `GROUP BY`.
    pub fn all() -> Self {
        Self { method: Method::All, keys: Vec::new(), condition: None }
    }

    /// A group for each integer from 0 up to below `groups`, in that order, whether it has rows or not. If the `ids` are
    /// nullable, a group of the nulls comes last. Any other id is an [`Error::BadData`].
    pub fn ids(ids: impl Into<Column<'a, B>>, groups: usize) -> Self {
        let ids = ids.into();
        let ids = ids.requiring(ids.column_type.is_integer(), "ids", "an integer type");
        Self { method: Method::Ids { groups }, keys: vec![ids], condition: None }
    }

    /// A group for each combination of the `keys` that occurs, in the order of their first rows. Nulls are equal to each
    /// other. So are both zeros, and all NaNs, unless floats are [in total order](Column::in_total_order). With no keys
    /// it is [`all`](Self::all).
    pub fn keys(keys: impl IntoIterator<Item = impl Into<Column<'a, B>>>) -> Self {
        let keys: Vec<_> = keys.into_iter().map(Into::into).collect();
        Self {
            method: if keys.is_empty() { Method::All } else { Method::Keys },
            keys,
            condition: None,
        }
    }

    /// The same, as if there were only the rows where a `condition` is true. Unlike a filter, it moves no column.
    pub fn only_where(self, condition: impl Into<Column<'a, B>>) -> Self {
        let condition =
            self.condition.into_iter().fold(condition.into().as_condition(), |a, b| a & b);
        Self { condition: Some(condition), ..self }
    }
}

/// A row for each group.
#[derive(Debug)]
#[non_exhaustive]
pub struct Groups<B: Backend = Cuda> {
    /// For [`GroupBy::keys`], each key as it is in the group's first row. It is otherwise empty.
    pub keys: Vec<Column<'static, B>>,
    /// The result of each aggregate.
    pub results: Vec<Column<'static, B>>,
}

/// # Groups
impl<'d, B: Backend> Tables<'d, B> {
    /// Some `aggregates` of whole columns, each with one row.
    ///
    /// ```
    /// # use warpwright::table::Column;
    /// # let device = warpwright::Cpu::new();
    /// # let tables = device.tables();
    /// let cents = Column::new(&[5_000_000_000_000_000_000i64; 2]);
    /// let total = tables.aggregate(&[cents.exact_sum()])?;
    /// assert_eq!(tables.download(&total[0])?, [Some(10i128.pow(19))]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`group_by`](Self::group_by).
    pub fn aggregate(self, aggregates: &[Aggregate<B>]) -> Result<Vec<Column<'static, B>>> {
        Ok(self.group_by(GroupBy::all(), aggregates)?.results)
    }

    /// Some `aggregates` of each group. The rows are never sorted, and each aggregate reads only its own columns.
    ///
    /// # Errors
    /// [`Error::WrongColumnType`] for a type that an aggregate does not take, and [`Error::TooMany`] for 2^31 rows or more
    /// in a hash table, or 2^32 - 2 groups or more.
    pub fn group_by<'a>(
        self,
        by: GroupBy<'a, B>,
        aggregates: &[Aggregate<'a, B>],
    ) -> Result<Groups<B>> {
        aggregates.iter().try_for_each(Aggregate::check)?;
        let GroupBy { method, keys, condition } = by;
        let rows = Extent::of_all(
            keys.iter()
                .chain(&condition)
                .chain(aggregates.iter().map(|aggregate| &aggregate.column)),
        )?;
        if rows.capacity.is_none() {
            return Err(Error::WrongRank {
                argument: "columns",
                rank: 0,
                expected: "1: a scalar has no number of rows",
            });
        }
        let keys: Vec<_> = keys.iter().map(|key| key.with_extent(&rows)).collect();
        let wanted = condition.as_ref().map(|condition| &condition.values);
        let is_one_pass = matches!(aggregates, [only] if !only.has_several_passes());
        let known = |ids: Ids<'a>| {
            let ids = ids.only_where(wanted);
            Ok((
                Grouped::new(
                    self,
                    rows.clone(),
                    if is_one_pass { ids } else { ids.for_reuse(self, &rows)? },
                ),
                None,
            ))
        };
        let (mut grouped, first_rows) = match (method, Ids::of_small_keys(&keys)) {
            (Method::All, _) => known(Ids::single()),
            (Method::Ids { groups }, _) => known(Ids::dense(&keys[0], groups)?),
            (Method::Keys, Some(ids)) => self.group_directly(ids.only_where(wanted), &rows),
            (Method::Keys, None) => self.group_by_hash(&keys, wanted, &rows),
        }?;
        let keys = first_rows
            .iter()
            .flat_map(|first_rows| keys.iter().map(|key| self.take(key, first_rows)))
            .collect::<Result<_>>()?;
        Ok(Groups {
            keys,
            results: aggregates
                .iter()
                .map(|aggregate| grouped.aggregate(aggregate))
                .collect::<Result<_>>()?,
        })
    }

    /// Finds the first row of each id, and puts the ids that occur in the order of those.
    fn group_directly<'a>(
        self,
        ids: Ids<'a>,
        rows: &Extent<B>,
    ) -> Result<GroupsAndFirstRows<'d, 'a, B>> {
        let mut grouped = Grouped::new(self, rows.clone(), ids.for_reuse(self, rows)?);
        let first_rows =
            grouped.extreme(&Column::of_numbers(row_numbers(rows.len())?, rows.clone()), false)?;
        let occurring = self.positions(&first_rows.is_valid())?;
        let first_rows = self.take(&Column { validity: None, ..first_rows }, &occurring)?;
        let order = self.order_by(&[SortKey::ascending(&first_rows)], None)?;
        (grouped.groups, grouped.has_no_empty_group) = (order.extent.clone(), true);
        grouped.order = Some(self.take(&occurring, &order)?);
        Ok((grouped, Some(self.take(&first_rows, &order)?)))
    }

    /// Finds the first row that has each row's key. A group's id is the number of such rows before its own.
    fn group_by_hash<'a>(
        self,
        keys: &[Column<'a, B>],
        wanted: Option<&Formula<'a>>,
        rows: &Extent<B>,
    ) -> Result<GroupsAndFirstRows<'d, 'a, B>> {
        let keys = Keys::for_groups(self, keys, wanted, rows)?;
        let mut leaders = HashTable::new(self, &keys)?.look_up(&keys)?;
        leaders.validity = leaders.validity.filter(|_| wanted.is_some());
        drop(keys);
        let is_first = Column { validity: None, ..leaders.clone() }
            .eq(Column::of_numbers(row_numbers(rows.len())?, rows.clone()));
        let first_rows = self.positions(&is_first)?;

        let mut earlier = self.written(&is_first.cast(U32).values, size_of::<u32>(), rows)?;
        let mut counted = CountedViewMut {
            values: ViewMut::<u32, B>::of(earlier.span_mut()),
            count: rows.count().map(View::of),
        };
        self.device.exclusive_scan_in_place(&mut counted, op::Sum)?;
        let earlier = Column::of_numbers(flat_owning(earlier, U32)?, rows.clone());
        let ids = self.take(&earlier, &leaders)?;

        let ids =
            Ids::checked(ids.values, first_rows.extent.len()).only_where(ids.validity.as_ref());
        let mut grouped = Grouped::new(self, rows.clone(), ids);
        (grouped.groups, grouped.has_no_empty_group) = (first_rows.extent.clone(), true);
        Ok((grouped, Some(first_rows)))
    }
}

/// Groups, and the first row of each if they are by keys.
type GroupsAndFirstRows<'d, 'a, B> = (Grouped<'d, 'a, B>, Option<Column<'static, B>>);
