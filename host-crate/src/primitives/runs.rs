//! Runs of adjacent equal keys: one launch each.

use super::op::ReduceByKey;
use crate::array::{Array, Runs, index_type, span_mut};
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Counted, Data, Device, Element, Error, Index, Input, Output, Result};
use cuda_device::ext::{AnyArgument, Instance, LaunchConfig};
use warpwright_kernels::algorithms::runs::{self, Arguments, lengths, totals};
use warpwright_kernels::algorithms::tiling::Tiling;
use warpwright_kernels::array::Erased;
use warpwright_kernels::element::KeyEquality;
use warpwright_kernels::operator::Aggregate;

/// # Runs of adjacent equal keys
///
/// Both zeros are one key, as are all NaNs, and a run's key has the bits of its first.
///
/// An `_into` form writes the number of runs to `count`, which has one element. Its outputs may be
/// shorter than the input. If they are too short, that is an [`Error::BadData`].
impl<B: Backend> Device<B> {
    /// The key of each run.
    ///
    /// # Errors
    /// Only [those of any call](Device#errors).
    pub fn unique_adjacent<K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
    ) -> Result<Counted<K, B>> {
        let keys = &self.in_memory(keys)?;
        self.produce_counted(Array::of(keys).capacity(), |out, count| {
            self.unique_adjacent_into(keys, out, count)
        })
    }

    /// Enqueues [`unique_adjacent`](Self::unique_adjacent).
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless `count` has one element, and [`Error::BadData`] if `out` is too short.
    pub fn unique_adjacent_into<K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        out: &mut (impl Output<K, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let keys = Keys::new(Array::of(keys), span_mut(out), span_mut(count))?;
        // SAFETY: the instance is for keys of this width.
        unsafe { Encoder::new::<K, u32, B>().run(self.runtime(), keys, None) }
    }

    /// The key and the length of each run.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let (keys, lengths) = device.run_length_encode::<u32, _>(b"aaabcca")?;
    /// assert_eq!((device.download(&keys)?, device.download(&lengths)?), (b"abca".into(), vec![3, 1, 2, 1]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::IndexOverflow`] if `I` cannot hold the length of the input.
    pub fn run_length_encode<I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
    ) -> Result<Runs<K, I, B>> {
        let keys = &self.in_memory(keys)?;
        self.produce_runs(Array::of(keys).capacity(), |out_keys, lengths, count| {
            self.run_length_encode_into(keys, out_keys, lengths, count)
        })
    }

    /// Enqueues [`run_length_encode`](Self::run_length_encode).
    ///
    /// # Errors
    /// Those of `run_length_encode` and of [`unique_adjacent_into`](Self::unique_adjacent_into), and
    /// [`Error::LengthMismatch`] unless the two outputs have one length.
    pub fn run_length_encode_into<I: Index, K: Element>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        out_keys: &mut (impl Output<K, B> + ?Sized),
        lengths: &mut (impl Output<I, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let keys = Keys::new(Array::of(keys), span_mut(out_keys), span_mut(count))?;
        index_type::<I>().check_counts(keys.input.capacity())?;
        // SAFETY: the instance is for keys and lengths of these widths.
        unsafe { Encoder::new::<K, I, B>().run(self.runtime(), keys, Some(span_mut(lengths))) }
    }

    /// The key of each run, and the total of its `values`. There is a value for each key in the
    /// whole buffer.
    ///
    /// Floats are added as a tree whose shape depends on the positions of the run's ends alone.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// let (keys, sums) = device.reduce_by_key(&[7, 7, 9], &[1.5f32, 2.0, 4.0], warpwright::op::Sum)?;
    /// assert_eq!((device.download(&keys)?, device.download(&sums)?), (vec![7, 9], vec![3.5, 4.0]));
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a value for each key.
    pub fn reduce_by_key<K: Element, T: Element, O: ReduceByKey<T>>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        values: &(impl Input<T, B> + ?Sized),
        operator: O,
    ) -> Result<Runs<K, O::Output, B>> {
        let keys = &self.in_memory(keys)?;
        self.produce_runs(Array::of(keys).capacity(), |out_keys, totals, count| {
            self.reduce_by_key_into(keys, values, operator, out_keys, totals, count)
        })
    }

    /// Enqueues [`reduce_by_key`](Self::reduce_by_key).
    ///
    /// # Errors
    /// Those of `reduce_by_key` and of [`unique_adjacent_into`](Self::unique_adjacent_into), and
    /// [`Error::LengthMismatch`] unless the two outputs have one length.
    pub fn reduce_by_key_into<K: Element, T: Element, O: ReduceByKey<T>>(
        &self,
        keys: &(impl Data<K, B> + ?Sized),
        values: &(impl Input<T, B> + ?Sized),
        operator: O,
        out_keys: &mut (impl Output<K, B> + ?Sized),
        totals: &mut (impl Output<O::Output, B> + ?Sized),
        count: &mut (impl Output<u64, B> + ?Sized),
    ) -> Result<()> {
        let keys = &self.in_memory(keys)?;
        let keys = Keys::new(Array::of(keys), span_mut(out_keys), span_mut(count))?;
        // SAFETY: the operator gives the instance for these keys and values.
        unsafe {
            operator.keyed_reducer::<K, B>().run(
                self.runtime(),
                keys,
                values.view().span,
                span_mut(totals),
            )
        }
    }
}

