//! A top-k for tiny `k`, in `k` rounds that each find the best key that is left.
//!
//! A *team* of lanes holds a *piece* of a row in its registers. Its winners come out in order, so they need no sort.
//! If a row has several pieces, their winners are a shorter row, and the same kernel goes on with that. Equal keys stay
//! in the order of their positions throughout, so the first of them wins.

use super::{Chosen, RadixSelect};
use crate::algorithms::divide;
use crate::array::Shape;
use crate::collective::{Blocked, longest_run};
use crate::element::{Collation, Element, Rank};
use crate::instances;
use crate::tuning::top_k::rounds::{THREADS, most_k};
use bytemuck::Pod;
use core::hint::select_unpredictable;
use cuda_device::ext::{LaunchConfig, Slice, handle, shuffle_xor_value};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// How the rows of one launch are cut.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pieces {
    /// The pieces in each row.
    pub in_row: usize,
    /// The lanes in a team: a power of two, and at least `k`, since each keeps one winner.
    team: u32,
}

impl Pieces {
    /// The pieces of some `rows` of keys of this size, and their launch.
    pub fn new(rows: Shape, k: usize, key_size: usize) -> (Self, LaunchConfig) {
        let runs = rows.along.div_ceil(longest_run(key_size));
        let team = runs.max(k).min(32).next_power_of_two();
        let pieces = Self { in_row: runs.div_ceil(team), team: team as u32 };
        (pieces, LaunchConfig::covering(rows.outer * pieces.in_row * team, THREADS))
    }
}

/// Whether rounds are the quickest way to the top `k` of these `rows`.
pub fn suits(rows: Shape, k: usize, key_size: usize) -> bool {
    k <= most_k(rows.along * key_size, rows.len * key_size)
}

/// Writes the first `k` keys of each piece and their indices, in order. A piece with fewer keys ends in padding.
///
/// # Safety
/// The selection has rows that it [`suits`], and no groups. The pieces and the launch are those of the rows, and the outputs
/// have `k` places for each piece. If there are `origins`, they have the index that stands for each key.
#[kernel]
#[handle(instances::widths!())]
#[launch_bounds(THREADS as u32)]
#[launch_contract(domain = 1, block = (128, 1, 1))]
pub unsafe fn select_in_rounds<K: Element>(
    select: RadixSelect<K>,
    pieces: Pieces,
    origins: Option<Slice<u64>>,
    out: Chosen<K>,
) {
    let (run, collation) = (longest_run(size_of::<K>()), select.collation);
    let Shape { outer, along, .. } = select.layout.shape;
    let thread = thread::index_1d().get();
    let (piece, member) =
        (thread >> pieces.team.trailing_zeros(), thread as u32 & (pieces.team - 1));
    let (row, piece_in_row) = divide(piece, pieces.in_row);
    let (start, len) =
        (piece_in_row * pieces.team as usize * run, if row < outer { along } else { 0 });
    let row_source = select.layout.whole_segments().source(row, row.wrapping_mul(along));

    let first = start + member as usize * run;
    let present = len.saturating_sub(first).min(run) as u32;
    let (keys, padding) = (select.keys.region(), collation.padding::<K>());
    // SAFETY: the keys that are present lie in their row, and nothing writes an input.
    let loaded =
        unsafe { Blocked::load(keys, row_source.wrapping_add(first), present, run, Some(padding)) };
    let mut ranks = [Collation::last::<K>(); longest_run(1)];
    for (i, rank) in ranks[..run].iter_mut().enumerate() {
        *rank = collation.rank(loaded.get(i));
    }
    let position =
        start + own_winner::<K>(&mut ranks[..run], member, pieces.team, select.k as u32) as usize;

    if row < outer && (member as usize) < select.k {
        let (mut key, mut index) = (padding, position);
        if position < along {
            // SAFETY: the position lies in the row.
            key = unsafe { keys.read(row_source + position) };
            // SAFETY: the origins have the shape of the keys, with no gaps.
            index = origins
                .map_or(index, |origins| unsafe { origins.region().read(row * along + position) }
                    as usize);
        }
        // SAFETY: the piece has `k` places, and this lane has one of them to itself.
        unsafe { out.write(piece * select.k + member as usize, || key, index) };
    }
}

/// Plays `k` rounds over a team's `ranks`. Returns where in the piece the winner of round number `member` lies.
#[inline(always)]
fn own_winner<K: Element>(ranks: &mut [Rank<K>], member: u32, team: u32, k: u32) -> u32 {
    let first = member * ranks.len() as u32;
    // A key that has won gets the last rank. Other keys can have that too, so a bit marks it as well.
    let (mut have_won, mut own) = (0, 0);
    for round in 0..k {
        let best = least_in_team(ranks.iter().fold(ranks[0], |least, &rank| least.min(rank)), team);
        let mut are_best = 0;
        for (i, &rank) in ranks.iter().enumerate() {
            are_best |= u32::from(rank == best) << i;
        }
        let rivals = are_best & !have_won;
        let winner = least_in_team(
            if rivals == 0 { u32::MAX } else { first + rivals.trailing_zeros() },
            team,
        );
        own = select_unpredictable(member == round, winner, own);
        if round + 1 < k {
            have_won |= 1u32.unbounded_shl(winner.wrapping_sub(first));
            for (i, rank) in ranks.iter_mut().enumerate() {
                *rank = select_unpredictable(have_won >> i & 1 == 1, Collation::last::<K>(), *rank);
            }
        }
    }
    own
}

/// The least of a team's values, in each of its lanes.
#[inline(always)]
fn least_in_team<V: Pod + Ord>(mut value: V, team: u32) -> V {
    let mut distance = 1;
    while distance < team {
        value = value.min(shuffle_xor_value(u32::MAX, value, distance));
        distance *= 2;
    }
    value
}
