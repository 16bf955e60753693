//! Matrix products.

use super::arrays::check_type;
use super::{AnyView, Description, Front, Prepared};
use crate::primitives::matmul::Shapes;
use crate::{Backend, Error, Matrices, Result, Rows};

/// A factor of a product, as it lies in memory.
struct Factor<'a, B: Backend> {
    array: AnyView<'a, B>,
    is_transposed: bool,
}

impl<'a, B: Backend> Factor<'a, B> {
    /// A view that is a dense array with its last two axes swapped is read where it lies.
    fn new(view: AnyView<'a, B>) -> Self {
        let rank = view.shape().len();
        if rank >= 2 && !view.is_dense() {
            let order: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
            if let Ok(array) = view.clone().rearrange(|dims| dims.permute(&order))
                && array.is_dense()
            {
                return Self { array, is_transposed: true };
            }
        }
        Self { array: view, is_transposed: false }
    }

    /// The factor's matrices. If it has one axis, `as_matrix` gives its shape.
    fn matrices(
        &self,
        argument: &'static str,
        as_matrix: fn(usize) -> Rows,
    ) -> Result<Matrices<'_>> {
        match *self.array.shape() {
            [] => Err(Error::WrongRank { argument, rank: 0, expected: "at least 1" }),
            [len] => Ok(as_matrix(len).into()),
            [ref batch @ .., rows, width] => {
                let stored = Rows::new(rows, width).batched(batch);
                Ok(if self.is_transposed { stored.transposed() } else { stored })
            }
        }
    }

    /// The shapes of the product of this factor and `b`.
    fn times<'s>(&'s self, b: &'s Self) -> Result<Shapes<'s>> {
        let a = self.matrices("a", |len| Rows::new(1, len))?;
        Shapes::new(a, b.matrices("b", |len| Rows::new(len, 1))?)
    }

    fn is_vector(&self) -> bool {
        self.array.shape().len() == 1
    }
}

/// # Matrix products
impl<'a, B: Backend> Front<'a, B> {
    /// The product of two matrices of `f32` or of `f64`: [`Device::matmul`](crate::Device::matmul).
    ///
    /// As in NumPy, the axes before the last two are batches, which broadcast. A vector is a row on the left and a column
    /// on the right, and the result lacks that axis. A transposed view is not copied.
    pub fn matmul(self, a: AnyView<'a, B>, b: AnyView<'a, B>) -> Result<Prepared<'a, 1, B>> {
        let (a, b) = (Factor::new(a), Factor::new(b));
        let element_type = a.array.element_type();
        check_type("b", b.array.element_type(), element_type)?;
        let Shapes { a: left, b: right, batch: mut shape } = a.times(&b)?;
        shape.extend((!a.is_vector()).then_some(left.shape().count));
        shape.extend((!b.is_vector()).then_some(right.shape().width));
        let output = Description::new(element_type, &shape);
        with_one_of!(element_type, "a", "f32 or f64", [F32: f32, F64: f64], |T| {
            Ok(self.prepare([output], move |device, [out]| {
                let shapes = a.times(&b)?;
                let (left, right) = (a.array.stored::<T>(device)?, b.array.stored(device)?);
                let (left, right) = (left.whole("a")?, right.whole("b")?);
                device.matmul_into((&left, shapes.a), (&right, shapes.b), &mut out.cast())
            }))
        })
    }
}
