//! Top-k: each rank sends its own best `k`, and every rank picks the best of those.
//!
//! The candidates lie in the order of their ranks, and a rank's ties in the order of their indices. So the first of two equal
//! candidates still has the lower index.

use super::rows::{join_columns, rows_of};
use super::{Collectives, Ranks};
use crate::array::index_type;
use crate::{Backend, Buffer, Data, Element, Error, Expr, Index, Result, Rows, Sequence, Top};

/// # Top-k
impl<C: Collectives, B: Backend> Ranks<C, B> {
    /// [`Device::top_k`](crate::Device::top_k). Every rank gets the values, and their positions in the whole array. With
    /// [`within`](Top::within) some dense [`Rows`], each rank has some columns of every row.
    ///
    /// # Errors
    /// [`Error::TooFewElements`] if `k` exceeds the whole, and [`Error::NotDense`] for other lines than dense rows.
    pub fn top_k<I: Index, T: Element>(
        &mut self,
        input: &(impl Data<T, B> + ?Sized),
        top: Top,
    ) -> Result<(Buffer<T, B>, Buffer<I, B>)> {
        self.together(|ranks| {
            let (device, Top { k, order, parts }) = (ranks.device.clone(), top);
            let input = device.in_memory(input)?;
            let input = input.as_counted().wait(&device)?;
            let Rows { count: rows, width } = rows_of(parts.segments::<B>(), input.len())?;
            let call = format!(
                "the top {k} of {rows} rows of {}, {order:?}, with {} indices",
                T::NAME,
                I::NAME
            );
            let split = ranks.begin(&call, width)?;
            if k > split.len() {
                return Err(Error::TooFewElements { k, len: split.len() });
            }
            index_type::<I>().check_indexes(split.len())?;
            let best = |k, width| Top { k, ..top }.within(Rows::new(rows, width));

            // Every rank sends as many elements, with its own candidates at the front.
            let widths = Vec::from_iter(split.pieces().map(|piece| piece.len().min(k)));
            let (own, slots) = (rows * width.min(k), rows * widths.iter().max().unwrap_or(&0));
            let (mut values, mut indices) = (device.scratch(slots)?, device.scratch::<I>(slots)?);
            let mut in_piece = device.scratch::<u64>(own)?;
            device.top_k_into(
                &input,
                best(width.min(k), width),
                &mut values.slice_mut(..own)?,
                &mut in_piece,
            )?;
            let in_whole = (Expr::new(&in_piece) + split.own().start as u64).cast();
            device.evaluate_into(&in_whole, &mut indices.slice_mut(..own)?)?;
            let values =
                join_columns(&device, &ranks.all_gather(&values)?, rows, &widths, |_| slots)?;
            let indices =
                join_columns(&device, &ranks.all_gather(&indices)?, rows, &widths, |_| slots)?;

            let candidates = widths.iter().sum();
            let (values, columns) = device.top_k::<u64, _, _>(&values, best(k, candidates))?;
            let row_starts = Expr::<u64, B>::index(&[rows, 1])? * candidates as u64;
            let places = Expr::shaped(&columns, &[rows, k])? + row_starts;
            let indices = device.gather(&indices, &places)?;
            ranks.end_step().map(|()| (values, indices))
        })
    }
}
