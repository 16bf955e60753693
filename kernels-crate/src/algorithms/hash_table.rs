//! A hash table from the key of a row to the first row that has that key. Groups and joins are built on it.
//!
//! It uses open addressing with linear probing. A slot is one 32-bit word, which holds a row's number and a few bits
//! of its hash, the *tag*. The keys stay in their columns, and are compared only where the tags agree. So the table
//! has the same small size for any number of key columns.
//!
//! Rows with one key share one slot, which an atomic minimum leaves with the first of them. So repeats make no chain
//! longer. Where a key lands depends on timing and on the seed, and what a lookup gives depends on neither. The host
//! draws a new seed for each table, so no set of keys collides every time.

use crate::array::Count;
use crate::tuning::map::THREADS;
use cuda_device::atomic::{AtomicOrdering::Relaxed, DeviceAtomicU32};
use cuda_device::ext::{Slice, handle, opaque, sync_threads_any};
use cuda_device::{DisjointSlice, kernel, launch_bounds, launch_contract, thread};

/// The most arrays that a key is made of.
pub const MOST_KEY_COLUMNS: usize = 32;
/// The most rows in a table.
pub const MOST_ROWS: usize = i32::MAX as usize;
/// What a lookup gives for a key that is missing.
pub const NO_ROW: u32 = u32::MAX;

/// One part of each row's key. Two parts are equal if their bits are.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct KeyColumn {
    /// An aligned element for each row.
    pub bytes: Slice<u8>,
    /// The size of an element: 1, 2, 4 or 8.
    pub size: u32,
}

impl KeyColumn {
    /// # Safety
    /// There is such a row.
    #[inline(always)]
    unsafe fn get(&self, row: usize) -> u64 {
        let bytes = self.bytes.region();
        // SAFETY: the caller vouches for the row, and each arm reads an element of the column's size.
        unsafe {
            match self.size {
                8 => bytes.cast::<u64>().read(row),
                4 => bytes.cast::<u32>().read(row).into(),
                2 => bytes.cast::<u16>().read(row).into(),
                _ => bytes.read(row).into(),
            }
        }
    }
}

/// The keys of some rows.
#[repr(C)]
pub struct Keys {
    /// The parts of a key, and then any.
    pub columns: [KeyColumn; MOST_KEY_COLUMNS],
    /// The number of parts, which is at least 1.
    pub column_count: u32,
    /// A byte for each row, which is 0 if the row is to be left out.
    pub is_wanted: Option<Slice<u8>>,
    /// The number of rows, if all count.
    pub capacity: usize,
    /// How many do.
    pub count: Count,
}

impl Keys {
    /// This thread's row, if it counts.
    #[inline(always)]
    fn own_row(&self) -> Option<usize> {
        let row = thread::blockIdx_x() as usize * THREADS + thread::threadIdx_x() as usize;
        (row < self.count.of(self.capacity)).then_some(row)
    }

    /// # Safety
    /// There is such a row.
    #[inline(always)]
    unsafe fn key(&self, row: usize, seed: u64) -> Option<Key> {
        // SAFETY: each column has every row.
        let first = unsafe { self.column(0).get(row) };
        if self.is_wanted.is_some_and(|is_wanted| is_wanted.get(row) == Some(&0)) {
            return None;
        }
        let (mut hash, mut number) = (mix(seed ^ first), 1);
        // Most keys have one part, so the bound is hidden from LLVM, which would otherwise unroll the loop.
        while number < opaque(self.column_count) {
            // SAFETY: as above.
            hash = mix(hash ^ unsafe { self.column(number).get(row) });
            number += 1;
        }
        Some(Key { row, first, hash })
    }

    #[inline(always)]
    fn column(&self, number: u32) -> KeyColumn {
        self.columns[number as usize % MOST_KEY_COLUMNS]
    }
}

/// Makes each bit of the result depend on every bit of `word`. It is the output function of SplitMix64.
#[inline(always)]
fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// The key of one row.
struct Key {
    row: usize,
    /// Its first part, which most keys consist of.
    first: u64,
    hash: u64,
}

impl Key {
    /// The slot at which its probes start, among so many.
    #[inline(always)]
    fn home(&self, slots: usize) -> usize {
        (((self.hash >> 32) * slots as u64) >> 32) as usize
    }

