//! The plans that store, reduce or select the values of an expression: one launch for each stage.

use super::formula::Formula;
use super::graph::Graph;
use super::launches::{Compiled, Launch, Positions};
use crate::array::Layout;
use crate::memory::Untyped;
use crate::runtime::{Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Dims, Error, Result};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::Instance;
use std::ops::Range;
use warpwright_kernels::algorithms::expression::{self, Compaction, Domain, MOST_TILES, Operation};
use warpwright_kernels::algorithms::line_parts::LineParts;
use warpwright_kernels::array::{Lines, Shape};
use warpwright_kernels::element::{ElementType, Kind};
use warpwright_kernels::operator::{Fused, Fusion};
use warpwright_kernels::tuning::expression::{
    LEAST_BATCH_OF_TOTALS_BYTES, LEAST_FITTED_TEAM, THREADS, blocks,
};

/// The kernels that every expression may need.
#[derive(Clone, Copy)]
pub(super) enum Kernel {
    Store,
    Totals,
    Selection,
}

/// A formula, with all that it takes to run it.
#[derive(Clone)]
pub struct Evaluator<'a> {
    pub(crate) formula: Formula<'a>,
    /// One `u64` on the device, or `None` if all positions count.
    pub(crate) count: Option<Span<'a>>,
    /// The length of a flat result, if the formula may have no array to give it one. Any that it has broadcast to that.
    pub(crate) len: Option<usize>,
    /// The instance of a kernel, for words of 64 bits or not.
    pub(super) instance: fn(Kernel, bool) -> Instance,
}

