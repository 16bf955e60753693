//! Which accesses *happen before* which, by the rules of PTX's memory model.
//!
//! | What orders them | How it is kept |
//! |---|---|
//! | A block's barrier | The block counts its barriers, in *epochs* |
//! | A barrier of some lanes | Each thread has a vector clock over its warp |
//! | A release, and an acquire that reads its value | The atomic carries a message, which is a node of the [`History`] |
//!
//! A fence before a relaxed write makes it a release, and a fence after a relaxed read makes it an acquire. So does
//! a release before it, or an acquire after it, of the same word. Both sides must have a scope that holds the other's thread.

use super::history::{History, Knowledge, Release, Search};
use crate::arch::cpu::rendezvous::Released;
use crate::arch::{Access, Reach};
use crate::ext::Site;
use rustc_hash::FxHashMap;

/// For each lane of a warp, how many of its ticks are known to be over.
pub type WarpClock = [u32; 32];

/// One access.
#[derive(Clone, Copy)]
pub struct Event {
    pub site: Site,
    pub access: Access,
    /// Whether it is an atomic whose scope is one block.
    pub is_narrow: bool,
    /// The ranks of its block in the grid, and of its thread in the block.
    pub block: u32,
    pub thread: u16,
    pub epoch: u32,
    /// Its thread's own time, which moves on at each barrier of lanes and at each release.
    pub tick: u32,
}

impl Event {
    /// 0 within a warp, 1 within a block, and otherwise 2.
    pub fn distance(self, other: Self) -> u8 {
        if self.block != other.block { 2 } else { u8::from(self.thread / 32 != other.thread / 32) }
    }
}

/// The message that each atomic carries, by its address.
pub type Messages = FxHashMap<usize, Knowledge>;

/// The order that all blocks of a launch share.
#[derive(Default)]
pub struct GridOrder {
    pub history: History,
    messages: Messages,
}

/// The scopes are numbered: 0 is the block, and 1 is the device. No thread runs on another device.
const SCOPES: usize = 2;

fn scopes_within(reach: Reach) -> usize {
    if matches!(reach, Reach::Block) { 1 } else { SCOPES }
}

#[derive(Clone, Default)]
struct Thread {
    clock: WarpClock,
    /// What it has acquired.
    heard: Knowledge,
    /// For each scope, the messages of its relaxed reads. Its next fence acquires them.
    unacquired: [Knowledge; SCOPES],
    /// For each scope, the release of its last fence. Its relaxed writes carry that.
    fenced: [Knowledge; SCOPES],
}

/// What a thread's accesses of one atomic leave for its later accesses of it, for each scope.
#[derive(Default)]
struct Pattern {
    /// The messages of its relaxed reads. An acquire takes them in, whichever value it reads itself.
    unacquired: [Knowledge; SCOPES],
    /// Its last release. Its relaxed writes carry that.
    released: [Knowledge; SCOPES],
}

/// The order as the threads of one block know it.
pub struct Order {
    block: u32,
    epoch: u32,
    threads: Vec<Thread>,
    /// The messages for this block alone.
    messages: Messages,
    /// By the thread's rank and the atomic's address.
    patterns: FxHashMap<(usize, usize), Pattern>,
    search: Search,
}

impl Order {
    pub fn new(block: u32, threads: usize) -> Self {
        let threads = vec![Thread::default(); threads];
        let (messages, patterns, search) = Default::default();
        Self { block, epoch: 0, threads, messages, patterns, search }
    }

    /// An access that `thread` makes now.
    pub fn event(&self, thread: usize, access: Access, site: Site) -> Event {
        let (block, epoch, tick) =
            (self.block, self.epoch, self.threads[thread].clock[thread % 32]);
        Event { site, access, is_narrow: false, block, thread: thread as u16, epoch, tick }
    }

    /// Whether barriers alone put `event` before what `thread` does now.
    pub fn is_behind_barrier(&self, event: Event, thread: usize) -> bool {
        let other = usize::from(event.thread);
        let is_past =
            || other / 32 == thread / 32 && event.tick < self.threads[thread].clock[other % 32];
        event.block == self.block && (event.epoch < self.epoch || other == thread || is_past())
    }

    /// Whether `event` happens before what `thread` does now.
    pub fn precedes(&mut self, grid: &GridOrder, event: Event, thread: usize) -> bool {
        self.is_behind_barrier(event, thread)
            || self.search.finds(&grid.history, self.threads[thread].heard, event)
    }

