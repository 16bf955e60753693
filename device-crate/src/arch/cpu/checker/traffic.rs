//! Groups the accesses of lanes into the requests of warps, and counts what each would cost a GPU.

use crate::ext::{Memory, Profile, Site};
use core::ops::Range;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

const SECTOR: usize = 32;
const BANKS: usize = 32;

type Place = (Memory, Site);

/// The requests since the last barrier.
pub(super) struct Requests {
    /// How many accesses each thread has made at each place.
    turns: HashMap<(Place, usize), usize>,
    /// The bytes that each warp touched, at each turn.
    requests: HashMap<(Place, usize, usize), Vec<Range<usize>>>,
    profile: Arc<Mutex<Profile>>,
}

impl Requests {
    pub fn new(profile: Arc<Mutex<Profile>>) -> Self {
        Self { turns: HashMap::new(), requests: HashMap::new(), profile }
    }

    pub fn add(&mut self, place: Place, thread: usize, bytes: Range<usize>) {
        let turn = self.turns.entry((place, thread)).or_default();
        self.requests.entry((place, thread / 32, *turn)).or_default().push(bytes);
        *turn += 1;
    }

    /// Adds them to the profile, and starts anew.
    pub fn count(&mut self) {
        let mut profile = self.profile.lock().unwrap_or_else(PoisonError::into_inner);
        self.turns.clear();
        for ((place, ..), accesses) in self.requests.drain() {
            let units = |size: usize| -> BTreeSet<_> {
                accesses
                    .iter()
                    .flat_map(|bytes| bytes.start / size..bytes.end.div_ceil(size))
                    .collect()
            };
            let (cost, ideal) = match place.0 {
                Memory::Global => (units(SECTOR).len(), units(1).len().div_ceil(SECTOR)),
                // A bank serves one word in each pass, to any number of lanes.
                Memory::Shared => {
                    let (words, mut in_bank) = (units(4), [0; BANKS]);
                    words.iter().for_each(|word| in_bank[word % BANKS] += 1);
                    (in_bank.into_iter().fold(0, usize::max), words.len().div_ceil(BANKS))
                }
            };
            let traffic = profile.sites.entry(place).or_default();
            traffic.requests += 1;
            traffic.cost += cost as u64;
            traffic.ideal += ideal as u64;
        }
    }
}