/// The keys, and the outputs that every plan here has.
struct Keys<'a> {
    input: Array<'a>,
    first_keys: SpanMut<'a>,
    runs: SpanMut<'a>,
}

impl<'a> Keys<'a> {
    fn new(input: Array<'a>, first_keys: SpanMut<'a>, runs: SpanMut<'a>) -> Result<Self> {
        Ok(Self { input, first_keys, runs: runs.slot("count")? })
    }

    fn can_fault(&self) -> bool {
        self.input.layout.depends_on_device() || self.first_keys.len() < self.input.capacity()
    }

    /// The launch for the keys, and the scratch of its look-back.
    fn prepare(&self, runtime: &dyn Runtime, tiling: Tiling) -> Result<(LaunchConfig, Memory)> {
        let tiles = runs::tiles(tiling, self.input.capacity());
        Ok((Tiling::config(tiles), runtime.look_back_scratch(tiling.look_back_len(tiles))?))
    }

    fn lend<'call>(
        &'call mut self,
        call: &mut Call<'call>,
        equality: KeyEquality,
        look_back: &'call mut Memory,
        status: Status<'call>,
    ) -> Result<Arguments<Erased>> {
        Ok(Arguments {
            keys: call.read(self.input.elements)?,
            count: call.count(self.input.layout.count, status)?,
            equality,
            look_back: call.atomics(look_back.span_mut())?,
            first_keys: call.write(self.first_keys.reborrow())?,
            runs: call.write(self.runs.reborrow())?,
        })
    }
}

/// The plan of a run-length encoding.
struct Encoder {
    kernel: Instance,
    equality: KeyEquality,
}

impl Encoder {
    fn new<K: Element, I: Index, B: Backend>() -> Self {
        Self {
            kernel: lengths::run_lengths::<I::Bits, K::Bits, B>(),
            equality: KeyEquality::of::<K>(),
        }
    }

    /// # Safety
    /// The instance is the one for these keys and lengths.
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        mut keys: Keys,
        mut lengths: Option<SpanMut>,
    ) -> Result<()> {
        if let Some(lengths) = &lengths {
            Error::check_len("lengths", lengths.len(), keys.first_keys.len())?;
        }
        let (config, mut look_back) =
            keys.prepare(runtime, lengths::tiling(keys.input.elements.element_size()))?;
        runtime.watch(keys.can_fault(), |status| {
            let mut call = runtime.begin()?;
            let arguments = keys.lend(&mut call, self.equality, &mut look_back, status)?;
            let lengths = lengths
                .as_mut()
                .map(|lengths| call.write::<Erased>(lengths.reborrow()))
                .transpose()?;
            // SAFETY: the launch and the look-back are those for these keys.
            unsafe { call.launch(&self.kernel, config, &[&arguments, &lengths]) }
        })
    }
}

/// The plan of a reduction by key.
pub struct KeyedReducer {
    aggregate: Box<dyn AnyArgument>,
    kernel: Instance,
    tiling: Tiling,
    equality: KeyEquality,
}

impl KeyedReducer {
    /// `kernel` reduces values of type `T` by an `A`, for keys of the width of `K`.
    pub(crate) fn new<K: Element, A: Aggregate<T>, T>(aggregate: A, kernel: Instance) -> Self {
        let tiling = totals::tiling::<A, T>(size_of::<K>());
        Self { aggregate: Box::new(aggregate), kernel, tiling, equality: KeyEquality::of::<K>() }
    }

    /// # Safety
    /// The instance is the one for these keys, values and totals.
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        mut keys: Keys,
        values: Span,
        mut totals: SpanMut,
    ) -> Result<()> {
        Error::check_len("values", values.len(), keys.input.capacity())?;
        Error::check_len("totals", totals.len(), keys.first_keys.len())?;
        let (config, mut look_back) = keys.prepare(runtime, self.tiling)?;
        runtime.watch(keys.can_fault(), |status| {
            let mut call = runtime.begin()?;
            let arguments = keys.lend(&mut call, self.equality, &mut look_back, status)?;
            let values = totals::Values::<Erased, Erased> {
                input: call.read(values)?,
                totals: call.write(totals.reborrow())?,
            };
            // SAFETY: the launch and the look-back are those for these keys, and the lengths were checked.
            unsafe { call.launch(&self.kernel, config, &[&*self.aggregate, &arguments, &values]) }
        })
    }
}
