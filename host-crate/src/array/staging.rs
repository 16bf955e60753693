//! Segments whose elements are not adjacent, by way of rows in scratch.
//!
//! Sorts, selections by rank and histograms load and store runs of adjacent elements. For any other layout their plans
//! copy the input to rows, run on those, and copy the results to their places.

use super::{Array, Axis, Dims, Layout};
use crate::Result;
use crate::runtime::{Memory, Runtime, Span, SpanMut};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::transpose::{self, Direction, Transposition};
use warpwright_kernels::array::Erased;
use warpwright_kernels::tuning::transpose::{BATCHES, LEAST_BATCH_LEN};

/// The kernel that copies between two arrangements, for elements of each size.
#[derive(Clone, Copy)]
pub(crate) struct Transposer(fn(usize) -> Instance);

impl Transposer {
    pub fn new<B: crate::Backend>() -> Self {
        Self(|element_size| match element_size {
            1 => transpose::transpose::<u8, B>(),
            2 => transpose::transpose::<u16, B>(),
            4 => transpose::transpose::<u32, B>(),
            8 => transpose::transpose::<u64, B>(),
            _ => unreachable!("an element has 1, 2, 4 or 8 bytes"),
        })
    }

    /// Enqueues a copy from one view to another of the same shape.
    ///
    /// # Safety
    /// Both spans have [elements](crate::Element) of one size, and every place of their views. In the output no two
    /// elements share a place.
    pub unsafe fn copy(
        self,
        runtime: &dyn Runtime,
        (input, from): (Span, Dims),
        (out, to): (SpanMut, Dims),
    ) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let axes = from.extents().zip(to.extents());
        let axes =
            axes.map(|(from, to)| Direction { len: from.len, from: from.stride, to: to.stride });
        let (transposition, config) = Transposition::new(from.first(), to.first(), axes);
        let kernel = self.0(input.element_size());
        let mut call = runtime.begin()?;
        let (input, out) = (call.read::<Erased>(input)?, call.write::<Erased>(out)?);
        // SAFETY: the launch is that of the transposition, and the caller vouches for the places.
        unsafe { call.launch(&kernel, config, &[&transposition, &input, &out]) }
    }
}

/// The copies for one layout, for one [batch](Self::batches) of its segments, or for one [piece](Self::pieces) of each.
#[derive(Clone, Copy)]
pub(crate) struct Staging<'a> {
    runtime: &'a dyn Runtime,
    transposer: Transposer,
    /// All the segments of the input.
    whole: Axis,
    batch: Option<Batch>,
}

/// A range of one of the input's axes.
#[derive(Clone, Copy)]
struct Batch {
    axis: usize,
    start: usize,
    end: usize,
}

impl Layout<'_> {
    /// The copies that a plan needs if its kernels can read rows with gaps between them, or `None` if these are such
    /// rows.
    pub fn staging_unless_rows<'a>(&self, runtime: &'a dyn Runtime) -> Option<Staging<'a>> {
        self.staging_unless_dense_rows(runtime).filter(|_| !self.is_rows())
    }

    /// The copies that a plan needs if its kernels can read only rows with no gaps, or `None` if these are such rows.
    pub fn staging_unless_dense_rows<'a>(&self, runtime: &'a dyn Runtime) -> Option<Staging<'a>> {
        let (whole, transposer) = self.strided?;
        Some(Staging { runtime, transposer, whole, batch: None })
    }
}

impl<'a> Array<'a> {
    /// The array itself if its segments are runs of adjacent elements, and otherwise a `copy` of it as rows.
    ///
    /// # Safety
    /// It has [elements](crate::Element), and its layout was made for them.
    pub unsafe fn in_rows(
        self,
        runtime: &dyn Runtime,
        copy: &'a mut Option<Memory>,
    ) -> Result<Self> {
        let Some(staging) = self.layout.staging_unless_rows(runtime) else { return Ok(self) };
        // SAFETY: the caller vouches for the elements and the layout.
        let rows = copy.insert(unsafe { staging.read(self.elements) }?);
        Ok(Self { elements: rows.span(), layout: staging.rows() })
    }
}

impl<'a> Staging<'a> {
    /// The same copies, for a few segments at a time. The rows of one batch take little scratch.
    pub fn batches(self) -> impl Iterator<Item = Self> {
        let batches = (self.whole.dims().len() / LEAST_BATCH_LEN).clamp(1, BATCHES);
        let cut = self.whole.axis_to_cut(batches);
        let len = cut.map_or(1, |axis| self.whole.dims().shape()[axis]);
        let step = len.div_ceil(batches).max(1);
        (0..len).step_by(step).map(move |start| {
            let batch = cut.map(|axis| Batch { axis, start, end: len.min(start + step) });
            Self { batch, ..self }
        })
    }

