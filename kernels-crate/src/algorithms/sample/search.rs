//! What a block can learn about its row from the [`Summary`], and from the groups that reach a floor.
//!
//! The spans of a row are dealt out to the block's threads like cards, and a thread's spans are its *pile*. In a
//! vocabulary of up to 262,144 tokens, no pile has more than one span.

use super::row::{Key, Row, Weigher};
use super::spans::{self, SpanTotals, Summary};
use crate::collective::{Scanned, Scratch, block, thread_afresh, warp};
use crate::tuning::sample::{GROUP, LEADER_LOADS, MASS_BITS, SPAN};
use cuda_device::ext::{Vector, shared};
use cuda_device::thread;

/// A block has a thread for each token of a span.
pub(super) const THREADS: usize = SPAN;
/// The leaders in a vector.
const LANES: usize = Vector::<u16>::LANES;
/// The groups whose leaders the block holds at once.
const BATCH: usize = THREADS * LEADER_LOADS * LANES;

/// One block's search of one row. Each method is a collective of the whole block.
pub(super) struct Search<'a> {
    pub row: Row<'a>,
    summary: &'a Summary,
    scratch: Scratch<u64>,
}

impl<'a> Search<'a> {
    /// # Safety
    /// The block has [`THREADS`] threads, which all make one search and then the same calls on it. The summary is that
    /// of the row's logits.
    #[inline(always)]
    pub unsafe fn new(row: Row<'a>, summary: &'a Summary) -> Self {
        // SAFETY: only this search uses the memory, and all threads make the same calls on it.
        Self { row, summary, scratch: unsafe { Scratch::new(shared![u64; 32]) } }
    }

    /// The best score of the row, with the number of the first span that has it in place of a token.
    #[inline(always)]
    pub fn best_span(&mut self) -> Key {
        self.highest(Key(self.own_spans().map(|span| span.best).fold(0, u64::max)))
    }

    /// The mass of this thread's pile. It reads only the summary, which must have the masses of this row.
    #[inline(always)]
    pub fn weigh_all(&self, weigher: Weigher) -> u64 {
        let rescale = |span: SpanTotals| {
            let factor = weigher.mass(Key(span.best).score());
            ((u128::from(span.mass) * u128::from(factor)) >> MASS_BITS) as u64
        };
        self.own_spans().map(rescale).sum()
    }

    /// The mass of those tokens in this thread's pile that reach a `floor`.
    #[inline(always)]
    pub fn weigh_from(&mut self, floor: Key, weigher: Weigher) -> u64 {
        let piles = shared![u32; 2 * THREADS];
        let halves_of = |pile: usize| [pile, THREADS + pile];
        let own = halves_of(thread_afresh() as usize);
        // SAFETY: the words are this thread's, and the visit has a barrier before any other thread adds to them.
        own.into_iter().for_each(|half| unsafe { piles.write(half, 0) });
        self.visit_groups(floor, |first, scores| {
            let mut mass = 0;
            for (item, score) in scores.into_iter().enumerate() {
                let is_kept = Key::new(score, first + item as u32) >= floor;
                mass += weigher.mass(if is_kept { score } else { f32::NEG_INFINITY });
            }
            let pile = first as usize / SPAN % THREADS;
            for (half, part) in halves_of(pile).into_iter().zip(spans::split(mass)) {
                // SAFETY: the pile has these words, and during the visit all accesses to them are atomic.
                unsafe { piles.fetch_add(half, part) };
            }
        });
        // SAFETY: the visit ended with a barrier.
        spans::join(own.map(|half| unsafe { piles.read(half) }))
    }

