//! Transpose and matrix product.

use crate::{
    Backend, Buffer, Device, Element, Error, Input, Output, Real, Result, Rows, View, ViewMut,
};
use warpwright_kernels::{matmul, transpose};

/// The most scratch for the panels of a product, unless one tile's height of rows needs more.
const PANEL_BYTES: usize = 256 << 20;

/// Matrices, whose rows lie one after another.
impl<B: Backend> Device<B> {
    /// The matrix whose rows are the columns of `input`, which has this `shape`.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.transpose(b"abcdef", Rows::new(2, 3))?)?, b"adbecf");
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn transpose<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        shape: Rows,
    ) -> Result<Buffer<T, B>> {
        self.produce(input.view().len(), |out| self.transpose_into(input, shape, out))
    }

    /// Enqueues [`transpose`](Self::transpose).
    pub fn transpose_into<T: Element>(
        &self,
        input: &(impl Input<T, B> + ?Sized),
        shape: Rows,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (input, mut out) = (input.view().cast::<T::Bits>(), out.view_mut().cast());
        shape.cut(input.len())?;
        Error::check_len("out", out.len(), input.len())?;
        let (shape, config) = transpose::Shape::new(shape.count, shape.width);
        // SAFETY: the launch and the buffers are those of the shape.
        unsafe { transpose::transpose(self, config, shape, &input, &mut out) }
    }

    /// The product of two matrices, each given with its shape.
    ///
    /// Each element is made of short chains of fused multiply-adds in full precision. The tree that joins them
    /// depends on the inner dimension alone, so the bits are the same on every device. It uses no tensor cores: for those, call cuBLAS.
    ///
    /// ```
    /// # use warpwright::Rows;
    /// # let device = warpwright::Cpu::new();
    /// let (a, b) = ([1.0f32, 2.0, 3.0, 4.0], [10.0, 1.0]);
    /// let product = device.matmul((&a, Rows::new(2, 2)), (&b, Rows::new(2, 1)))?;
    /// assert_eq!(device.download(&product)?, [12.0, 34.0]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    pub fn matmul<T: Real>(
        &self,
        a: (&(impl Input<T, B> + ?Sized), Rows),
        b: (&(impl Input<T, B> + ?Sized), Rows),
    ) -> Result<Buffer<T, B>> {
        let shape = product_shape((a.0.view().len(), a.1), (b.0.view().len(), b.1))?;
        self.produce(shape.rows.saturating_mul(shape.columns), |out| self.matmul_into(a, b, out))
    }

    /// Enqueues [`matmul`](Self::matmul).
    pub fn matmul_into<T: Real>(
        &self,
        (a, a_shape): (&(impl Input<T, B> + ?Sized), Rows),
        (b, b_shape): (&(impl Input<T, B> + ?Sized), Rows),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (a, b, mut out) = (a.view(), b.view(), out.view_mut());
        let shape = product_shape((a.len(), a_shape), (b.len(), b_shape))?;
        Error::check_len("out", out.len(), shape.rows.saturating_mul(shape.columns))?;
        if shape.panels() == 1 || out.is_empty() {
            // SAFETY: the launch and the buffers are those of the shape.
            return unsafe { matmul::matmul(self, shape.config::<T>(), shape, &a, &b, &mut out) };
        }
        // Each panel writes a matrix of its own, so a large product is made one band of rows at a time.
        let matmul::Shape { rows, inner, columns } = shape;
        let fitting = PANEL_BYTES / (shape.panels() * columns * size_of::<T>());
        let band = (fitting / matmul::TILE_ROWS).max(1) * matmul::TILE_ROWS;
        for top in (0..rows).step_by(band) {
            let bottom = rows.min(top + band);
            let (a, out) = (
                a.slice(top * inner..bottom * inner)?,
                out.slice_mut(top * columns..bottom * columns)?,
            );
            self.multiply_by_panels(matmul::Shape { rows: bottom - top, ..shape }, a, b, out)?;
        }
        Ok(())
    }

    /// A product with several panels. The buffers have the elements of `shape`.
    fn multiply_by_panels<T: Real>(
        &self,
        shape: matmul::Shape,
        a: View<T, B>,
        b: View<T, B>,
        mut out: ViewMut<T, B>,
    ) -> Result<()> {
        let (len, mut count) = (out.len(), shape.panels());
        let mut panels = self.scratch::<T>(count * len)?;
        // SAFETY: the launch and the inputs are those of the shape, and each panel has its matrix.
        unsafe { matmul::matmul(self, shape.config::<T>(), shape, &a, &b, &mut panels) }?;
        while count > matmul::ADDED {
            count = count.div_ceil(matmul::ADDED);
            let mut fewer = self.scratch(count * len)?;
            matmul::add_panels(
                self,
                matmul::add_panels_config(count * len),
                len,
                &panels,
                &mut fewer,
            )?;
            panels = fewer;
        }
        matmul::add_panels(self, matmul::add_panels_config(len), len, &panels, &mut out)
    }
}

fn product_shape((a_len, a): (usize, Rows), (b_len, b): (usize, Rows)) -> Result<matmul::Shape> {
    a.cut(a_len)?;
    b.cut(b_len)?;
    match a.width == b.count {
        true => Ok(matmul::Shape { rows: a.count, inner: a.width, columns: b.width }),
        false => Err(Error::InnerMismatch { columns: a.width, rows: b.count }),
    }
}
