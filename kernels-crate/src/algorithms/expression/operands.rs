//! Bringing a thread's elements of every operand into its slots.
//!
//! The copies are asynchronous and pass through no register. So those of all operands are in flight at once, however
//! many there are.

use super::program::{Operand, Program};
use super::slots::{Slot, Slots};
use super::{QUAD, ROWS, Tile, bitmaps};
use crate::array::{Place, Walk};
use crate::element::{Element, Word, convert};
use crate::tuning::expression::{LEAD_BYTES, MOST_OPERANDS};
use cuda_device::ext::{Region, Slice, Vector, opaque, prefetch, wait_for_copies};

/// Evaluates `$body` with `$K` as the unsigned integer of `$size` bytes, which is no wider than `$W`.
macro_rules! with_size {
    ($size:expr, $W:ty, |$K:ident| $body:expr) => {
        match $size {
            1 => {
                type $K = u8;
                $body
            }
            2 => {
                type $K = u16;
                $body
            }
            8 if size_of::<$W>() == 8 => {
                type $K = u64;
                $body
            }
            _ => {
                type $K = u32;
                $body
            }
        }
    };
}
pub(super) use with_size;

/// Fills the operands' slots with this thread's `tile`. What they get past the end of its line means nothing.
///
/// # Safety
/// Each operand has a place for every position of the tile, and is no wider than `W`. The launch has a slot for each.
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
pub(super) unsafe fn load<W: Word>(program: &Program, tile: &Tile, slots: Slots<W>) {
    let operand = |number: u32| &program.operands[number as usize % MOST_OPERANDS];
    let aligned = if tile.has_whole_aligned_quads() { program.aligned } else { 0 };
    for number in members(aligned) {
        // SAFETY: the caller vouches for the operand and its slot, which is not used before the wait.
        unsafe { copy_aligned::<W>(operand(number), tile, slots.get(number), program.prefetches) };
    }
    let others = !(u32::MAX << program.operand_count) & !aligned;
    let dense = if tile.are_adjacent & (tile.left > 0) { program.dense & others } else { 0 };
    for number in members(dense) {
        // SAFETY: as above.
        unsafe { copy_dense::<W>(operand(number), tile, slots.get(number), program.prefetches) };
    }
    for number in members(others & !dense & !program.bitmaps) {
        // SAFETY: as above.
        unsafe { start_copies::<W>(operand(number), tile, slots.get(number)) };
    }
    for number in members(program.bitmaps) {
        // SAFETY: as above.
        unsafe { bitmaps::load::<W>(operand(number), tile, slots.get(number)) };
    }
    wait_for_copies();
    for number in members(program.narrow) {
        with_size!(operand(number).size, W, |K| {
            if size_of::<K>() < size_of::<W>() {
                // SAFETY: the copies are over, and have filled each quad.
                unsafe { slots.get(number).unpack::<K>() };
            }
        });
    }
}

/// The numbers of the bits that are set.
#[inline(always)]
fn members(mut set: u32) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let highest = set.checked_ilog2()?;
        set ^= 1 << highest;
        Some(highest)
    })
}

/// Starts the copies in the common case, which needs no further test.
///
/// # Safety
/// As for [`start_copies`]. The operand is [aligned](Program::aligned), and so are the tile's quads, which are whole.
#[inline(always)]
unsafe fn copy_aligned<W: Word>(operand: &Operand, tile: &Tile, slot: Slot<W>, prefetches: bool) {
    // SAFETY: such an operand is an array.
    let bytes = unsafe { operand.bytes.unwrap_unchecked() };
    let first = operand.walk.first() + (tile.line_start + tile.first);
    let offsets = core::array::from_fn(|row| row * tile.row_step as usize);
    // SAFETY: the caller vouches for the quads and the slot.
    with_size!(operand.size, W, |K| unsafe {
        copy_quads::<K, W>(bytes, first, offsets, slot, prefetches)
    });
}

/// Starts to copy a quad of an array to each row of a slot. They lie at some `offsets` from element `first`.
///
/// # Safety
/// As for [`copy_quad`], for each of them.
#[inline(always)]
unsafe fn copy_quads<K: Element, W: Word>(
    bytes: Slice<u8>,
    first: usize,
    offsets: [usize; ROWS],
    slot: Slot<W>,
    prefetches: bool,
) {
    let elements = bytes.region().cast::<K>().skip(first);
    for (row, &offset) in offsets.iter().enumerate() {
        // SAFETY: the caller vouches for the quad and the slot.
        unsafe { copy_quad(elements.skip(offset), slot, row) };
    }
    if prefetches {
        let later = bytes.as_ptr().wrapping_add(LEAD_BYTES).cast::<K>().wrapping_add(first);
        offsets.iter().for_each(|&offset| prefetch(later.wrapping_add(offset)));
    }
}

