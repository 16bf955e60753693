//! The plan of a scan: one launch for a flat array or for rows, and a few for ragged segments or strided lines.

use crate::array::{Layout, Transform};
use crate::primitives::schedule::Scheduler;
use crate::runtime::{Call, InOut, Runtime, Span, Status};
use crate::{Axis, Result};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{AnyArgument, Instance};
use warpwright_kernels::algorithms::line_parts::LineParts;
use warpwright_kernels::algorithms::scan::strided::{self, LEVELS_IN_PASS, Pass, Routes};
use warpwright_kernels::algorithms::scan::{self, Arguments, tiles};
use warpwright_kernels::algorithms::tasks::Quota;
use warpwright_kernels::algorithms::tiling::Tiling;
use warpwright_kernels::array::{Erased, Shape};
use warpwright_kernels::operator::Aggregate;
use warpwright_kernels::tuning::scan::{FEW_TILES, run_len};
use warpwright_kernels::tuning::strided::{SCAN_RUNS, THREADS};

/// Whether an output takes in the input at its own position.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Inclusive,
    Exclusive,
}

/// The plan of a scan: an aggregate, and the instances of the kernels for it.
pub struct Scanner {
    aggregate: Box<dyn AnyArgument>,
    total_size: usize,
    tiling: Tiling,
    scan_flat: Instance,
    small_tiling: Tiling,
    /// The kernel for small tiles of a flat array. A user's operator has none.
    scan_small_flat: Option<Instance>,
    of_segments: Option<SegmentKernels>,
}

/// What only rows and segments need.
pub(crate) struct SegmentKernels {
    pub scan_short: Instance,
    pub scan_tiles: Instance,
    pub scan_small_rows: Option<Instance>,
    pub scan_strided: Instance,
    pub scheduler: Scheduler,
}

impl Scanner {
    /// The plan for flat arrays. `scan_flat` scans elements of type `T` by an `A`.
    pub(crate) fn new<A: Aggregate<T>, T>(aggregate: A, scan_flat: Instance) -> Self {
        Self {
            aggregate: Box::new(aggregate),
            total_size: size_of::<A::Total>(),
            tiling: scan::tiling::<A, T>(),
            scan_flat,
            small_tiling: scan::small_tiling::<A, T>(),
            scan_small_flat: None,
            of_segments: None,
        }
    }

    /// The same plan, with a `kernel` for small tiles of the same types.
    pub(crate) fn with_small_tiles(self, kernel: Instance) -> Self {
        Self { scan_small_flat: Some(kernel), ..self }
    }

    /// The plan for any layout. The instances are for the same types.
    pub(crate) fn with_segments(self, kernels: SegmentKernels) -> Self {
        Self { of_segments: Some(kernels), ..self }
    }

