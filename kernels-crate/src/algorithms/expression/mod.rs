//! Elementwise expressions that are built at run time, and evaluated by an interpreter.
//!
//! The host compiles an expression to a short [`Program`] for a machine with one accumulator. A thread copies its 16
//! elements of every operand to shared memory, and then runs each step on all 16. Decoding a step then costs little, and
//! a program of a few dozen steps runs at the speed of memory. Each operand is read once, and nothing else is.
//!
//! Five kernels share the interpreter, and differ in what becomes of the values: [`evaluate`] stores them,
//! [`evaluate_totals`] reduces them, [`evaluate_selection`] keeps some, [`evaluate_first`] finds the first that is set,
//! and [`evaluate_groups`] adds each to its group. Each has an instance for words of 32 bits, and one for programs that
//! have a 64-bit value anywhere.

mod bitmaps;
mod first;
mod groups;
mod machine;
mod operands;
mod program;
mod selection;
mod slots;
mod totals;

pub use first::evaluate_first;
pub use groups::{Grouping, evaluate_groups};
pub use program::{Operand, Operation, Program, Step};
pub use selection::{Compaction, MOST_TILES, evaluate_selection, look_back_len};
pub use slots::slot_bytes;
pub use totals::evaluate_totals;

use super::line_parts::LineParts;
use crate::array::{Count, Lines, Walk};
use crate::element::{Element, Native, Word};
use crate::instances;
use crate::tuning::expression::{MOST_SHARED_BYTES, THREADS, storing_blocks};
use crate::tuning::strided::RUN;
use cuda_device::ext::{Region, SliceMut, Vector, handle, opaque};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};
use operands::{is_quad_aligned, with_size};
use slots::Slots;

/// The adjacent elements that a thread moves at once.
const QUAD: usize = 4;
/// The quads that a thread holds. Between two of them lie those of the other lanes of its team.
const ROWS: usize = RUN / QUAD;

/// One word for each of a thread's elements.
type Values<W> = [[W; QUAD]; ROWS];

/// The positions of an expression's result, and how the threads share them out.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Domain {
    /// The lines that are reduced apart. Their places are positions in the result.
    pub lines: Lines,
    /// A team of at least [`LEAST_TEAM`](Self::LEAST_TEAM) for each part, with one run for each lane.
    pub parts: LineParts,
    /// The length of each line.
    pub along: usize,
    /// How many positions count, line after line.
    pub count: Count,
}

impl Domain {
    /// A team has a lane for each of a thread's rows, to [reduce](evaluate_totals) them with few shuffles.
    pub const LEAST_TEAM: usize = ROWS;

    /// The positions of this thread.
    #[inline(always)]
    fn tile(&self) -> Tile<'_> {
        let (parts, along) = (self.parts, self.along);
        let share = parts.share(thread::blockIdx_x(), THREADS);
        let mut line_len = if share.exists { along } else { 0 };
        if self.count.on_device.is_some() {
            let counted = self.count.of(parts.lines * along);
            line_len = line_len.min(counted.saturating_sub(share.line * along));
        }
        let first = share.part * parts.part_len() + share.member as usize * QUAD;
        Tile {
            along: &self.lines.along,
            are_adjacent: self.lines.along.is_straight() & (self.lines.along.stride() == 1),
            line_start: self.lines.starts.locate(share.line).index,
            first,
            left: left_of(line_len, first),
            row_step: parts.team * QUAD as u32,
        }
    }

    /// The positions of this thread if its block counts as number `block`, in a domain that is the whole result as one
    /// line, with a warp for each part. They take far less arithmetic to find. A block of several times
    /// [`THREADS`] threads counts as that many blocks, from `block` on.
    #[inline(always)]
    fn tile_of_one_line(&self, block: u32) -> Tile<'_> {
        let (warp, lane) = (thread::threadIdx_x() / 32, thread::threadIdx_x() % 32);
        let in_block = warp * 32 * RUN as u32 + lane * QUAD as u32;
        let first = block as usize * THREADS * RUN + in_block as usize;
        Tile {
            along: &self.lines.along,
            are_adjacent: true,
            line_start: 0,
            first,
            left: left_of(self.count.of(self.along), first),
            row_step: 32 * QUAD as u32,
        }
    }
}

/// A tile's [`left`](Tile::left). LLVM would go on comparing the 64 bits that it came from.
#[inline(always)]
fn left_of(line_len: usize, first: usize) -> u32 {
    opaque(line_len.saturating_sub(first).min(32 * RUN) as u32)
}

/// The positions that one thread takes, in one line.
struct Tile<'a> {
    along: &'a Walk,
    /// Whether the line's positions are adjacent in the result.
    are_adjacent: bool,
    line_start: usize,
    /// Where its first quad starts in the line.
    first: usize,
    /// How many positions the line has from there on, up to those of a warp's tile.
    left: u32,
    /// From one of its quads to the next.
    row_step: u32,
}

