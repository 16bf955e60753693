//! Transpose and matrix product.

use crate::array::{Transposer, span_mut};
use crate::runtime::{Runtime, Span, SpanMut};
use crate::{Backend, Buffer, Device, Dims, Element, Error, Input, Output, Real, Result, Rows};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::matmul::{self, Dimensions};
use warpwright_kernels::array::Erased;
use warpwright_kernels::tuning::matmul::{ADDED_PANELS, PANEL_BYTES, TILE_ROWS};

/// # Matrices
///
/// The rows of a matrix lie one after another.
impl<B: Backend> Device<B> {
    /// The matrix whose rows are the columns of `input`, which has this `shape`.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.transpose(b"abcdef", Rows::new(2, 3))?)?, b"adbecf");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] unless `input` has the elements of `shape`.
    pub fn transpose<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        shape: Rows,
    ) -> Result<Buffer<T, B>> {
        self.produce(input.view().len(), |out| self.transpose_into(input, shape, out))
    }

    /// Enqueues [`transpose`](Self::transpose).
    ///
    /// # Errors
    /// Those of `transpose`, and [`Error::LengthMismatch`] if the lengths differ.
    pub fn transpose_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        shape: Rows,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        shape.shape(input.view().len())?;
        self.transpose_each_into(input, 1, shape, out)
    }

    /// Enqueues a transpose of each of some `matrices`, which lie one after another.
    pub(crate) fn transpose_each_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        matrices: usize,
        shape: Rows,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, out) = (input.view().span, span_mut(out));
        let len = matrices.saturating_mul(shape.count).saturating_mul(shape.width);
        Error::check_len("input", input.len(), len)?;
        Error::check_len("out", out.len(), len)?;
        if len == 0 {
            return Ok(());
        }
        let transposed = Dims::new(&[matrices, shape.count, shape.width])?.permute(&[0, 2, 1])?;
        // SAFETY: both buffers have the elements of the matrices, and neither arrangement has gaps or overlaps.
        unsafe {
            Transposer::new::<B>().copy(
                self.runtime(),
                (input, transposed),
                (out, transposed.dense()),
            )
        }
    }

    /// The product of two matrices, each given with its shape.
    ///
    /// Each element is made of short chains of fused multiply-adds in full precision. The tree that joins them
    /// depends on the inner dimension alone, so the bits are the same on every device. It uses no tensor cores:
    /// for those, call cuBLAS.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// let (a, b) = ([1.0f32, 2.0, 3.0, 4.0], [10.0, 1.0]);
    /// let product = device.matmul((&a, Rows::new(2, 2)), (&b, Rows::new(2, 1)))?;
    /// assert_eq!(device.download(&product)?, [12.0, 34.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::RowsMismatch`] unless each input has the elements of its shape, and [`Error::InnerMismatch`] unless
    /// `a` has as many columns as `b` has rows.
    pub fn matmul<T: Real>(
        &self,
        a: (&(impl Input<T, B> + ?Sized), Rows),
        b: (&(impl Input<T, B> + ?Sized), Rows),
    ) -> Result<Buffer<T, B>> {
        let Dimensions { rows, columns, .. } =
            Factors { a: a.0.view().span, b: b.0.view().span }.dimensions(a.1, b.1)?;
        self.produce(rows.saturating_mul(columns), |out| self.matmul_into(a, b, out))
    }

    /// Enqueues [`matmul`](Self::matmul).
    ///
    /// # Errors
    /// Those of `matmul`, and [`Error::LengthMismatch`] unless `out` has the elements of the product.
    pub fn matmul_into<T: Real>(
        &self,
        (a, a_shape): (&(impl Input<T, B> + ?Sized), Rows),
        (b, b_shape): (&(impl Input<T, B> + ?Sized), Rows),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let plan = MatmulPlan {
            multiply: matmul::matmul::<T, B>(),
            add_panels: matmul::add_panels::<T, B>(),
        };
        let factors = Factors { a: a.view().span, b: b.view().span };
        let dimensions = factors.dimensions(a_shape, b_shape)?;
        // SAFETY: the instances are for these elements, and the dimensions are those of the factors.
        unsafe { plan.run(self.runtime(), dimensions, factors, span_mut(out)) }
    }
}