    /// Whether it is the key of the row that a slot's `entry` names.
    ///
    /// # Safety
    /// It is one of these `keys`. The entry is one of a table of the `stored` keys, which have as many parts.
    #[inline(always)]
    unsafe fn matches(&self, keys: &Keys, entry: u32, format: Format, stored: &Keys) -> bool {
        if (entry ^ self.hash as u32) & format.tag_mask != 0 {
            return false;
        }
        let (row, mut own, mut number) = (format.row(entry) as usize, self.first, 0);
        // SAFETY: each side has its own row.
        unsafe {
            while stored.column(number).get(row) == own {
                number += 1;
                if number == keys.column_count {
                    return true;
                }
                own = keys.column(number).get(self.row);
            }
        }
        false
    }
}

/// What the bits of a table's slots mean. A slot of zero is empty.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Format {
    seed: u64,
    /// The bits that hold the tag. The others hold one more than the row.
    tag_mask: u32,
}

impl Format {
    /// The format of a table of up to [`MOST_ROWS`] `rows`. A tag of 8 bits spares nearly all comparisons.
    pub fn new(rows: usize, seed: u64) -> Self {
        Self { seed, tag_mask: !(u32::MAX >> (rows as u32).leading_zeros().min(8)) }
    }

    #[inline(always)]
    fn row(self, entry: u32) -> u32 {
        (entry & !self.tag_mask) - 1
    }
}

#[inline(always)]
fn next(slot: usize, slots: usize) -> usize {
    if slot + 1 == slots { 0 } else { slot + 1 }
}

/// Puts each wanted row in the table. It sets `has_repeats[0]` if two of them have one key.
///
/// # Safety
/// The launch has a thread for each row, and the keys are as their fields say. The slots start as zeros. There are more
/// of them than rows, and fewer than 2^32. The format is that for these rows.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32, 6)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn insert_rows(
    #[grid_constant] keys: &Keys,
    format: Format,
    slots: &[DeviceAtomicU32],
    has_repeats: &[DeviceAtomicU32],
) {
    let own_row = keys.own_row();
    // SAFETY: the row counts, so there is one.
    let key = if let Some(row) = own_row { unsafe { keys.key(row, format.seed) } } else { None };
    let mut is_repeat = false;
    if let Some(key) = key {
        let (own, mut slot) =
            (key.hash as u32 & format.tag_mask | (key.row as u32 + 1), key.home(slots.len()));
        loop {
            // Many threads can load a busy slot at once, but would take turns to exchange it.
            let entry = match slots[slot].load(Relaxed) {
                0 => slots[slot].compare_exchange(0, own, Relaxed, Relaxed).err().unwrap_or(0),
                entry => entry,
            };
            // SAFETY: the table has only rows of these keys.
            is_repeat = entry != 0 && unsafe { key.matches(keys, entry, format, keys) };
            if is_repeat && own < entry {
                slots[slot].fetch_min(own, Relaxed);
            }
            if entry == 0 || is_repeat {
                break;
            }
            slot = next(slot, slots.len());
        }
    }
    if sync_threads_any(is_repeat) && thread::threadIdx_x() == 0 {
        has_repeats.iter().for_each(|flag| flag.store(1, Relaxed));
    }
}

/// Gives each row that counts the first of the `stored` rows that has its key, or [`NO_ROW`].
///
/// # Safety
/// The launch has a thread for each row, and both sets of keys are as their fields say. They have equally many parts.
/// The slots are a table of the stored keys, in this format.
#[kernel]
#[handle]
#[launch_bounds(THREADS as u32, 8)]
#[launch_contract(domain = 1, block = (256, 1, 1))]
pub unsafe fn look_up_rows(
    #[grid_constant] keys: &Keys,
    #[grid_constant] stored: &Keys,
    format: Format,
    slots: &[u32],
    mut found: DisjointSlice<u32>,
) {
    let Some((row, found)) = keys.own_row().zip(found.get_mut(thread::index_1d())) else { return };
    // SAFETY: the row counts, so there is one.
    let Some(key) = (unsafe { keys.key(row, format.seed) }) else { return *found = NO_ROW };
    let mut slot = key.home(slots.len());
    *found = loop {
        match slots[slot] {
            0 => break NO_ROW,
            // SAFETY: the table has only rows of the stored keys.
            entry if unsafe { key.matches(keys, entry, format, stored) } => {
                break format.row(entry);
            }
            _ => slot = next(slot, slots.len()),
        }
    };
}
