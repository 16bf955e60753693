//! The first step of a reduction of an expression: from its values to the total of each part of each line.
//!
//! A part is a subtree of its line, and [the strided reduction](crate::algorithms::reduce::strided) finishes the
//! totals. So the result has the bits that it would have if the values had been stored.

use super::machine::from_word;
use super::{Domain, Program, QUAD, Slots, Tile, Values};
use crate::algorithms::line_parts::{LineParts, Share};
use crate::algorithms::reduce::{padding, total_of_items};
use crate::collective::warp;
use crate::element::{ElementType, Native, Word};
use crate::instances;
use crate::operator::*;
use crate::tuning::expression::{MOST_SHARED_BYTES, THREADS, blocks};
use core::hint::select_unpredictable;
use cuda_device::ext::{Region, SliceMut, handle, opaque};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// Writes the total of the program's values in each part of the domain.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`. The launch is that of the
/// domain's parts, with the program's slots. `totals` has an aligned total of the fused aggregate for each part.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(THREADS, blocks(size_of::<W>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared_range = (0, MOST_SHARED_BYTES))]
pub unsafe fn evaluate_totals<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    fusion: Fusion,
    totals: SliceMut<u8>,
) {
    let tile = domain.tile();
    // SAFETY: the caller vouches for the program and the launch.
    let values = unsafe { tile.evaluate::<W>(program, Slots::of_block()) };
    // Whatever the copies derived from the length would otherwise stay in registers through all the steps.
    let tile = Tile { left: opaque(tile.left), ..tile };
    let part = Part { values, tile, parts: domain.parts, fusion, totals: totals.region() };
    // SAFETY: `totals` is for the fused aggregate on its native type, and each arm passes that type on.
    unsafe {
        match fusion.native {
            ElementType::F32 => part.of_floats::<f32>(),
            ElementType::F64 if size_of::<W>() == 8 => part.of_floats::<f64>(),
            ElementType::U64 | ElementType::I64 if size_of::<W>() == 8 => part.of_integers::<u64>(),
            _ => part.of_integers::<u32>(),
        }
    }
}

/// One thread's values of one part.
///
/// For each method, `totals` must have room for a total of the fused aggregate for each part, and the type argument must
/// have the layout of its native type. The whole warp calls it.
struct Part<'a, W> {
    values: Values<W>,
    tile: Tile<'a>,
    parts: LineParts,
    fusion: Fusion,
    totals: Region<u8>,
}

impl<W: Word> Part<'_, W> {
    #[inline(always)]
    unsafe fn of_floats<R: Native + crate::element::Float>(&self) {
        // SAFETY: each arm names the fused aggregate.
        unsafe {
            match self.fusion.aggregate {
                Fused::Plus => self.reduce::<Plus<R>, R>(),
                Fused::Times => self.reduce::<Times, R>(),
                Fused::Spread => self.reduce::<Spread, R>(),
                Fused::LogSum => self.reduce::<LogSum, R>(),
                _ => self.reduce::<FirstBest, R>(),
            }
        }
    }

    #[inline(always)]
    unsafe fn of_integers<U: Word>(&self) {
        let is_wide = size_of::<U>() == 8;
        // SAFETY: each arm names the fused aggregate. Only a mean tells signed integers from their bits.
        unsafe {
            match (self.fusion.aggregate, self.fusion.native) {
                (Fused::Plus, _) => self.reduce::<Plus<U>, U>(),
                (Fused::Times, _) => self.reduce::<Times, U>(),
                (Fused::Highest, _) => self.reduce::<Highest, U>(),
                (Fused::Truth, _) => self.reduce::<Truth, U>(),
                (Fused::Average, ElementType::I64) if is_wide => self.reduce::<Average, i64>(),
                (Fused::Average, _) if is_wide => self.reduce::<Average, u64>(),
                _ => self.reduce::<FirstBest, U>(),
            }
        }
    }

    /// Totals each quad, then the team's quads, and writes that.
    #[inline(always)]
    unsafe fn reduce<A: Aggregate<N>, N: Native>(&self) {
        let aggregate: A = self.fusion.state();
        let padding = padding(aggregate);
        let of_quad = |row: usize, len: usize| {
            let get = |i| select_unpredictable(i < len, from_word(self.values[row][i]), padding);
            let items = adjacent(QUAD, self.tile.first_of(row), get);
            total_of_items(aggregate, items, len as u32)
        };
        // For a cheap aggregate, a test of each element would be most of the work.
        let rows = if size_of::<A::Total>() <= size_of::<N>() && self.tile.has_no_cut_quad() {
            core::array::from_fn(|row| {
                select_unpredictable(self.tile.len_of(row) > 0, of_quad(row, QUAD), of_quad(row, 0))
            })
        } else {
            core::array::from_fn(|row| of_quad(row, self.tile.len_of(row)))
        };
        let total = warp::reduce_four_rows(rows, self.parts.team, |earlier, later| {
            aggregate.combine(earlier, later)
        });
        // Finding the share again spares the registers that would have held it meanwhile.
        let Share { team, member, .. } = self.parts.share(opaque(thread::blockIdx_x()), THREADS);
        if member == 0 && team < self.parts.lines * self.parts.parts {
            // SAFETY: there is room for each part's total, and one lane of one team has this part.
            unsafe { self.totals.cast().write(team, total) };
        }
    }
}
