//! What threads have told each other through atomics and fences.
//!
//! A *release* stands for all that its thread has done or heard of so far, and a thread that acquires it hears of all
//! that too. A vector clock over a whole grid would be far too large to copy at each release. So knowledge is a node in a
//! graph that only grows: joining two takes one more node, and the graph is searched only when two accesses conflict.

use super::order::{Event, WarpClock};
use rustc_hash::FxHashMap;
use std::collections::BinaryHeap;

/// Some releases, as the index of a node. A node's index is greater than those of the nodes that it takes in.
pub type Knowledge = Option<u32>;

/// How far one block had got, as one of its threads knew.
#[derive(Clone, Copy)]
pub struct Release {
    pub block: u32,
    /// The barriers that the block had passed.
    pub epoch: u32,
    pub warp: u16,
    pub clock: WarpClock,
}

impl Release {
    fn covers(&self, event: Event) -> bool {
        let is_in_warp = event.thread / 32 == self.warp;
        event.epoch < self.epoch
            || is_in_warp && event.tick < self.clock[usize::from(event.thread % 32)]
    }
}

struct Node {
    release: Option<Box<Release>>,
    earlier: [Knowledge; 2],
}

/// The releases of a whole launch.
#[derive(Default)]
pub struct History {
    nodes: Vec<Node>,
}

impl History {
    /// `release`, and what its thread had `heard` of.
    pub fn add(&mut self, release: Release, heard: Knowledge) -> Knowledge {
        self.push(Node { release: Some(Box::new(release)), earlier: [heard, None] })
    }

    /// All that either knows.
    pub fn join(&mut self, a: Knowledge, b: Knowledge) -> Knowledge {
        let (older, newer) = (a.min(b), a.max(b));
        // A thread that spins reads the same message many times, and that adds nothing.
        match newer {
            Some(node)
                if older.is_some()
                    && a != b
                    && !self.nodes[node as usize].earlier.contains(&older) =>
            {
                self.push(Node { release: None, earlier: [a, b] })
            }
            _ => newer,
        }
    }

    fn push(&mut self, node: Node) -> Knowledge {
        self.nodes.push(node);
        Some(self.nodes.len() as u32 - 1)
    }
}

/// A walk back through the history, newest first. It goes only as far as it must, and the next question resumes it.
#[derive(Default)]
pub struct Search {
    start: Knowledge,
    frontier: BinaryHeap<u32>,
    /// The nodes of the releases that it has passed, by block.
    passed: FxHashMap<u32, Vec<u32>>,
}

impl Search {
    /// Whether a thread that has `heard` so much knows that `event` is over.
    pub fn finds(&mut self, history: &History, heard: Knowledge, event: Event) -> bool {
        if self.start != heard {
            *self = Self { start: heard, frontier: heard.into_iter().collect(), ..Self::default() };
        }
        let covers = |&node: &u32| {
            let release = history.nodes[node as usize].release.as_deref();
            release.is_some_and(|release| release.block == event.block && release.covers(event))
        };
        if self.passed.get(&event.block).is_some_and(|nodes| nodes.iter().any(covers)) {
            return true;
        }
        while let Some(index) = self.frontier.pop() {
            // Several paths may lead to one node.
            if self.frontier.peek() == Some(&index) {
                continue;
            }
            let node = &history.nodes[index as usize];
            self.frontier.extend(node.earlier.iter().flatten());
            if let Some(release) = &node.release {
                self.passed.entry(release.block).or_default().push(index);
            }
            if covers(&index) {
                return true;
            }
        }
        false
    }
}
