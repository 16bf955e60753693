//! Runs one of the shared operations on candle's tensors, and gives its results new storage.

use crate::memory::Memory;
use candle_core::op::BackpropOp;
use candle_core::{DType, Device, Error, Result, Shape, Storage, Tensor, TensorId};
use warpwright::dynamic::ElementType;
use warpwright_common::{self as common, DataType, ErrorKind, Operand, Results, Run};

/// The types that both libraries have.
const TYPES: [(DType, ElementType); 9] = [
    (DType::U8, ElementType::U8),
    (DType::U32, ElementType::U32),
    (DType::I16, ElementType::I16),
    (DType::I32, ElementType::I32),
    (DType::I64, ElementType::I64),
    (DType::BF16, ElementType::Bf16),
    (DType::F16, ElementType::F16),
    (DType::F32, ElementType::F32),
    (DType::F64, ElementType::F64),
];

/// Waits for a device's stream, and reports any bad data that Warpwright's calls have met on that GPU.
///
/// candle's own waits know nothing of such data. Without this, it is an error of the next call of ours.
pub fn synchronize(device: &Device) -> Result<()> {
    let memory = Memory::of(device)?;
    // SAFETY: `memory` holds the stream, and is dropped after the `Gpu`.
    let Some(gpu) = unsafe { memory.queue().gpu() }.map_err(Error::wrap)? else { return Ok(()) };
    gpu.synchronize().and_then(|()| gpu.check_faults()).map_err(Error::wrap)
}

/// The descriptions of the tensors that a [call](run) has locked for reading.
pub(crate) struct Inputs(Vec<(TensorId, common::Tensor)>);

impl Inputs {
    pub fn array(&self, tensor: &Tensor) -> common::Tensor {
        let found = self.0.iter().find(|(id, _)| *id == tensor.id());
        found.expect("an operation uses only the tensors of its call").1.clone()
    }

    pub fn operand(&self, tensor: &Tensor) -> Operand {
        self.array(tensor).into()
    }
}

/// A result that is not yet a tensor, so that it can still be given a place in the graph of gradients.
pub(crate) struct Output {
    pub storage: Storage,
    pub shape: Shape,
}

impl Output {
    /// A tensor that has no gradient.
    pub fn constant(self) -> Tensor {
        Tensor::from_storage(self.storage, self.shape, BackpropOp::none(), false)
    }

    /// Our `i64` indices, as the `u32` that candle's own operations give.
    pub fn indices(self) -> Result<Tensor> {
        let wide = self.constant();
        match wide.elem_count() {
            // candle's conversion would launch an empty grid, which the driver refuses.
            0 => Tensor::zeros(wide.shape(), DType::U32, wide.device()),
            _ => wide.to_dtype(DType::U32),
        }
    }
}

/// Runs the operation that `build` makes of some `tensors`, on the device of the first. Errors have its `name`.
///
/// Call it only from functions that are not generic. Otherwise each user's crate compiles the kernels again.
pub(crate) fn run<O: Run>(
    name: &'static str,
    tensors: &[&Tensor],
    build: impl FnOnce(&Inputs) -> O,
) -> Result<Vec<Output>> {
    let device = tensors[0].device();
    if let Some(other) = tensors.iter().find(|other| !other.device().same_device(device)) {
        let (lhs, rhs) = (device.location(), other.device().location());
        return Err(Error::DeviceMismatchBinaryOp { lhs, rhs, op: name }.bt());
    }
    let named = |error: common::Error| Error::msg(format!("{name}: {error}"));
    let memory = Memory::of(device)?;
    let queue = memory.queue();

    let locks: Vec<_> = tensors.iter().map(|tensor| tensor.storage_and_layout()).collect();
    let (mut inputs, mut readings) = (Inputs(Vec::new()), Vec::new());
    for (tensor, (storage, layout)) in tensors.iter().zip(&locks) {
        let element_type = element_type(tensor.dtype(), name)?;
        let reading = memory.read(storage)?;
        let array = common::Tensor::new(
            queue.location,
            reading.address + layout.start_offset() * element_type.size(),
            element_type.into(),
            layout.dims().to_vec(),
            Some(layout.stride().iter().map(|&stride| stride as isize).collect()),
        );
        inputs.0.push((tensor.id(), array.map_err(|error| named(error.into()))?));
        readings.push(reading);
    }

    let mut results = NewResults { memory: &memory, outputs: Vec::new() };
    // SAFETY: `memory` holds the stream. The inputs are locked while the work is enqueued, and the results are new.
    // cudarc orders each later use of them, and their freeing, by this stream or by the events that are recorded below.
    unsafe { common::run(&build(&inputs), queue, &mut results) }.map_err(named)?;
    drop(readings);
    for output in &mut results.outputs {
        memory.mark_written(&mut output.storage)?;
    }
    Ok(results.outputs)
}

/// The results of an operation that always has `N`.
pub(crate) fn exactly<const N: usize>(outputs: Vec<Output>) -> [Output; N] {
    outputs.try_into().unwrap_or_else(|_| panic!("the operation has {N} results"))
}

pub(crate) fn element_type(dtype: DType, name: &'static str) -> Result<ElementType> {
    let found = TYPES.into_iter().find(|&(known, _)| known == dtype);
    found.map(|(_, ours)| ours).ok_or_else(|| Error::UnsupportedDTypeForOp(dtype, name).bt())
}

/// Gives each result new storage.
struct NewResults<'a> {
    memory: &'a Memory,
    outputs: Vec<Output>,
}

impl Results for NewResults<'_> {
    fn place(&mut self, data_type: DataType, dims: &[usize]) -> common::Result<common::Tensor> {
        let (dtype, _) = (TYPES.into_iter().find(|&(_, ours)| data_type == ours.into()))
            .ok_or_else(|| ErrorKind::Type.with(format!("candle has no type {data_type}")))?;
        let no_memory = |error: Error| ErrorKind::Memory.with(error.to_string());
        let shape = Shape::from_dims(dims);
        // SAFETY: an operation writes all of each result, and `run` drops the results of one that fails.
        let mut storage = unsafe { self.memory.allocate(&shape, dtype) }.map_err(no_memory)?;
        let address = self.memory.mark_written(&mut storage).map_err(no_memory)?;
        self.outputs.push(Output { storage, shape });
        let location = self.memory.queue().location;
        Ok(common::Tensor::new(location, address, data_type, dims.to_vec(), None)?)
    }
}
