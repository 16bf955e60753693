//! The rules of barriers and warp operations: when a wait is over, and with what answer.

use super::block::Block;
use super::block::GARBAGE;
use crate::arch::{Redux, Shuffle};
use crate::ext::{Finding, FindingKind, Site};
use std::collections::VecDeque;

/// Why a thread is suspended.
#[derive(Clone, Copy)]
pub(super) enum Wait {
    Barrier {
        predicate: bool,
        site: Site,
    },
    Warp {
        op: WarpOp,
        mask: u32,
        value: u32,
        n: u32,
        site: Site,
    },
    /// It asks which lanes are active, and is told once no other thread can run.
    Active {
        site: Site,
    },
    Poll {
        writes: bool,
    },
}

/// Threads that have passed a barrier together, which orders their accesses.
#[derive(Clone, Copy)]
pub enum Released {
    Block,
    Lanes { warp: usize, members: u32 },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum WarpOp {
    Barrier,
    Ballot,
    Match,
    Redux(Redux),
    Shuffle(Shuffle),
}

/// The threads of one block that have started and not ended, by rank.
pub(super) struct Rendezvous {
    waits: Vec<Option<Wait>>,
    /// For each warp, a bit for each lane that is in a warp operation.
    in_warp_op: Vec<u32>,
    at_barrier: usize,
    /// Threads whose wait is over, each with its answer.
    ready: VecDeque<(usize, u32)>,
    polling: VecDeque<usize>,
    asking: Vec<(usize, Site)>,
}

impl Rendezvous {
    pub fn new(threads: usize) -> Self {
        Self {
            waits: vec![None; threads],
            in_warp_op: vec![0; threads.div_ceil(32)],
            at_barrier: 0,
            ready: VecDeque::new(),
            polling: VecDeque::new(),
            asking: Vec::new(),
        }
    }

    /// A thread that can go on, and its answer.
    pub fn next_ready(&mut self) -> Option<(usize, u32)> {
        let (rank, answer) = self.ready.pop_front()?;
        self.waits[rank] = None;
        Some((rank, answer))
    }

    /// The polling thread that has waited longest.
    pub fn next_polling(&mut self) -> Option<usize> {
        self.polling.pop_front()
    }

    /// Tells each thread that asked which lanes asked at the same place. False if there was none.
    pub fn answer_active(&mut self) -> bool {
        let asking = core::mem::take(&mut self.asking);
        self.ready.extend(asking.iter().map(|&(rank, site)| {
            let peers = asking.iter().filter(|&&(other, at)| other / 32 == rank / 32 && at == site);
            (rank, peers.map(|(other, _)| 1u32 << (other % 32)).sum())
        }));
        !asking.is_empty()
    }

    pub fn arrive(&mut self, rank: usize, wait: Wait) -> Option<Released> {
        match wait {
            Wait::Active { site } => self.asking.push((rank, site)),
            Wait::Poll { .. } => self.polling.push_back(rank),
            Wait::Barrier { site, .. } => {
                self.waits[rank] = Some(wait);
                self.at_barrier += 1;
                if self.at_barrier == self.waits.len() {
                    return self.release_barrier(site);
                }
            }
            Wait::Warp { op, mask, .. } => {
                self.waits[rank] = Some(wait);
                let (warp, lane) = (rank / 32, rank % 32);
                self.in_warp_op[warp] |= 1 << lane;
                // A last warp that is short has no lanes to wait for beyond its end.
                let lanes = (self.waits.len() - 32 * warp).min(32);
                let members = mask & (u32::MAX >> (32 - lanes));
                if members & (1 << lane) != 0 && self.in_warp_op[warp] & members == members {
                    return self.release_warp(warp, members, op, mask);
                }
            }
        }
        None
    }

    /// Releases the block, unless its threads are at different barriers.
    fn release_barrier(&mut self, at: Site) -> Option<Released> {
        let mut any = false;
        for wait in &self.waits {
            match *wait {
                Some(Wait::Barrier { predicate, site })
                    if core::ptr::eq(site, at) || site == at =>
                {
                    any |= predicate;
                }
                _ => return None,
            }
        }
        self.at_barrier = 0;
        self.ready.extend((0..self.waits.len()).map(|rank| (rank, any.into())));
        Some(Released::Block)
    }

