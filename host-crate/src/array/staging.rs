//! Segments whose elements are not adjacent, by way of rows in scratch.
//!
//! The kernels of segments load and store runs of adjacent elements. For any other layout a plan copies its input to
//! rows, runs on those, and copies its results to their places.

use super::axis::check_disjoint;
use super::{Array, Layout};
use crate::Result;
use crate::runtime::{Memory, Runtime, Span, SpanMut};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::transpose::{self, TileGrid};
use warpwright_kernels::array::{Erased, Shape, Strides};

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

    /// Enqueues a copy of an array of this `shape`.
    ///
    /// # Safety
    /// Both spans have [elements](crate::Element) of one size, and every place that their strides reach. In the output
    /// no two elements share a place.
    pub unsafe fn copy(
        self,
        runtime: &dyn Runtime,
        shape: Shape,
        (input, from): (Span, Strides),
        (out, to): (SpanMut, Strides),
    ) -> Result<()> {
        let (kernel, (tiles, config)) =
            (self.0(input.element_size()), TileGrid::new(shape, from, to));
        let mut call = runtime.begin()?;
        let (input, out) = (call.read::<Erased>(input)?, call.write::<Erased>(out)?);
        // SAFETY: the launch is that of the tiles, and the caller vouches for the places.
        unsafe { call.launch(&kernel, config, &[&tiles, &input, &out]) }
    }
}

/// The copies for one layout.
#[derive(Clone, Copy)]
pub(crate) struct Staging<'a> {
    runtime: &'a dyn Runtime,
    transposer: Transposer,
    shape: Shape,
    strides: Strides,
}

impl Layout<'_> {
    /// The copies that a plan needs if its kernels can read rows with gaps between them, or `None` if these are such
    /// rows.
    pub fn staging_unless_rows<'a>(&self, runtime: &'a dyn Runtime) -> Option<Staging<'a>> {
        let Strides { outer, along, .. } = self.strides;
        self.staging_unless_dense_rows(runtime)
            .filter(|_| self.shape.inner != 1 || along != 1 || outer < 0)
    }

    /// The copies that a plan needs if its kernels can read only rows with no gaps, or `None` if these are such rows.
    pub fn staging_unless_dense_rows<'a>(&self, runtime: &'a dyn Runtime) -> Option<Staging<'a>> {
        Some(Staging {
            runtime,
            transposer: self.transposer?,
            shape: self.shape,
            strides: self.strides,
        })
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
    /// The layout of the rows.
    pub fn rows(self) -> Layout<'static> {
        Layout::rows(self.shape.segments(), self.shape.along)
    }

    /// Enqueues a copy of an input to rows.
    ///
    /// # Safety
    /// It has [elements](crate::Element), and is as long as the input that the layout was made for.
    pub unsafe fn read(self, input: Span) -> Result<Memory> {
        let mut rows = self.runtime.scratch(self.shape.len, input.element_size())?;
        let to = (rows.span_mut(), Strides::by_rows(self.shape));
        // SAFETY: the layout's strides were checked against that length, and rows give each element its own place.
        unsafe { self.transposer.copy(self.runtime, self.shape, (input, self.strides), to) }?;
        Ok(rows)
    }

    /// Rows for an output that has `along` results for each segment.
    pub fn results(self, out: SpanMut<'a>, along: usize) -> Result<StagedOutput<'a>> {
        let shape = Shape { along, len: self.shape.segments() * along, ..self.shape };
        Self { shape, strides: Strides::dense(shape), ..self }.output(out)
    }

    /// Rows for an output that has a result for each element. If it `is_in_place`, that goes where the element was.
    pub fn one_to_one(self, out: SpanMut<'a>, is_in_place: bool) -> Result<StagedOutput<'a>> {
        if !is_in_place {
            return self.results(out, self.shape.along);
        }
        check_disjoint(self.shape, self.strides)?;
        self.output(out)
    }

    fn output(self, out: SpanMut<'a>) -> Result<StagedOutput<'a>> {
        let is_rows = self.shape.inner == 1
            && self.strides == Strides::dense(self.shape)
            && out.len() == self.shape.len;
        let rows = (!is_rows)
            .then(|| self.runtime.scratch(self.shape.len, out.element_size()))
            .transpose()?;
        Ok(StagedOutput { staging: self, out, rows })
    }
}

/// An output that a plan writes as rows.
pub(crate) struct StagedOutput<'a> {
    staging: Staging<'a>,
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
        let Staging { runtime, transposer, shape, strides } = self.staging;
        let Some(rows) = self.rows else { return Ok(()) };
        // SAFETY: the strides are dense, or are the input's and have been checked for overlap.
        unsafe {
            transposer.copy(
                runtime,
                shape,
                (rows.span(), Strides::by_rows(shape)),
                (self.out, strides),
            )
        }
    }
}