/// Starts the copies of an array that is laid out as the result is.
///
/// # Safety
/// As for [`start_copies`]. The operand is [dense](Program::dense), and the tile has adjacent positions and is not empty.
#[inline(always)]
unsafe fn copy_dense<W: Word>(operand: &Operand, tile: &Tile, slot: Slot<W>, prefetches: bool) {
    let first = operand.walk.first() + (tile.line_start + tile.first);
    let Some(bytes) = operand.bytes else {
        let place =
            |row: usize, i: usize| convert((first + row * tile.row_step as usize + i) as u64);
        // SAFETY: the caller vouches for the slot.
        return unsafe {
            slot.write(core::array::from_fn(|row| core::array::from_fn(|i| place(row, i))))
        };
    };
    with_size!(operand.size, W, |K| {
        let elements = bytes.region().cast::<K>().skip(first);
        if !(tile.has_no_cut_quad() & is_quad_aligned(elements)) {
            // SAFETY: the caller vouches for the tile's elements and the slot.
            return unsafe { copy_dense_elements(elements, tile, slot) };
        }
        // An empty row gets a copy of the first, which spares a branch.
        let offset = |row| (u32::from(tile.len_of(row) > 0) * row as u32 * tile.row_step) as usize;
        // SAFETY: each quad is whole and so lies in the array. It is a multiple of a quad beyond an aligned one.
        unsafe { copy_quads::<K, W>(bytes, first, core::array::from_fn(offset), slot, prefetches) };
    });
}

/// Starts to copy a tile of a dense array an element at a time. A position past the end gets the last element, so
/// that no branch keeps the loads apart.
///
/// # Safety
/// As for [`copy_dense`]. The `elements` start with the tile's first.
#[inline(always)]
unsafe fn copy_dense_elements<K: Element, W: Word>(
    elements: Region<K>,
    tile: &Tile,
    slot: Slot<W>,
) {
    let from = |n: usize| {
        ((n / QUAD) as u32 * tile.row_step + (n % QUAD) as u32).min(tile.left - 1) as usize
    };
    let to = |n: usize| {
        slot.memory.skip(Slot::<W>::place(n / QUAD, n % QUAD * size_of::<K>())).cast::<K>()
    };
    if size_of::<K>() >= 4 {
        // SAFETY: the line has each of these elements, and the targets are this thread's own.
        return (0..ROWS * QUAD)
            .for_each(|n| unsafe { to(n).copy_element_async(0, elements, from(n)) });
    }
    // A narrow element cannot be copied asynchronously, so all loads come before the first store.
    // SAFETY: the line has each of these elements.
    let loaded: [K; ROWS * QUAD] = core::array::from_fn(|n| unsafe { elements.read(from(n)) });
    // SAFETY: the targets are this thread's own.
    (0..ROWS * QUAD).for_each(|n| unsafe { to(n).write(0, loaded[n]) });
}

/// # Safety
/// As for [`load`], for one operand. The slot is left alone until the wait.
#[inline(always)]
unsafe fn start_copies<W: Word>(operand: &Operand, tile: &Tile, slot: Slot<W>) {
    let (walk, bytes) = (&operand.walk, operand.bytes.map(|bytes| bytes.region()));
    if let Some(bytes) = bytes.filter(|_| tile.has_plain_quads()) {
        let (places, turns_corner) = starts_of_quads(walk, tile);
        let copy = || {
            with_size!(operand.size, W, |K| {
                let array = bytes.cast::<K>();
                // SAFETY: the caller vouches for the operand and the slot, and the quads start at those places.
                unsafe { copy_plain_quads(array, places, walk.stride(), tile, slot) }
            })
        };
        if !turns_corner && copy() {
            return;
        }
    }

    // The bound is hidden from LLVM, which would otherwise repeat all of this for each row.
    for row in 0..opaque(ROWS as u32) as usize {
        let (len, places) = (tile.len_of(row), places_of_quad(walk, tile, row));
        let are_adjacent =
            (1..QUAD).fold(len == QUAD, |all, i| all & (places[i] == places[0].wrapping_add(i)));
        with_size!(operand.size, W, |K| match bytes.map(Region::cast::<K>) {
            Some(array) if are_adjacent && is_quad_aligned(array.skip(places[0])) => {
                // SAFETY: the quad is in the array, and is aligned.
                unsafe { copy_quad(array.skip(places[0]), slot, row) }
            }
            // SAFETY: the first `len` places are in the array.
            array => unsafe { copy_elements(array, places, len, slot, row) },
        });
    }
}

/// The place in an operand of each of a tile's [plain quads](Tile::has_plain_quads), and whether any of those turns a
/// corner there.
#[inline(always)]
fn starts_of_quads(walk: &Walk, tile: &Tile) -> ([usize; ROWS], bool) {
    let position = |row| tile.line_start.wrapping_add(tile.first_of(row));
    let (mut places, mut turns_corner) = ([0; ROWS], false);
    for row in 0..ROWS {
        let Place { index, left } = walk.locate(position(row));
        turns_corner |= (left < QUAD) & (tile.len_of(row) > 0);
        places = [places[1], places[2], places[3], index];
    }
    (places, turns_corner)
}