impl Tile<'_> {
    /// Where a row's quad starts in the line.
    #[inline(always)]
    fn first_of(&self, row: usize) -> usize {
        self.first + (row as u32 * self.row_step) as usize
    }

    /// How many of the positions of a row's quad the line has.
    #[inline(always)]
    fn len_of(&self, row: usize) -> usize {
        self.left.saturating_sub(row as u32 * self.row_step).min(QUAD as u32) as usize
    }

    /// Whether each quad is whole or empty.
    #[inline(always)]
    fn has_no_cut_quad(&self) -> bool {
        self.left.is_multiple_of(QUAD as u32) | (self.len_of(ROWS - 1) == QUAD)
    }

    /// Whether each quad is whole or empty, and has adjacent positions in the result.
    #[inline(always)]
    fn has_plain_quads(&self) -> bool {
        self.has_no_cut_quad() & self.are_adjacent
    }

    /// Whether each quad is whole, and has adjacent positions in the result, from a multiple of four on.
    #[inline(always)]
    fn has_whole_aligned_quads(&self) -> bool {
        let is_aligned = (self.line_start + self.first).is_multiple_of(QUAD);
        (self.len_of(ROWS - 1) == QUAD) & self.are_adjacent & is_aligned
    }

    /// The program's value at each position. Past the end of the line it means nothing.
    ///
    /// # Safety
    /// The program is one that the host compiled for this domain and for words of type `W`, and the launch has its
    /// slots.
    #[inline(always)]
    unsafe fn evaluate<W: Word>(&self, program: &Program, slots: Slots<W>) -> Values<W> {
        // SAFETY: such a program's operands have every position, and it reads only slots that have been written.
        unsafe {
            operands::load(program, self, slots);
            machine::run(program, slots)
        }
    }
}

/// Writes the program's value at each position that counts. An element of `out` is the low `size` bytes of a word.
///
/// # Safety
/// The program is one that the host compiled for the domain and for words of type `W`. The launch is that of the
/// domain's parts, with the program's slots. The domain is one line, with a warp for each part. `out` has an aligned
/// element for each position.
#[kernel]
#[handle(instances::words!())]
#[launch_bounds(THREADS, storing_blocks(size_of::<W>()))]
#[launch_contract(domain = 1, block = (THREADS, 1, 1), dynamic_shared_range = (0, MOST_SHARED_BYTES))]
pub unsafe fn evaluate<W: Word>(
    #[grid_constant] program: &Program,
    #[grid_constant] domain: &Domain,
    out: SliceMut<u8>,
    size: u32,
) {
    let tile = domain.tile_of_one_line(thread::blockIdx_x());
    if tile.len_of(0) == 0 {
        return;
    }
    // SAFETY: the caller vouches for the program and the launch.
    let values = unsafe { tile.evaluate::<W>(program, Slots::of_block()) };
    with_size!(size, W, |K| {
        let out = out.region().cast::<K>().skip(tile.first);
        let is_whole = (tile.len_of(ROWS - 1) == QUAD) & is_quad_aligned(out);
        let rows = || values.iter().map(|quad| quad.map(Native::to)).enumerate();
        let out = |row| out.skip(row * tile.row_step as usize);
        // SAFETY: `out` has each position of the line, and no other thread has these quads.
        unsafe {
            if is_whole {
                rows().for_each(|(row, quad)| store_quad(out(row), quad));
            } else {
                rows().for_each(|(row, quad)| store_elements(out(row), quad, tile.len_of(row)));
            }
        }
    });
}

/// Writes a quad to the front of `out`, in as few accesses as there can be.
///
/// # Safety
/// `out` has the quad, which [is aligned](is_quad_aligned), and no other thread uses it.
#[inline(always)]
unsafe fn store_quad<K: Element>(out: Region<K>, quad: [K; QUAD]) {
    let vector = |first: usize| {
        Vector::from_fn(|lane| quad.get(first + lane).copied().unwrap_or(K::zeroed()))
    };
    // SAFETY: each arm writes just the quad.
    unsafe {
        match size_of::<K>() {
            1 => out.write_as(0, bytemuck::cast::<_, Vector<u32>>(vector(0)).get(0)),
            2 => out.write_as(0, bytemuck::cast::<_, Vector<u64>>(vector(0)).get(0)),
            4 => out.write_vector(vector(0)),
            _ => [0, 2].into_iter().for_each(|first| out.skip(first).write_vector(vector(first))),
        }
    }
}

/// Writes the first `len` elements of a quad to the front of `out`.
///
/// # Safety
/// `out` has that many, and no other thread uses them.
#[inline(always)]
unsafe fn store_elements<K: Element>(out: Region<K>, quad: [K; QUAD], len: usize) {
    for (i, &element) in quad.iter().enumerate() {
        if i < len {
            // SAFETY: it is one of the first `len`.
            unsafe { out.write(i, element) };
        }
    }
}