/// What a reduction has made of one batch of segments so far.
pub(crate) struct Totals<'a> {
    /// The total of each of the parts.
    pub memory: Memory,
    pub parts: LineParts,
    /// The batch's values as rows, with the number of them that count.
    pub layout: Layout<'a>,
    /// The numbers of its segments.
    pub segments: Range<usize>,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new<B: Backend>(formula: Formula<'a>, count: Option<Span<'a>>) -> Self {
        let instance = |kernel, is_wide| match (kernel, is_wide) {
            (Kernel::Store, false) => expression::evaluate::<u32, B>(),
            (Kernel::Store, true) => expression::evaluate::<u64, B>(),
            (Kernel::Totals, false) => expression::evaluate_totals::<u32, B>(),
            (Kernel::Totals, true) => expression::evaluate_totals::<u64, B>(),
            (Kernel::Selection, false) => expression::evaluate_selection::<u32, B>(),
            (Kernel::Selection, true) => expression::evaluate_selection::<u64, B>(),
        };
        Self { formula, count, len: None, instance }
    }

    /// Another formula, on the same machine.
    pub(crate) fn with_formula(&self, formula: Formula<'a>) -> Self {
        Self { formula, ..*self }
    }

    /// The shape of the result.
    pub(crate) fn shape(&self) -> Result<Dims> {
        self.len.map_or_else(|| Graph::new(&self.formula).shape(), |len| Dims::new(&[len]))
    }

    /// The layout that the result would have if it were stored.
    pub(crate) fn layout(&self) -> Result<Layout<'a>> {
        Ok(Layout { count: self.count, ..Layout::rows(1, self.shape()?.len()) })
    }

    /// Repeats the values to fill this `shape`.
    pub(crate) fn broadcast_to(&mut self, shape: Dims) -> Result<()> {
        self.shape()?.broadcast_to(shape.shape())?;
        // A formula has the shape of its sources, so it gets one more that changes no bit.
        let zeros = Formula::index(shape, ElementType::U32).with_word(Operation::And, 0);
        self.formula = self.formula.clone().binary(Operation::Or, zeros);
        Ok(())
    }

    /// An array of this type and its count, as an expression that has this one's shape.
    pub(crate) fn beside(&self, array: Untyped<'a>, element_type: ElementType) -> Result<Self> {
        let formula = Formula::array("input", array.elements, self.shape()?, element_type)?;
        Ok(Self { formula, count: array.count, ..*self })
    }

    /// Enqueues [`store`](Self::store) to new scratch, whose elements have this `size`.
    ///
    /// # Panics
    /// If the formula's values are narrower.
    pub(crate) fn to_scratch(&self, runtime: &dyn Runtime, size: usize) -> Result<Memory> {
        assert!(size.is_power_of_two() && size <= self.formula.element_type.size());
        let mut scratch = runtime.scratch(self.shape()?.len(), size)?;
        // SAFETY: scratch is aligned for any element, and the size is that of one.
        unsafe { self.store(runtime, scratch.span_mut()) }.map(|()| scratch)
    }

    /// Enqueues the evaluation of each position that counts.
    ///
    /// # Safety
    /// `out` has [elements](crate::Element) that are no wider than the formula's values. They get the low bytes.
    pub(crate) unsafe fn store(&self, runtime: &dyn Runtime, mut out: SpanMut) -> Result<()> {
        let formula = self.formula.clone().encoded();
        let program = Compiled::new(self, runtime, &formula)?;
        Error::check_len("out", out.len(), program.len())?;
        runtime.watch(self.count.is_some(), |status| {
            let stored = program.run_earlier_stages(status)?;
            // SAFETY: `out` has an element for each position, no wider than the formula's words.
            unsafe { program.store(program.last(), &stored, out.reborrow(), status) }
        })
    }

    /// Enqueues the totals of the parts of each segment of the result, and hands them to `finish`. The totals of short
    /// segments can be larger than their values, so those go in batches.
    ///
    /// # Safety
    /// The `layout` divides the [result's](Self::layout), and is not ragged. The fusion is that of an aggregate of the
    /// formula's type, whose totals have `total_size` bytes.
    pub(crate) unsafe fn totals(
        &self,
        runtime: &dyn Runtime,
        layout: Layout,
        (fusion, total_size): (Fusion, usize),
        status: Status,
        finish: &mut dyn FnMut(Totals) -> Result<()>,
    ) -> Result<()> {
        let formula = for_fusion(self.formula.clone(), fusion);
        let compiled = Compiled::new(self, runtime, &formula)?;
        let Shape { along, len, .. } = layout.shape;
        let most_bytes = (len / 8)
            .saturating_mul(self.formula.element_type.size())
            .max(LEAST_BATCH_OF_TOTALS_BYTES);
        let line_bytes = fitted_parts(&layout.lines(), along).parts.saturating_mul(total_size);
        let batches = layout.lines_in_batches((most_bytes / line_bytes).max(1))?;
        let stored = compiled.run_earlier_stages(status)?;

        let mut segments = 0..0;
        for &lines in &batches {
            let parts = fitted_parts(&lines, along);
            segments = segments.end..segments.end + parts.lines;
            let own_count = self.count.filter(|_| batches.len() > 1).map(|count| {
                self.count_within(runtime, count, segments.start * along..segments.end * along, len)
            });
            let own_count = own_count.transpose()?;
            let count = own_count.as_ref().map(Memory::span).or(self.count);
            let mut memory =
                runtime.scratch(parts.lines.saturating_mul(parts.parts), total_size)?;

            let positions = Positions { lines, parts, count };
            let Launch { mut call, config, program, domain } =
                compiled.prepare(compiled.last(), &stored, positions, status)?;
            let lent = call.write::<u8>(memory.span_mut())?;
            // SAFETY: the launch was prepared for this kernel, and the scratch has a total for each part.
            unsafe {
                call.launch(
                    &compiled.instance(Kernel::Totals),
                    config,
                    &[&program, &domain, &fusion, &lent],
                )
            }?;
            let layout = Layout { count, ..Layout::rows(parts.lines, along) };
            finish(Totals { memory, parts, layout, segments: segments.clone() })?;
        }
        Ok(())
    }

    /// Enqueues the number of those `positions` that count, in a result that has this `count` and `len`.
    fn count_within(
        &self,
        runtime: &dyn Runtime,
        count: Span<'a>,
        positions: Range<usize>,
        len: usize,
    ) -> Result<Memory> {
        let start = positions.start as u64;
        // The last batch is left to find and report a count that is too large.
        let most = if positions.end < len { positions.len() as u64 } else { u64::MAX };
        let formula = Formula::array("count", count, Dims::new(&[1])?, ElementType::U64)?
            .with_word(Operation::Max, start)
            .with_word(Operation::Subtract, start)
            .with_word(Operation::Min, most);
        Self { formula, count: None, len: None, ..*self }.to_scratch(runtime, size_of::<u64>())
    }

    /// The evaluator for a selection of this one's values where `mask` is set. The two broadcast together.
    pub(crate) fn keeping(self, mask: Formula<'a>) -> Self {
        // This step leaves the value in the accumulator, and the mask at hand.
        Self { formula: self.formula.encoded().binary(Operation::Hold, mask), ..self }
    }

    /// Enqueues the selection. If `out` starts with some that were kept `before`, it goes after those, and counts them.
    ///
    /// # Safety
    /// This is the result of [`keeping`](Self::keeping), and `out` has elements of the values' type.
    pub(crate) unsafe fn select(
        &self,
        runtime: &dyn Runtime,
        mut out: SpanMut,
        before: Option<Span>,
        kept: SpanMut,
    ) -> Result<()> {
        let mut kept = kept.slot("count")?;
        let compiled = Compiled::new(self, runtime, &self.formula)?;
        let (whole, size) = (compiled.as_one_line(compiled.last()), out.element_size() as u32);
        let tiles = whole.parts.config(THREADS).grid[0];
        let mut look_back =
            runtime.look_back_scratch(expression::look_back_len(tiles.min(MOST_TILES)))?;
        runtime.watch(self.count.is_some() || out.len() < compiled.len(), |status| {
            let (stored, mut earlier) = (compiled.run_earlier_stages(status)?, None);
            for first_tile in (0..tiles).step_by(MOST_TILES as usize) {
                // Each launch but the last hands its count to the next.
                let is_last = tiles - first_tile <= MOST_TILES;
                let mut so_far =
                    (!is_last).then(|| runtime.scratch(1, size_of::<u64>())).transpose()?;
                let Launch { mut call, mut config, program, domain } =
                    compiled.prepare(compiled.last(), &stored, whole, status)?;
                config.grid[0] = MOST_TILES.min(tiles - first_tile);
                let compaction = Compaction {
                    look_back: call.atomics(look_back.span_mut())?,
                    out: call.write(out.reborrow())?,
                    earlier: call.read_optional(earlier.as_ref().map(Memory::span).or(before))?,
                    kept: call.write(so_far.as_mut().map_or(kept.reborrow(), Memory::span_mut))?,
                    size,
                    first_tile,
                };
                // SAFETY: the launch was prepared for this kernel and for one line, and so was the look-back.
                unsafe {
                    call.launch(
                        &compiled.instance(Kernel::Selection),
                        config,
                        &[&program, &domain, &compaction],
                    )
                }?;
                earlier = so_far;
            }
            Ok(())
        })
    }

    /// Enqueues the search for the first position at which the formula, which is a mask, is set. `found` is one `u64`
    /// of all ones. It gets that position, or else the number of positions that count.
    pub(crate) fn find_first<B: Backend>(
        &self,
        runtime: &dyn Runtime,
        mut found: SpanMut,
    ) -> Result<()> {
        let compiled = Compiled::new(self, runtime, &self.formula)?;
        let kernel = match compiled.word_size {
            8 => expression::evaluate_first::<u64, B>(),
            _ => expression::evaluate_first::<u32, B>(),
        };
        runtime.watch(self.count.is_some(), |status| {
            let (stored, whole) =
                (compiled.run_earlier_stages(status)?, compiled.as_one_line(compiled.last()));
            let Launch { mut call, mut config, program, domain } =
                compiled.prepare(compiled.last(), &stored, whole, status)?;
            // A block that started late would come to early tiles after later ones were done.
            let resident = runtime
                .card()
                .resident_blocks(config.shared_bytes as usize)
                .min(blocks(compiled.word_size) - 1);
            config.grid[0] = config.grid[0].clamp(1, (resident * runtime.processors()) as u32);
            let found = call.atomics::<DeviceAtomicU64>(found.reborrow())?;
            // SAFETY: the launch was prepared for one line, and the kernel takes any number of blocks.
            unsafe { call.launch(&kernel, config, &[&program, &domain, &found]) }
        })
    }
}