/// The two quick ways to copy plain quads, whose elements lie `stride` apart. It tells whether one suited.
///
/// # Safety
/// As for [`start_copies`]. The quads that are not empty start at these `places`.
#[inline(always)]
unsafe fn copy_plain_quads<K: Element, W: Word>(
    array: Region<K>,
    places: [usize; ROWS],
    stride: usize,
    tile: &Tile,
    slot: Slot<W>,
) -> bool {
    let are_aligned =
        places.iter().fold(true, |all, &place| all & is_quad_aligned(array.skip(place)));
    if stride == 1 && are_aligned {
        for (row, &place) in places.iter().enumerate() {
            // SAFETY: a quad that is not empty lies in the array, and is aligned.
            unsafe {
                if tile.len_of(row) > 0 {
                    copy_quad(array.skip(place), slot, row)
                } else {
                    slot.repeat(row, K::zeroed())
                }
            }
        }
        return true;
    }
    if stride == 0 {
        // The operand is broadcast along the quads, so each takes one load.
        let read = |row| match tile.len_of(row) > 0 {
            // SAFETY: the place of a quad that is not empty is in the array.
            true => unsafe { array.read(places[row]) },
            false => K::zeroed(),
        };
        for (row, element) in core::array::from_fn::<_, ROWS, _>(read).into_iter().enumerate() {
            // SAFETY: the caller vouches for the slot.
            unsafe { slot.repeat(row, element) };
        }
        return true;
    }
    false
}

/// The places in an operand of a row's quad. Those past the end of the line mean nothing.
#[inline(always)]
pub(super) fn places_of_quad(walk: &Walk, tile: &Tile, row: usize) -> [usize; QUAD] {
    let (along, first, len) = (tile.along, tile.first_of(row), tile.len_of(row));
    let mut places = [0usize; QUAD];
    // The elements enter at the back, so that no register is picked by a number.
    for i in 0..opaque(QUAD as u32) as usize {
        let position = along.locate(first + i);
        let place = walk.locate(tile.line_start.wrapping_add(position.index));
        // Unless the quad turns a corner in the result or in the operand, its first place gives the others.
        let is_straight = walk.is_straight() || (along.stride() == 1 && place.left >= len);
        if i == 0 && position.left >= len && is_straight {
            let stride = along.stride().wrapping_mul(walk.stride());
            return core::array::from_fn(|i| place.index.wrapping_add(i.wrapping_mul(stride)));
        }
        places = [places[1], places[2], places[3], place.index];
    }
    places
}

/// Whether a quad at the front of `elements` can move in accesses of its own size, or of a vector's.
#[inline(always)]
pub(super) fn is_quad_aligned<K: Element>(elements: Region<K>) -> bool {
    (elements.misalignment() as usize).is_multiple_of(QUAD)
}

/// Starts to copy the quad at the front of `elements` to a row of a slot.
///
/// # Safety
/// The quad is there and [is aligned](is_quad_aligned). The row is left alone until the wait.
#[inline(always)]
unsafe fn copy_quad<K: Element, W: Word>(elements: Region<K>, slot: Slot<W>, row: usize) {
    /// Copies the quad as `pieces` values of type `P`.
    #[inline(always)]
    unsafe fn copy_as<P: bytemuck::Pod, W: Word>(
        from: Region<P>,
        pieces: usize,
        slot: Slot<W>,
        row: usize,
    ) {
        for piece in 0..pieces {
            let to = slot.memory.skip(Slot::<W>::place(row, piece * size_of::<P>())).cast();
            // SAFETY: the piece is part of the quad on both sides, and is aligned on both.
            unsafe { to.copy_element_async(0, from, piece) };
        }
    }
    // SAFETY: each arm covers just the quad.
    unsafe {
        match size_of::<K>() {
            1 => copy_as::<u32, W>(elements.cast(), 1, slot, row),
            2 => copy_as::<u64, W>(elements.cast(), 1, slot, row),
            size => copy_as::<Vector<K>, W>(elements.cast(), size / 4, slot, row),
        }
    }
}

/// Starts to copy the first `len` of some `places` to a row of a slot, with zeros after them. With no array, the
/// places themselves are the elements.
///
/// # Safety
/// An array has those places. The row is left alone until the wait.
#[inline(always)]
unsafe fn copy_elements<K: Element, W: Word>(
    array: Option<Region<K>>,
    places: [usize; QUAD],
    len: usize,
    slot: Slot<W>,
    row: usize,
) {
    for (i, &place) in places.iter().enumerate() {
        let to = slot.memory.skip(Slot::<W>::place(row, i * size_of::<K>())).cast::<K>();
        // SAFETY: the target is this thread's own, and only the first `len` places are read.
        unsafe {
            match array {
                _ if i >= len => to.write(0, K::zeroed()),
                Some(array) => to.copy_element_async(0, array, place),
                None => to.write(0, convert(place as u64)),
            }
        }
    }
}
