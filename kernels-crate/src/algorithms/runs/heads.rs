//! Finding the first element of each run.

use crate::collective::staged::{self, Arena, Column, Source};
use crate::element::{Element, KeyEquality};
use core::ops::Range;
use cuda_device::ext::shuffle_up_value;

/// The heads among one lane's items.
pub struct Heads {
    /// A bit for each item that is a head.
    pub flags: u32,
    /// Whether the warp's last head is the one past the end.
    pub has_end: bool,
}

impl Heads {
    /// Loads the warp's `range` of `keys` into `column`, and finds its heads. It waits for the warp's other loads
    /// too. The whole warp calls it.
    #[inline(always)]
    pub fn find<K: Element>(
        arena: &Arena,
        column: Column<K>,
        keys: &[K],
        range: Range<usize>,
        equality: KeyEquality,
    ) -> Self {
        let items = arena.items();
        // SAFETY: nothing writes a shared slice.
        unsafe { column.load(Source::from(keys).get(range.clone())) };
        let before_warp = keys.get(range.start.wrapping_sub(1)).copied().unwrap_or(K::zeroed());
        staged::wait_for_loads();

        let before_lane = shuffle_up_value(u32::MAX, column.get(items - 1), 1);
        let before = if staged::lane() == 0 { before_warp } else { before_lane };
        let mut changes = flag_changes(column, before, |key| key);
        if size_of::<K>() > 1 && equality.is_of_floats() {
            // Without this, LLVM would keep all the keys in registers from the first pass.
            cuda_device::warp::sync_mask(u32::MAX);
            changes = flag_changes(column, before, |key| equality.canonical(key));
        }

        // The first element is a head whatever its key, and so is the position past the end.
        let first = range.start + items * staged::lane() as usize;
        let end = keys.len().wrapping_sub(first);
        let ends = u32::from(first == 0) | if end < items { 1 << end } else { 0 };
        let has_end = keys.len().wrapping_sub(range.start) < 32 * items;
        Self { flags: changes & arena.present(&range) | ends, has_end }
    }
}

/// A bit for each of this lane's keys whose `form` differs from that of the key before it.
#[inline(always)]
fn flag_changes<K: Element>(keys: Column<K>, before: K, form: impl Fn(K) -> K) -> u32 {
    let mut previous = form(before);
    keys.fold(0, |flags, item, key| {
        let has_changed = form(key) != previous;
        previous = form(key);
        flags | u32::from(has_changed) << item
    })
}