/// The inputs of a product `a b`.
#[derive(Clone, Copy)]
struct Factors<'a> {
    a: Span<'a>,
    b: Span<'a>,
}

impl Factors<'_> {
    /// The dimensions of the product, if the factors have these shapes and those have a product.
    fn dimensions(self, a: Rows, b: Rows) -> Result<Dimensions> {
        a.shape(self.a.len())?;
        b.shape(self.b.len())?;
        match a.width == b.count {
            true => Ok(Dimensions { rows: a.count, inner: a.width, columns: b.width }),
            false => Err(Error::InnerMismatch { columns: a.width, rows: b.count }),
        }
    }
}

/// The plan of a matrix product.
///
/// Its methods all have one safety condition: the instances are for the elements of their arrays, and any factors
/// have the dimensions that are given with them.
struct MatmulPlan {
    multiply: Instance,
    add_panels: Instance,
}

impl MatmulPlan {
    /// # Safety
    /// As for [the plan](Self).
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        dimensions: Dimensions,
        factors: Factors,
        mut out: SpanMut,
    ) -> Result<()> {
        let Dimensions { rows, inner, columns } = dimensions;
        Error::check_len("out", out.len(), rows.saturating_mul(columns))?;
        if dimensions.panels() == 1 || out.len() == 0 {
            // SAFETY: `out` is the matrix of the only panel, or no panel has any elements.
            return unsafe { self.multiply(runtime, dimensions, factors, out) };
        }
        // Each panel writes a matrix of its own, so a large product is made one band of rows at a time.
        let fitting = PANEL_BYTES / (dimensions.panels() * columns * out.element_size());
        let band = (fitting / TILE_ROWS).max(1) * TILE_ROWS;
        for top in (0..rows).step_by(band) {
            let bottom = rows.min(top + band);
            let of_band = Dimensions { rows: bottom - top, ..dimensions };
            let factors = Factors { a: factors.a.slice(top * inner..bottom * inner)?, ..factors };
            let out = out.reborrow().slice(top * columns..bottom * columns)?;
            // SAFETY: `a` and `out` have been cut to the rows of the band.
            unsafe { self.multiply_by_panels(runtime, of_band, factors, out) }?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [the plan](Self). `out` has the elements of the product.
    unsafe fn multiply_by_panels(
        &self,
        runtime: &dyn Runtime,
        dimensions: Dimensions,
        factors: Factors,
        out: SpanMut,
    ) -> Result<()> {
        let (len, size) = (out.len(), out.element_size());
        let add = |panels: Span, sums: SpanMut| {
            let config = matmul::add_panels_config(sums.len());
            let mut call = runtime.begin()?;
            let (panels, sums) = (call.read::<Erased>(panels)?, call.write::<Erased>(sums)?);
            // SAFETY: the kernel is safe, and the scratch has the elements of the instance.
            unsafe { call.launch(&self.add_panels, config, &[&len, &panels, &sums]) }
        };
        let mut count = dimensions.panels();
        let mut panels = runtime.scratch(count * len, size)?;
        // SAFETY: the scratch has a matrix for each panel.
        unsafe { self.multiply(runtime, dimensions, factors, panels.span_mut()) }?;
        while count > ADDED_PANELS {
            count = count.div_ceil(ADDED_PANELS);
            let mut fewer = runtime.scratch(count * len, size)?;
            add(panels.span(), fewer.span_mut())?;
            panels = fewer;
        }
        add(panels.span(), out)
    }

    /// # Safety
    /// As for [the plan](Self). `out` has a matrix for each panel.
    unsafe fn multiply(
        &self,
        runtime: &dyn Runtime,
        dimensions: Dimensions,
        factors: Factors,
        out: SpanMut,
    ) -> Result<()> {
        let config = dimensions.config(out.element_size());
        let mut call = runtime.begin()?;
        let (a, b) = (call.read::<Erased>(factors.a)?, call.read::<Erased>(factors.b)?);
        let out = call.write::<Erased>(out)?;
        // SAFETY: the launch is that of the dimensions, and the caller vouches for the three lengths.
        unsafe { call.launch(&self.multiply, config, &[&dimensions, &a, &b, &out]) }
    }
}