/// The parts in which to reduce lines of this length. A lane past the end of its line costs as much as any other, so
/// a team shrinks while it would leave over a fifth of its positions empty.
fn fitted_parts(lines: &Lines, len: usize) -> LineParts {
    let mut parts =
        LineParts::new(lines, len, LineParts::team_for(lines).max(Domain::LEAST_TEAM), 1);
    while parts.team as usize > LEAST_FITTED_TEAM && parts.parts * parts.part_len() - len > len / 4
    {
        parts = LineParts::new(lines, len, parts.team as usize / 2, 1);
    }
    parts
}

/// The values of a formula, as the fused aggregate takes them.
fn for_fusion(formula: Formula, fusion: Fusion) -> Formula {
    let element = formula.element_type;
    let spare_bits = 8 * (fusion.native.size().saturating_sub(element.size())) as u64;
    match fusion.aggregate {
        // A ranking expects a narrow element at the top of its word.
        Fused::Highest if spare_bits > 0 => {
            formula.encoded().with_word(Operation::ShiftLeft, spare_bits)
        }
        Fused::Highest | Fused::Truth => formula.encoded(),
        // A narrow integer is oriented as its own bits, with zeros above them.
        Fused::FirstBest if element.kind() == Kind::Signed && spare_bits > 0 => {
            formula.with_word(Operation::And, u64::from(u32::MAX) >> spare_bits)
        }
        _ => formula.cast(fusion.native),
    }
}
