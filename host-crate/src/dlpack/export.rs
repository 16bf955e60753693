//! Functions of your own, which Python calls on its arrays.

use super::{DLTensor, Location, Tensor, bad_tensor};
use crate::dynamic::{AnyView, AnyViewMut, Kind, with_element};
use crate::{Backend, Cpu, Element, Executor, Gpu, Result, View, ViewMut};
use std::cell::Cell;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use warpwright_kernels::element::convert;

#[cfg(doc)]
use crate::Error;

/// Exports functions from a `cdylib`, for Python's `warpwright.load` to find by their names.
///
/// Each is generic over the [`Backend`], and takes a device and its [`Arguments`]. The device is the caller's own
/// stream, or the CPU for host arrays. `with` names the function that gives a `Gpu` your crate's kernels.
///
/// ```
/// use warpwright::dlpack::Arguments;
/// use warpwright::{Backend, Device, Result};
/// # fn with_kernels(gpu: warpwright::Gpu) -> warpwright::Gpu { gpu }
///
/// // In Python: `library.squares(x, out=y)`.
/// fn squares<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
///     device.square_into(&arguments.input::<f32>(0)?, &mut arguments.output(0)?)
/// }
///
/// warpwright::export!(squares; with with_kernels);
/// ```
#[macro_export]
macro_rules! export {
    ($($function:ident),+; with $with_kernels:path) => {$(
        const _: () = {
            #[unsafe(export_name = concat!("warpwright_export_1_", stringify!($function)))]
            unsafe extern "C" fn exported(invocation: &$crate::dlpack::Invocation) -> bool {
                // SAFETY: the obligations of the two functions are the same.
                unsafe { invocation.run($function, $function, $with_kernels) }
            }
        };
    )+};
}

/// What the symbol of an exported function starts with. The number is the version of [`Invocation`].
pub const EXPORT_PREFIX: &str = "warpwright_export_1_";

/// What an exported function is called with. It returns whether it succeeded.
#[repr(C)]
pub struct Invocation {
    /// The inputs, and then the outputs. A number is an array on the host that has no axes.
    pub tensors: *const DLTensor,
    /// The number of inputs.
    pub inputs: usize,
    /// The number of outputs.
    pub outputs: usize,
    /// The GPU to work on, or a negative number for the host.
    pub ordinal: i32,
    /// The `CUstream` to work on.
    pub stream: *mut c_void,
    /// Is set if the function has kept its `Gpu`, or a buffer that it allocated. The stream must then never be destroyed.
    pub keeps_stream: Cell<bool>,
    /// Room for a failure's message. It starts as zeros.
    pub message: *mut [u8; 1024],
}

impl Invocation {
    /// # Safety
    /// The pointers are valid, the stream belongs to the GPU's primary context and lives for as long as
    /// `keeps_stream` says, and the arrays are as
    /// [`Tensor::view`] and [`Tensor::view_mut`] need, but for their locations and overlaps.
    pub unsafe fn run(
        &self,
        on_cpu: fn(&Cpu, &Arguments<Executor>) -> Result<()>,
        on_gpu: fn(&Gpu, &Arguments<crate::Cuda>) -> Result<()>,
        with_kernels: fn(Gpu) -> Gpu,
    ) -> bool {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: the caller vouches for each description.
            let tensor = |number| unsafe { Tensor::from_dlpack(&*self.tensors.add(number)) };
            let mut inputs: Vec<_> =
                (0..self.inputs + self.outputs).map(tensor).collect::<Result<_>>()?;
            let outputs = inputs.split_off(self.inputs);
            let Ok(ordinal) = usize::try_from(self.ordinal) else {
                return on_cpu(&Cpu::new(), &Arguments::new(Location::Host, inputs, outputs)?);
            };
            // SAFETY: the caller keeps the stream for as long as it is told to below, and keeps what a graph captures.
            let given = unsafe { Gpu::on_raw_stream(ordinal, self.stream)?.trusting_replays() };
            let stream = given.stream().clone();
            self.keeps_stream.set(true);
            let gpu = with_kernels(given);
            assert!(
                Arc::ptr_eq(gpu.stream(), &stream),
                "`with` must give back the `Gpu` that it takes"
            );
            let arguments = Arguments::new(Location::Gpu(ordinal), inputs, outputs);
            // This copy of the library has status words of its own, which Python does not see.
            let outcome = gpu.check_faults().and_then(|()| on_gpu(&gpu, &arguments?));
            drop(gpu);
            self.keeps_stream.set(Arc::strong_count(&stream) > 1);
            outcome
        }));
        let text = match outcome {
            Ok(Ok(())) => return true,
            Ok(Err(error)) => error.to_string(),
            Err(_) => "it panicked".to_owned(),
        };
        // SAFETY: the caller vouches for the room.
        let message = unsafe { &mut *self.message };
        message.iter_mut().zip(text.bytes()).for_each(|(place, byte)| *place = byte);
        false
    }
}