    /// If the segments are long and are too few for batches: the copies for a piece of all segments at a time, in order.
    /// The pieces have about one length. A plan joins their results, and writes those through the whole.
    pub fn pieces(self) -> Option<Vec<Self>> {
        let (dims, axis) = (self.whole.dims(), self.whole.slowest_spanned()?);
        let lengths = dims.shape();
        let batches = self.whole.axis_to_cut(BATCHES).map_or(1, |kept| lengths[kept]);
        let pieces = lengths[axis].min(BATCHES).min(dims.len() / LEAST_BATCH_LEN);
        let piece = |number| {
            let [start, end] = [number, number + 1].map(|cut| lengths[axis] * cut / pieces);
            Self { batch: Some(Batch { axis, start, end }), ..self }
        };
        let suits = (1..pieces).contains(&batches) && self.whole.shape().along > LEAST_BATCH_LEN;
        suits.then(|| (0..pieces).map(piece).collect())
    }

    /// The layout of the rows.
    pub fn rows(self) -> Layout<'static> {
        let shape = self.share_of(self.whole).shape();
        Layout::rows(shape.segments(), shape.along)
    }

    /// Enqueues a copy between two other arrays.
    ///
    /// # Safety
    /// As for [`Transposer::copy`].
    pub unsafe fn copy(self, from: (Span, Dims), to: (SpanMut, Dims)) -> Result<()> {
        // SAFETY: the obligations are the same.
        unsafe { self.transposer.copy(self.runtime, from, to) }
    }

    /// Enqueues a copy of an input to rows.
    ///
    /// # Safety
    /// It has [elements](crate::Element), and is as long as the input that the layout was made for.
    pub unsafe fn read(self, input: Span) -> Result<Memory> {
        let lines = self.share_of(self.whole);
        let mut rows = self.runtime.scratch(lines.dims().len(), input.element_size())?;
        let to = (rows.span_mut(), lines.as_rows());
        // SAFETY: the layout's strides were checked against that length, and rows give each element its own place.
        unsafe { self.transposer.copy(self.runtime, (input, lines.dims()), to) }?;
        Ok(rows)
    }

    /// Rows for an output that has `along` results for each segment.
    pub fn results(self, out: SpanMut<'a>, along: usize) -> Result<StagedOutput<'a>> {
        self.output(out, self.whole.of_results(along)?)
    }

    /// Rows for an output that has a result for each element. If it `is_in_place`, that goes where the element was.
    pub fn one_to_one(self, out: SpanMut<'a>, is_in_place: bool) -> Result<StagedOutput<'a>> {
        self.output(out, self.whole.of_output(is_in_place)?)
    }

    fn output(self, out: SpanMut<'a>, whole: Axis) -> Result<StagedOutput<'a>> {
        let lines = self.share_of(whole);
        let len = lines.dims().len();
        let is_rows = lines.row_stride() == Some(lines.shape().along) && out.len() == len;
        let rows = (!is_rows).then(|| self.runtime.scratch(len, out.element_size())).transpose()?;
        Ok(StagedOutput { staging: self, lines, out, rows })
    }

    /// This batch's segments, in an array that has one for each of the input's.
    fn share_of(self, whole: Axis) -> Axis {
        self.batch.map_or(whole, |Batch { axis, start, end }| whole.slice(axis, start..end))
    }
}

/// An output that a plan writes as rows.
pub(crate) struct StagedOutput<'a> {
    staging: Staging<'a>,
    /// Where the rows go in `out`.
    lines: Axis,
    out: SpanMut<'a>,
    /// `None` if the output is rows already.
    rows: Option<Memory>,
}

impl StagedOutput<'_> {
    pub fn rows(&mut self) -> SpanMut<'_> {
        match &mut self.rows {
            Some(rows) => rows.span_mut(),
            None => self.out.reborrow(),
        }
    }

    /// Enqueues a copy of the rows to their places.
    ///
    /// # Safety
    /// The output has [elements](crate::Element). In place it is the layout's input, and otherwise it has a place for
    /// each result.
    pub unsafe fn finish(self) -> Result<()> {
        let Self { staging: Staging { runtime, transposer, .. }, lines, out, rows } = self;
        let Some(rows) = rows else { return Ok(()) };
        // SAFETY: the strides are dense, or are the input's and have been checked for overlap.
        unsafe { transposer.copy(runtime, (rows.span(), lines.as_rows()), (out, lines.dims())) }
    }
}