    /// Calls `visit` in some thread for each group that may have a token which reaches `floor`, with the group's first
    /// token and its scores. There is a barrier before the first call, and one after the last.
    ///
    /// Those groups are few and scattered, so they are first put on a list. That keeps the lanes of a warp busy.
    #[inline(always)]
    pub fn visit_groups(&mut self, floor: Key, mut visit: impl FnMut(u32, [f32; GROUP])) {
        let (list, list_len) = (shared![u16; BATCH], shared![u32; 1]);
        let thread = thread_afresh();
        for batch in self.batches() {
            let mut reaching = 0u32;
            self.visit_leaders(batch, |item, leader| {
                reaching |= u32::from(leader >= floor.leader()) << item;
            });
            if thread == 0 {
                // SAFETY: one thread writes, and a barrier has passed since the last reads.
                unsafe { list_len.write(0, 0) };
            }
            thread::sync_threads();

            // SAFETY: until the next barrier all accesses to the length are atomic.
            let mut entry = unsafe { list_len.fetch_add(0, reaching.count_ones()) };
            while reaching != 0 {
                let group = group_in_batch(reaching.trailing_zeros() as usize);
                // SAFETY: the list has room for a whole batch, and this thread has reserved the entry.
                unsafe { list.write(entry as usize, group as u16) };
                (entry, reaching) = (entry + 1, reaching & (reaching - 1));
            }
            thread::sync_threads();

            // SAFETY: the list was finished before the barrier.
            let (mut entry, listed) = (thread, unsafe { list_len.read(0) });
            while entry < listed {
                // SAFETY: the entry is one of those that were written.
                let group = batch + u32::from(unsafe { list.read(entry as usize) });
                visit(group * GROUP as u32, self.row.scores(group));
                entry += THREADS as u32;
            }
            thread::sync_threads();
        }
    }

    /// The first group of each batch.
    #[inline(always)]
    pub fn batches(&self) -> impl Iterator<Item = u32> + use<> {
        (0..self.groups().div_ceil(BATCH as u32)).map(|batch| batch * BATCH as u32)
    }

    /// Calls `visit` with the number and the value of each of this thread's leaders in a batch.
    #[inline(always)]
    pub fn visit_leaders(&self, batch: u32, mut visit: impl FnMut(usize, u16)) {
        let leaders = self.summary.leaders.region().skip(self.row.number * self.groups() as usize);
        let vectors: [Vector<u16>; LEADER_LOADS] = core::array::from_fn(|load| {
            let group = batch + group_in_batch(load * LANES);
            match group < self.groups() {
                // SAFETY: the summary has whole, aligned vectors of leaders for each row, and nothing writes it.
                true => unsafe { leaders.skip(group as usize).read_vector() },
                false => Vector::ZERO,
            }
        });
        for (load, vector) in vectors.iter().enumerate() {
            if batch + group_in_batch(load * LANES) < self.groups() {
                for lane in 0..LANES {
                    visit(load * LANES + lane, vector.get(lane));
                }
            }
        }
    }

    /// The sum of the earlier threads' values, and that of all.
    #[inline(always)]
    pub fn scan(&mut self, value: u64) -> Scanned<u64> {
        block::exclusive_scan::<_, THREADS>(&mut self.scratch, value, 0, u64::wrapping_add)
    }

    /// The highest of all threads' keys.
    #[inline(always)]
    pub fn highest(&mut self, key: Key) -> Key {
        let in_warp = warp::reduce(key.0, 32, u64::max);
        Key(block::scan_warps::<_, THREADS>(&mut self.scratch, in_warp, 0, u64::max).total)
    }

    /// The value of the one thread that has one.
    ///
    /// # Safety
    /// Exactly one thread has a value.
    #[inline(always)]
    pub unsafe fn broadcast(&mut self, value: Option<u64>) -> u64 {
        let slot = shared![u64; 1];
        if let Some(value) = value {
            // SAFETY: one thread writes, and the last barrier below ended the earlier reads.
            unsafe { slot.write(0, value) };
        }
        thread::sync_threads();
        // SAFETY: it was written before the barrier.
        let value = unsafe { slot.read(0) };
        thread::sync_threads();
        value
    }

    #[inline(always)]
    fn groups(&self) -> u32 {
        32 * self.row.logits.spans_in_row()
    }

    #[inline(always)]
    fn own_spans(&self) -> impl Iterator<Item = SpanTotals> {
        let in_row = self.row.logits.spans_in_row();
        let first = self.row.number * in_row as usize;
        let own = (thread_afresh()..in_row).step_by(THREADS);
        own.map(move |span| self.summary.spans[first + span as usize])
    }
}

/// The place in a batch of the group that has this thread's leader number `item`.
#[inline(always)]
fn group_in_batch(item: usize) -> u32 {
    ((item / LANES * THREADS + thread_afresh() as usize) * LANES + item % LANES) as u32
}