/// What a function that is [exported](crate::export) was called with.
///
/// The inputs are Python's positional arguments, and the outputs are its `out=`. Each kind is numbered from 0.
///
/// # Errors
/// [`Error::BadTensor`] if there is no such argument or it is on another device, [`Error::WrongType`], and
/// [`Error::NotDense`].
pub struct Arguments<B> {
    location: Location,
    inputs: Vec<Tensor>,
    /// Each can be taken once.
    outputs: Vec<Cell<Option<Tensor>>>,
    backend: PhantomData<B>,
}

impl<B: Backend> Arguments<B> {
    fn new(location: Location, inputs: Vec<Tensor>, outputs: Vec<Tensor>) -> Result<Self> {
        for (number, output) in outputs.iter().enumerate() {
            if inputs.iter().chain(&outputs[..number]).any(|other| other.overlaps(output)) {
                return Err(bad_tensor(format!("output {number} overlaps another argument")));
            }
        }
        let outputs = outputs.into_iter().map(|output| Cell::new(Some(output))).collect();
        Ok(Self { location, inputs, outputs, backend: PhantomData })
    }

    /// An input that is a Python number. An integer type takes only an integer that it holds.
    pub fn number<T: Element>(&self, input: usize) -> Result<T> {
        let tensor = self
            .inputs
            .get(input)
            .filter(|it| it.location() == Location::Host && it.shape().is_empty());
        let tensor = tensor.ok_or_else(|| bad_tensor(format!("input {input} must be a number")))?;
        with_element!(tensor.data_type().element_type(), |Given| {
            // SAFETY: it is an aligned element on the host, which lives during the call.
            let given =
                unsafe { std::ptr::with_exposed_provenance::<Given>(tensor.address()).read() };
            let number = convert::<Given, T>(given);
            let is_same = convert::<T, f64>(number) == convert::<Given, f64>(given)
                && Given::KIND != Kind::Float;
            (is_same || T::KIND == Kind::Float).then_some(number).ok_or_else(|| {
                bad_tensor(format!("input {input} is a number that {} does not hold", T::NAME))
            })
        })
    }

    /// The elements of a dense input, flat.
    pub fn input<T: Element>(&self, input: usize) -> Result<View<'_, T, B>> {
        self.any_input(input)?.typed()
    }

    /// The elements of a dense output, flat. Each output can be taken once.
    pub fn output<T: Element>(&self, output: usize) -> Result<ViewMut<'_, T, B>> {
        self.any_output(output)?.typed()
    }

    /// An input, with its type, shape and strides.
    pub fn any_input(&self, input: usize) -> Result<AnyView<'_, B>> {
        let tensor = self.on_this_device(self.inputs.get(input), "input", input)?;
        // SAFETY: it is on this device, and the invocation's caller vouches for the rest.
        unsafe { tensor.view() }
    }

    /// An output, with its type, shape and strides.
    pub fn any_output(&self, output: usize) -> Result<AnyViewMut<'_, B>> {
        let tensor = self.outputs.get(output).and_then(Cell::take);
        let tensor = self.on_this_device(tensor.as_ref(), "output", output)?;
        // SAFETY: it is on this device, overlaps no other argument, and is taken only once.
        unsafe { tensor.view_mut() }
    }

    fn on_this_device<'a>(
        &self,
        tensor: Option<&'a Tensor>,
        kind: &str,
        number: usize,
    ) -> Result<&'a Tensor> {
        let tensor = tensor.filter(|tensor| tensor.location() == self.location);
        tensor.ok_or_else(|| {
            bad_tensor(format!("{kind} {number} must be an array on {}", self.location))
        })
    }
}