    /// Threads that pass a barrier together learn all that any of them knew.
    pub fn barrier(&mut self, grid: &mut GridOrder, released: Released) {
        let (threads, members) = match released {
            Released::Block => (&mut self.threads[..], None),
            Released::Lanes { warp, members } => {
                (self.threads.chunks_mut(32).nth(warp).unwrap_or_default(), Some(members))
            }
        };
        let is_member = |&(lane, _): &(usize, &mut Thread)| {
            members.is_none_or(|members| members >> lane & 1 == 1)
        };
        let (mut heard, mut clock) = (None, WarpClock::default());
        for (lane, thread) in threads.iter_mut().enumerate().filter(is_member) {
            heard = grid.history.join(heard, thread.heard);
            if members.is_some() {
                thread.clock[lane] += 1;
                clock = core::array::from_fn(|other| clock[other].max(thread.clock[other]));
            }
        }
        for (_, thread) in threads.iter_mut().enumerate().filter(is_member) {
            thread.heard = heard;
            if members.is_some() {
                thread.clock = clock;
            }
        }
        self.epoch += u32::from(members.is_none());
    }

    pub fn fence(&mut self, grid: &mut GridOrder, thread: usize, reach: Reach) {
        let scopes = scopes_within(reach);
        for scope in 0..scopes {
            let message = self.threads[thread].unacquired[scope].take();
            self.acquire(grid, thread, message);
        }
        let release = self.release(grid, thread);
        self.threads[thread].fenced[..scopes].fill(release);
    }

    /// The half of an atomic access that reads the word at `address`.
    pub fn receive(&mut self, grid: &mut GridOrder, thread: usize, atomic: Atomic, acquires: bool) {
        for scope in 0..scopes_within(atomic.reach) {
            let message =
                [&self.messages, &grid.messages][scope].get(&atomic.address).copied().flatten();
            let (own, key) = (&mut self.threads[thread], (thread, atomic.address));
            if acquires {
                let earlier = self
                    .patterns
                    .get_mut(&key)
                    .and_then(|pattern| pattern.unacquired[scope].take());
                own.heard = grid.history.join(own.heard, earlier);
                own.heard = grid.history.join(own.heard, message);
            } else if message.is_some() {
                for into in
                    [&mut own.unacquired, &mut self.patterns.entry(key).or_default().unacquired]
                {
                    into[scope] = grid.history.join(into[scope], message);
                }
            }
        }
    }

    /// The half of an atomic access that writes. An update adds to the word's message, and a store replaces it.
    pub fn send(&mut self, grid: &mut GridOrder, thread: usize, atomic: Atomic, releases: bool) {
        let key = (thread, atomic.address);
        if releases {
            let release = self.release(grid, thread);
            self.patterns.entry(key).or_default().released[..scopes_within(atomic.reach)]
                .fill(release);
        }
        // A thread's later release covers its earlier ones, and has the greater index.
        let released = self.patterns.get(&key).map(|pattern| pattern.released).unwrap_or_default();
        let sent = [0, 1].map(|scope| released[scope].max(self.threads[thread].fenced[scope]));
        for (scope, messages) in [&mut self.messages, &mut grid.messages].into_iter().enumerate() {
            let kept = messages
                .remove(&atomic.address)
                .flatten()
                .filter(|_| atomic.access == Access::Atomic);
            let message = grid
                .history
                .join(kept, sent[scope].filter(|_| scope < scopes_within(atomic.reach)));
            if message.is_some() {
                messages.insert(atomic.address, message);
            }
        }
    }

    /// All that `thread` has done or heard of so far.
    pub fn release(&mut self, grid: &mut GridOrder, thread: usize) -> Knowledge {
        let own = &mut self.threads[thread];
        own.clock[thread % 32] += 1;
        let release = Release {
            block: self.block,
            epoch: self.epoch,
            warp: (thread / 32) as u16,
            clock: own.clock,
        };
        grid.history.add(release, own.heard)
    }

    pub fn acquire(&mut self, grid: &mut GridOrder, thread: usize, message: Knowledge) {
        let heard = &mut self.threads[thread].heard;
        *heard = grid.history.join(*heard, message);
    }
}

/// An atomic access, as far as order is concerned.
#[derive(Clone, Copy)]
pub struct Atomic {
    pub address: usize,
    pub access: Access,
    pub reach: Reach,
}
