//! The shape of a factor of a matrix product.

use super::Rows;

/// A matrix or a batch of them, each of which may stand for its transpose. [`Rows`] converts to it.
///
/// ```
/// # use warpwright::Rows;
/// # let device = warpwright::Cpu::new();
/// // The dot product of each row of a matrix with each other, for two matrices.
/// let (data, shape) = ([1.0f32, 2.0, 3.0, 4.0, 0.0, 1.0, 1.0, 0.0], Rows::new(2, 2).batched(&[2]));
/// let products = device.matmul((&data, shape), (&data, shape.transposed()))?;
/// assert_eq!(device.download(&products)?, [5.0, 11.0, 11.0, 25.0, 1.0, 0.0, 0.0, 1.0]);
/// # Ok::<(), warpwright::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrices<'a> {
    pub(crate) batch: &'a [usize],
    /// The shape of each matrix, as it lies in memory.
    pub(crate) stored: Rows,
    pub(crate) is_transposed: bool,
}

impl Rows {
    /// Matrices of this shape that lie one after another, along the axes of `batch`.
    pub fn batched(self, batch: &[usize]) -> Matrices<'_> {
        Matrices { batch, stored: self, is_transposed: false }
    }

    /// The transpose of a matrix of this shape, which is read where it lies.
    pub fn transposed(self) -> Matrices<'static> {
        Matrices::from(self).transposed()
    }
}

impl Matrices<'_> {
    /// The transpose of each matrix, which is read where it lies.
    pub fn transposed(self) -> Self {
        Self { is_transposed: !self.is_transposed, ..self }
    }

    /// The shape that each matrix has in a product.
    pub(crate) fn shape(self) -> Rows {
        let Rows { count, width } = self.stored;
        if self.is_transposed { Rows::new(width, count) } else { self.stored }
    }
}

impl From<Rows> for Matrices<'_> {
    fn from(rows: Rows) -> Self {
        rows.batched(&[])
    }
}
