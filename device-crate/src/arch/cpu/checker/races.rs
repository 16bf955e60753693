//! Finds races on shared memory, and reads of bytes that nothing has written.
//!
//! Each byte remembers its last write, and some of the accesses since. Two accesses race if they conflict
//! and no barrier orders them. The block's barriers are counted, and each thread has a vector clock over
//! its warp for the barriers of lanes. So a race is found whichever way round the threads happened to run.

use super::Released;
use crate::arch::Access;
use crate::ext::{FindingKind, Site};
use core::ops::Range;
use std::collections::HashMap;

const PAGE: usize = 256;

#[derive(Clone, Copy)]
struct Event {
    site: Site,
    thread: u16,
    /// The block's barriers before it, and its thread's own tick.
    epoch: u32,
    tick: u32,
}

#[derive(Clone, Copy, Default)]
struct Byte {
    write: Option<Event>,
    /// Two that are not ordered, from different warps if there are such.
    reads: [Option<Event>; 2],
    atomics: [Option<Event>; 2],
    /// Whether an atomic store has given it a value.
    is_stored: bool,
    /// Whether the write is an asynchronous copy that has not been waited for.
    is_pending: bool,
}

/// A kind of finding, and the earlier access that it involves.
type Fault = (FindingKind, Option<(usize, Site)>);

pub(super) struct Races {
    pages: HashMap<usize, Vec<Byte>>,
    time: Time,
    /// Each thread's copies that are under way.
    copies: Vec<Vec<Range<usize>>>,
}

struct Time {
    epoch: u32,
    /// For each thread, the ticks of its warp's lanes that it has heard of.
    clocks: Vec<[u32; 32]>,
}

impl Time {
    fn now(&self, thread: usize, site: Site) -> Event {
        Event {
            site,
            thread: thread as u16,
            epoch: self.epoch,
            tick: self.clocks[thread][thread % 32],
        }
    }

    fn precedes(&self, event: Event, thread: usize) -> bool {
        let other = usize::from(event.thread);
        let has_heard =
            || other / 32 == thread / 32 && self.clocks[thread][other % 32] > event.tick;
        event.epoch < self.epoch || other == thread || has_heard()
    }

    fn remember(&self, slots: &mut [Option<Event>; 2], now: Event) {
        let is_spent =
            |slot: &Option<Event>| slot.is_none_or(|event| self.precedes(event, now.thread.into()));
        let warps = slots.map(|slot| slot.map(|event| event.thread / 32));
        if let Some(slot) = slots.iter().position(is_spent).or((warps[0] == warps[1]).then_some(1))
        {
            slots[slot] = Some(now);
        }
    }
}

impl Races {
    pub fn new(threads: usize) -> Self {
        let time = Time { epoch: 0, clocks: vec![[0; 32]; threads] };
        Self { pages: HashMap::new(), time, copies: vec![Vec::new(); threads] }
    }

    pub fn note(&mut self, released: Released) {
        let Released::Lanes { warp, members } = released else { return self.time.epoch += 1 };
        let (clocks, mut joined) = (&mut self.time.clocks[32 * warp..], [0; 32]);
        let lanes = || (0..32).filter(|lane| members & 1 << lane != 0);
        for lane in lanes() {
            clocks[lane][lane] += 1;
            joined = core::array::from_fn(|other| u32::max(joined[other], clocks[lane][other]));
        }
        lanes().for_each(|lane| clocks[lane] = joined);
    }

    pub fn access(
        &mut self,
        thread: usize,
        bytes: Range<usize>,
        access: Access,
        site: Site,
    ) -> Result<(), Fault> {
        if access == Access::Copy {
            self.copies[thread].push(bytes.clone());
        }
        let (time, mut outcome) = (&self.time, Ok(()));
        let now = time.now(thread, site);
        each_byte(&mut self.pages, bytes, |byte| {
            let reads = if access == Access::Read { [None; 2] } else { byte.reads };
            let atomics = if matches!(access, Access::Atomic | Access::AtomicStore) {
                [None; 2]
            } else {
                byte.atomics
            };
            let mut conflicting =
                [byte.write, reads[0], reads[1], atomics[0], atomics[1]].into_iter().flatten();
            if let Some(event) =
                conflicting.find(|&event| byte.is_pending || !time.precedes(event, thread))
            {
                outcome = Err((FindingKind::Race, Some((event.thread.into(), event.site))));
            } else if byte.write.is_none()
                && !byte.is_stored
                && matches!(access, Access::Read | Access::Atomic)
            {
                outcome = outcome.and(Err((FindingKind::Uninitialised, None)));
            }
            match access {
                Access::Read => time.remember(&mut byte.reads, now),
                Access::Atomic => time.remember(&mut byte.atomics, now),
                Access::AtomicStore => {
                    time.remember(&mut byte.atomics, now);
                    byte.is_stored = true;
                }
                Access::Write | Access::Copy => {
                    *byte = Byte {
                        write: Some(now),
                        is_pending: access == Access::Copy,
                        ..Byte::default()
                    };
                }
            }
        });
        outcome
    }

    /// A copy's write lasts until now.
    pub fn end_copies(&mut self, thread: usize) {
        for bytes in self.copies[thread].drain(..) {
            each_byte(&mut self.pages, bytes, |byte| {
                (byte.write, byte.is_pending) =
                    (byte.write.map(|write| self.time.now(thread, write.site)), false);
            });
        }
    }
}

fn each_byte(
    pages: &mut HashMap<usize, Vec<Byte>>,
    mut bytes: Range<usize>,
    mut step: impl FnMut(&mut Byte),
) {
    while !bytes.is_empty() {
        let page = pages.entry(bytes.start / PAGE).or_insert_with(|| vec![Byte::default(); PAGE]);
        page[bytes.start % PAGE..].iter_mut().take(bytes.len()).for_each(&mut step);
        bytes.start = (bytes.start / PAGE + 1) * PAGE;
    }
}
