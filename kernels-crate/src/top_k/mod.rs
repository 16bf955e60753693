//! The first `k` keys of each row, as a stable sort would order them, without that sort.
//!
//! A radix selection finds the threshold between those keys and the rest, a byte
//! at a time from the top. The keys that pass are written in order of position, and only they are sorted.
//!
//! A selection reads its keys several times. So where `k` is a small part of a row, one read first finds
//! the [leader](leaders) of each group of adjacent keys. The first `k` keys all lie in the groups of the
//! first `k` leaders, which leaves two selections of about `sqrt(k * width)` keys each (Gaihre and others,
//! "Dr. Top-k", 2021). No step takes longer for sorted keys, or for equal ones.

pub mod block;
mod candidates;
pub mod grid;
pub mod leaders;
mod threshold;

pub use candidates::Choice;

use crate::fault;
use crate::segments::Cut;
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};

/// Writes how many results there are, where a `count` cuts the rows short and each keeps at most `k`.
#[kernel]
#[launch_contract(domain = 1, block = (1, 1, 1))]
pub fn count_kept(cut: Cut, k: usize, count: &[u64], mut out: DisjointSlice<u64>) {
    let (len, width) = (fault::counted(cut.len, count, &[]), cut.width.max(1));
    if let Some(out) = out.get_mut(thread::index_1d()) {
        *out = (len / width * k + k.min(len % width)) as u64;
    }
}