    /// # Safety
    /// The instances are those for these arrays, and unless the layout is flat they include those for segments.
    pub(super) unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        mut arrays: Transform,
        kind: Kind,
    ) -> Result<()> {
        let (layout, shape) = (arrays.layout, arrays.layout.shape);
        if layout.is_empty() {
            return Ok(());
        }
        if let Some((axis, transposer)) = layout.strided
            && (arrays.data.is_in_place() || !layout.is_rows())
        {
            let InOut { input, mut out } = arrays.data;
            let (dense, size) = (axis.of_output(false)?, out.element_size());
            // If the output has rows, their kernels more than repay a copy to it.
            if let Some(input) = input.filter(|input| input.element_size() == size)
                && dense.row_stride().is_some()
            {
                // SAFETY: the axis was checked against the input, and the output has the elements of its shape.
                unsafe {
                    transposer.copy(runtime, (input, axis.dims()), (out.reborrow(), dense.dims()))
                }?;
                let rows =
                    Transform { data: InOut { input: None, out }, layout: Layout::dense(shape) };
                // SAFETY: the rows have the elements of the input, and the size of the outputs.
                return unsafe { self.run(runtime, rows, kind) };
            }
            // SAFETY: the caller vouches for the instances, and the arrays are those of this axis.
            return unsafe { self.along_lines(runtime, InOut { input, out }, axis, kind) };
        }
        let run = run_len(arrays.data.source().element_size(), arrays.data.out.element_size());
        let limits = scan::limits(self.tiling, shape, run);
        let small_tiles = self.small_tiles_for(shape, limits.short);
        let is_short = shape.along <= limits.short && small_tiles.is_none();
        let of_segments = self.of_segments.as_ref().filter(|_| !shape.is_flat() || is_short);
        let has_long = of_segments.is_none() || !is_short;
        // A count can cut a long row down to a short one.
        let has_short = !has_long || (layout.depends_on_device() && small_tiles.is_none());
        let (tiling, scan_tiles) = match (small_tiles, of_segments) {
            (Some(kernel), _) => (self.small_tiling, kernel),
            (None, Some(kernels)) => (self.tiling, &kernels.scan_tiles),
            (None, None) => (self.tiling, &self.scan_flat),
        };
        // All memory comes first, so that a lack of it leaves the output as it was.
        let (tiles_config, words) = tiles::config(tiling, shape, limits);
        let mut look_back = has_long.then(|| runtime.look_back_scratch(words)).transpose()?;

        runtime.watch(layout.depends_on_device(), |status| {
            let mut lists = None;
            if let Some(SegmentKernels { scan_short, scheduler, .. }) =
                of_segments.filter(|_| has_short)
            {
                let lists = lists.insert(scheduler.list(
                    runtime,
                    layout,
                    limits,
                    self.tiling.tile_len(),
                    status,
                )?);
                let (quota, config) = Quota::new(shape, run);
                let mut call = runtime.begin()?;
                let arguments = lend(&mut call, &mut arrays, lists.span(), kind, status)?;
                // SAFETY: the launch, the quota and the lists are those of this layout.
                unsafe {
                    call.launch(scan_short, config, &[&*self.aggregate, &arguments, &quota])
                }?;
            }
            let Some(look_back) = &mut look_back else { return Ok(()) };
            let mut call = runtime.begin()?;
            let lists = lists.as_ref().map_or(Span::EMPTY, |lists| lists.span());
            let arguments = lend(&mut call, &mut arrays, lists, kind, status)?;
            let look_back = call.atomics::<DeviceAtomicU64>(look_back.span_mut())?;
            // SAFETY: the launch, the look-back and the lists are those of this layout.
            unsafe {
                call.launch(scan_tiles, tiles_config, &[&*self.aggregate, &arguments, &look_back])
            }
        })
    }

    /// The kernel for small tiles, if there is one and they suit `shape`.
    fn small_tiles_for(&self, shape: Shape, longest_short: usize) -> Option<&Instance> {
        let (small, large) = (self.small_tiling.tile_len(), self.tiling.tile_len());
        let kernel = match &self.of_segments {
            _ if shape.is_ragged() => None,
            // A warp is quicker than a block for up to one of its turns.
            Some(_) if 2 * shape.along <= longest_short => None,
            Some(kernels) if !shape.is_flat() => kernels.scan_small_rows.as_ref(),
            _ => self.scan_small_flat.as_ref(),
        };
        let are_few = shape.outer * self.tiling.tiles(shape.along) <= FEW_TILES;
        // One large tile is quicker than two small ones, which need a look-back.
        let fits_one_large = large == 2 * small && (small + 1..=large).contains(&shape.along);
        let fits_one_small = (longest_short + 1..=small).contains(&shape.along);
        kernel.filter(|_| fits_one_small || (are_few && !fits_one_large))
    }

    /// # Safety
    /// The instances are those for these arrays, and include those for segments. The input has every place of `axis`.
    /// An output of its own has the elements of that shape.
    unsafe fn along_lines(
        &self,
        runtime: &dyn Runtime,
        mut data: InOut,
        axis: Axis,
        kind: Kind,
    ) -> Result<()> {
        let kernel =
            &self.of_segments.as_ref().expect("an axis comes with its kernels").scan_strided;
        let (input, along) = (axis.lines(), axis.shape().along);
        let out = axis.of_output(data.is_in_place())?.lines();
        let parts = LineParts::new(&input, along, 1, SCAN_RUNS);
        // No part comes after the last, so the trees leave it out.
        let earlier = LineParts { parts: parts.parts - 1, ..parts };
        let routes = Routes { input, out, trees: earlier.totals() };
        let mut trees = runtime.scratch(earlier.lines * earlier.parts, self.total_size)?;

        let mut launch = |pass, parts: LineParts, height| {
            let mut call = runtime.begin()?;
            let (input, out) = call.read_write(&mut data)?;
            let arguments = strided::Arguments::<Erased, Erased, Erased> {
                input,
                out,
                trees: call.write(trees.span_mut())?,
                along,
                parts,
                height,
                pass,
                is_exclusive: kind == Kind::Exclusive,
            };
            // SAFETY: the passes below come in turn, each with its own parts, and the output has no overlap.
            unsafe {
                call.launch(kernel, parts.config(THREADS), &[&*self.aggregate, &routes, &arguments])
            }
        };
        launch(Pass::Upsweep, earlier, 0)?;
        let mut height = 0;
        while earlier.parts >> height > 1 {
            let runs = (earlier.parts >> height).div_ceil(1 << LEVELS_IN_PASS);
            launch(Pass::Tree, LineParts { parts: runs, ..parts }, height)?;
            height += LEVELS_IN_PASS;
        }
        launch(Pass::Downsweep, parts, 0)
    }
}

fn lend<'a>(
    call: &mut Call<'a>,
    arrays: &'a mut Transform,
    lists: Span<'a>,
    kind: Kind,
    status: Status<'a>,
) -> Result<Arguments<Erased, Erased>> {
    let layout = arrays.layout.lend(call, status)?;
    let is_in_place = arrays.data.is_in_place();
    let (input, out) = call.read_write(&mut arrays.data)?;
    Ok(Arguments {
        input,
        out,
        layout,
        lists: call.read(lists)?,
        is_exclusive: kind == Kind::Exclusive,
        is_in_place,
    })
}