    /// Releases `members`, unless they are in different operations.
    fn release_warp(
        &mut self,
        warp: usize,
        members: u32,
        common_op: WarpOp,
        common_mask: u32,
    ) -> Option<Released> {
        let lanes = || (0..32).filter(|lane| members & (1 << lane) != 0);
        let mut values = [u32::from_ne_bytes([GARBAGE; 4]); 32];
        let mut operands = [0; 32];
        let mut ballot = 0;
        for lane in lanes() {
            match self.waits[32 * warp + lane] {
                Some(Wait::Warp { op, mask, value, n, .. })
                    if op == common_op && mask == common_mask =>
                {
                    (values[lane], operands[lane]) = (value, n as usize % 32);
                    ballot |= (value & 1) << lane;
                }
                _ => return None,
            }
        }
        self.in_warp_op[warp] &= !members;
        let total = match common_op {
            WarpOp::Redux(kind) => {
                lanes().map(|lane| values[lane]).reduce(|a, b| combine(kind, a, b))
            }
            _ => None,
        };
        self.ready.extend(lanes().map(|lane| {
            let answer = match common_op {
                WarpOp::Barrier => 0,
                WarpOp::Ballot => ballot,
                WarpOp::Redux(_) => total.unwrap_or(0),
                WarpOp::Match => {
                    let is_peer = |other: usize| u32::from(values[other] == values[lane]) << other;
                    (0..32).map(is_peer).sum::<u32>() & members
                }
                WarpOp::Shuffle(kind) => values[source_lane(kind, lane, operands[lane])],
            };
            (32 * warp + lane, answer)
        }));
        (common_op == WarpOp::Barrier).then_some(Released::Lanes { warp, members })
    }

    /// When no thread can run: one that waits in vain, and one that it waits for. A warp operation comes
    /// first, since it can be what holds up a barrier.
    pub fn find_deadlock(&self, block: &Block) -> Option<Finding> {
        let waiting = || self.waits.iter().enumerate();
        let in_warp_op = waiting().find_map(|(rank, wait)| match *wait {
            Some(Wait::Warp { mask, site, .. }) => Some((rank, site, Some(mask))),
            _ => None,
        });
        let site_of = |wait: &Option<Wait>| match *wait {
            Some(Wait::Barrier { site, .. } | Wait::Warp { site, .. }) => Some(site),
            _ => None,
        };
        let (rank, site, mask) = in_warp_op
            .or_else(|| waiting().find_map(|(rank, wait)| Some((rank, site_of(wait)?, None))))?;
        let is_needed = |other: usize| {
            mask.is_none_or(|mask| other / 32 == rank / 32 && mask & 1 << (other % 32) != 0)
        };
        let other =
            waiting().find(|&(other, wait)| is_needed(other) && site_of(wait) != Some(site));
        Some(Finding {
            kind: mask
                .map_or(FindingKind::DivergentBarrier, |mask| FindingKind::WrongMask { mask }),
            thread: block.coordinates(rank),
            site,
            other: other.map(|(other, wait)| (block.coordinates(other), site_of(wait))),
        })
    }

    /// When no thread can run: who still waits, and where. `None` if every thread has ended.
    pub fn describe_deadlock(&self) -> Option<String> {
        let mut places: Vec<(String, usize)> = Vec::new();
        for wait in self.waits.iter().flatten() {
            let place = match wait {
                Wait::Barrier { site, .. } => format!("the barrier at {site}"),
                Wait::Warp { mask, site, .. } => {
                    format!("the warp operation with mask {mask:#010x} at {site}")
                }
                Wait::Active { .. } | Wait::Poll { .. } => continue,
            };
            match places.iter_mut().find(|(known, _)| *known == place) {
                Some((_, threads)) => *threads += 1,
                None => places.push((place, 1)),
            }
        }
        let waiting: usize = places.iter().map(|(_, threads)| threads).sum();
        let places = places.iter().map(|(place, threads)| format!("{threads} wait in {place}"));
        let places = places.collect::<Vec<_>>().join(", ");
        let threads = self.waits.len();
        (waiting > 0).then(|| {
            format!("of {threads} threads, {places}, and {} have ended", threads - waiting)
        })
    }
}

pub(super) fn source_lane(kind: Shuffle, lane: usize, n: usize) -> usize {
    match kind {
        Shuffle::Index => n,
        Shuffle::Xor => lane ^ n,
        Shuffle::Down if lane + n < 32 => lane + n,
        Shuffle::Up if lane >= n => lane - n,
        Shuffle::Down | Shuffle::Up => lane,
    }
}

fn combine(kind: Redux, a: u32, b: u32) -> u32 {
    match kind {
        Redux::Add => a.wrapping_add(b),
        Redux::And => a & b,
        Redux::Or => a | b,
        Redux::Xor => a ^ b,
        Redux::Min => a.min(b),
        Redux::Max => a.max(b),
        Redux::SignedMin => (a as i32).min(b as i32) as u32,
        Redux::SignedMax => (a as i32).max(b as i32) as u32,
    }
}
