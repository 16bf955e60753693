//! Runs an operation into the caller's outputs.

use crate::arguments::{Arguments, is_null};
use crate::device::CUstream;
use crate::status::{Failure, guard, ww_status};
use warpwright_common::{DataType, ErrorKind, Operation, Queue, Result, Results, Tensor, run_any};

/// The caller's tensor for one result.
pub(crate) enum Output {
    /// It has the shape of the result.
    Exact(Tensor),
    /// It has one axis, and the result fills the start of it.
    Room(Tensor),
}

/// An operation, and a tensor for each of its results.
pub(crate) struct Call {
    operation: Operation,
    outputs: Vec<Output>,
    /// Where the length of the results goes, if they are given room.
    count: Option<*mut usize>,
}

impl Call {
    pub fn new(operation: impl Into<Operation>, outputs: impl IntoIterator<Item = Tensor>) -> Self {
        let outputs = outputs.into_iter().map(Output::Exact).collect();
        Self { operation: operation.into(), outputs, count: None }
    }

    pub fn counted(
        operation: impl Into<Operation>,
        outputs: impl Into<Vec<Output>>,
        count: *mut usize,
    ) -> Self {
        Self { operation: operation.into(), outputs: outputs.into(), count: Some(count) }
    }
}

/// Runs the call that `build` makes of a C function's arguments, on the device of its first output.
///
/// # Safety
/// The stream, and all that `build` reads or puts in the call, keep the crate's contract.
pub(crate) unsafe fn enqueue(
    stream: CUstream,
    build: impl FnOnce(&Arguments) -> Result<Call>,
) -> ww_status {
    guard(|| {
        // SAFETY: the caller vouches for what `build` reads.
        let Call { operation, outputs, count } = build(&unsafe { Arguments::vouched_for() })?;
        if count.is_some_and(<*mut usize>::is_null) {
            return Err(is_null("count").into());
        }
        let (Output::Exact(first) | Output::Room(first)) = &outputs[0];
        let queue = Queue { location: first.location(), stream };
        let mut places = Places { outputs: outputs.into_iter(), needed: 0, lacks_room: false };
        // SAFETY: the contract has all that `run` needs of the stream and the tensors.
        let outcome = unsafe { run_any(&operation, queue, &mut places) };
        if let Some(count) = count.filter(|_| outcome.is_ok() || places.lacks_room) {
            // SAFETY: the pointer is not null, so by the contract it is valid.
            unsafe { count.write(places.needed) };
        }
        outcome.map_err(|error| match places.lacks_room {
            true => Failure { status: ww_status::WW_ERROR_ROOM, message: error.message },
            false => error.into(),
        })
    })
}

/// Hands out the outputs in order, and notes how much room was asked for.
struct Places {
    outputs: std::vec::IntoIter<Output>,
    needed: usize,
    lacks_room: bool,
}

impl Results for Places {
    fn are_the_callers(&self) -> bool {
        true
    }

    fn place(&mut self, _: DataType, shape: &[usize]) -> Result<Tensor> {
        let room = match self.outputs.next().expect("a call has an output for each result") {
            Output::Exact(out) => return Ok(out),
            Output::Room(room) => room,
        };
        let (needed, len) = (shape[0], room.shape()[0]);
        (self.needed, self.lacks_room) = (needed, needed > len);
        if self.lacks_room {
            return Err(ErrorKind::Value
                .with(format!("the result has {needed} elements, but there is room for {len}")));
        }
        let strides = room.strides().map(<[isize]>::to_vec);
        Ok(Tensor::new(room.location(), room.address(), room.data_type(), vec![needed], strides)?)
    }
}
