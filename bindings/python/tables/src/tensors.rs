//! Columns from and to other libraries' arrays. A table works on its own stream, which takes turns with the library's.

use crate::{AnyTable, classify};
use warpwright::dlpack::Location;
use warpwright::dynamic::{AnyView, AnyViewMut, ElementType, with_element};
use warpwright::table::{Column, ColumnType};
use warpwright::{Backend, Cpu, Device, Gpu};
use warpwright_arrow::{Series, Table};
use warpwright_common::{DataType, ErrorKind, Queue, Result, Results, Tensor};

impl AnyTable {
    /// A table of one column, which is a copy of a `tensor` that has one axis.
    ///
    /// # Safety
    /// As for [`warpwright_common::run`]. The tensor is at the queue's location.
    pub unsafe fn from_tensor(name: &str, tensor: &Tensor, queue: Queue) -> Result<Self> {
        // SAFETY: the caller vouches for the stream and for the tensor, and the copy is ordered with that stream.
        unsafe {
            let Location::Gpu(ordinal) = queue.location else {
                return copy_in(&Cpu::new(), name, tensor).map(Self::Cpu);
            };
            let gpu = Gpu::new(ordinal)?;
            in_order_with(queue, &gpu, || copy_in(&gpu, name, tensor)).map(Self::Gpu)
        }
    }

    /// Copies a column that has no nulls to the one place that it asks of `results`.
    ///
    /// # Safety
    /// As for [`warpwright_common::run`].
    pub unsafe fn to_tensor(
        &self,
        name: &str,
        queue: Queue,
        results: &mut dyn Results,
    ) -> Result<()> {
        let (own, wanted) = (self.location(), queue.location);
        if own != wanted {
            return Err(
                ErrorKind::Value.with(format!("the table is on {own}, but `like` is on {wanted}"))
            );
        }
        // SAFETY: the caller vouches for the stream and for the place, which is on the table's device. The copy is ordered
        // with that stream, after the place has been allocated.
        unsafe {
            match self {
                Self::Cpu(table) => Export::new(table, name, results)?.copy(table.device()),
                Self::Gpu(table) => {
                    let export = Export::new(table, name, results)?;
                    in_order_with(queue, table.device(), || export.copy(table.device()))
                }
            }
        }
    }
}

/// Orders some `work` on `gpu` after all that a queue has so far, and before all that it gets later.
///
/// # Safety
/// The queue's stream is alive, and is on that GPU.
unsafe fn in_order_with<T>(queue: Queue, gpu: &Gpu, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: the stream is alive during this call, and nothing that is left behind holds it.
    let library = unsafe { queue.gpu() }?.expect("the queue is a GPU's");
    gpu.follow(&library.checkpoint()?)?;
    let outcome = work();
    library.follow(&gpu.checkpoint()?)?;
    outcome
}

/// # Safety
/// The tensor is on the device, and stays as it is until the copy has run.
unsafe fn copy_in<B: Backend>(device: &Device<B>, name: &str, tensor: &Tensor) -> Result<Table<B>> {
    let &[len] = tensor.shape() else {
        return Err(ErrorKind::Value
            .with(format!("`{name}` has shape {:?}, but a column has one axis", tensor.shape())));
    };
    // SAFETY: the caller vouches for the tensor.
    let view = unsafe { tensor.view() }?;
    let column = with_element!(view.element_type(), |T| {
        let mut copy = device.zeros::<T>(len)?;
        device.dynamic().copy_into(view, AnyViewMut::new(&mut copy, &[len])?)?;
        Column::from_buffer(copy)
    });
    let column =
        if tensor.data_type() == DataType::Bool { column.cast(ColumnType::Bool) } else { column };
    Table::new(device, [(name, Series::from(column))]).map_err(classify)
}

/// A stored column of numbers, and the array that is to get them.
struct Export<B: Backend> {
    column: Column<'static, B>,
    place: Tensor,
}

impl<B: Backend> Export<B> {
    fn new(table: &Table<B>, name: &str, results: &mut dyn Results) -> Result<Self> {
        let (series, tables) = (table.series(name).map_err(classify)?, table.device().tables());
        let column = series.column();
        let data_type = match column.column_type() {
            ColumnType::Bool => DataType::Bool,
            ColumnType::Number(element) if !series.data_type().is_decimal() => element.into(),
            _ => {
                return Err(ErrorKind::Type.with(format!(
                    "`{name}` has decimals, which no array can. Cast it to float64"
                )));
            }
        };
        if column.is_nullable() && tables.positions(&column.is_null())?.capacity() != Some(0) {
            return Err(ErrorKind::Value.with(format!(
                "`{name}` has nulls, which no array can. Use `fill_null` or `filter`"
            )));
        }
        let column = tables.evaluate(&column.cast(data_type.element_type()))?;
        Ok(Self { place: results.place(data_type, &[tables.len(&column)?])?, column })
    }

    /// # Safety
    /// The place is on the device, and may be written until the copy has run.
    unsafe fn copy(&self, device: &Device<B>) -> Result<()> {
        let element: ElementType = self.place.data_type().element_type();
        // SAFETY: the caller vouches for the place.
        let out = unsafe { self.place.view_mut() }?;
        with_element!(element, |T| Ok(device
            .dynamic()
            .copy_into(AnyView::new(&self.column.values::<T>()?, self.place.shape())?, out)?))
    }
}
