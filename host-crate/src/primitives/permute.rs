//! Gather and scatter.

use super::map::fit_to_count;
use crate::array::{Array, IndexType, index_type, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::{Call, Runtime, Span, SpanMut, Status};
use crate::{Backend, Buffer, Data, Device, Element, Error, Index, Input, Output, Result};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::{map, permute};
use warpwright_kernels::array::Erased;
use warpwright_kernels::tuning::map::scatter::{MOST_PLACES_PER_SOURCE, MOST_WINDOWS, WINDOW_LEN};

/// # Gather and scatter
///
/// An index that is negative or too large is an [`Error::BadData`], which on a GPU comes from the stream's next
/// wait. It never causes a stray access.
impl<B: Backend> Device<B> {
    /// `source[indices[i]]`.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.gather(b"abc", &[2u32, 0, 2])?)?, b"cac");
    /// assert!(device.gather(b"abc", &[3u32]).and_then(|_| device.synchronize()).is_err());
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadData`] for an index that is out of range.
    pub fn gather<T: Element, I: Index, L: Length>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        indices: &(impl Data<I, B, Length = L> + ?Sized),
    ) -> Result<Like<L, T, B>> {
        let indices = &self.in_memory(indices)?;
        self.produce_like::<L, T>(Array::of(indices), |out| self.gather_into(source, indices, out))
    }

    /// Enqueues [`gather`](Self::gather). `out` has the length of the indices' whole buffer, and past
    /// a count is left as it was.
    ///
    /// # Errors
    /// Those of `gather`, and [`Error::LengthMismatch`] if `out` has another length.
    pub fn gather_into<T: Element, I: Index>(
        &self,
        source: &(impl Input<T, B> + ?Sized),
        indices: &(impl Data<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let indices = &self.in_memory(indices)?;
        let kernel = permute::gather::<I::Bits, T::Bits, B>();
        // The kernel reads signed indices as their bits, so it must not be given what only a negative one reaches.
        let source = source.view();
        let source = source.span.slice(..index_type::<I>().reach(source.len()))?;
        // SAFETY: the instance is for the widths of these indices and elements.
        unsafe { gather(self.runtime(), &kernel, source, Array::of(indices), span_mut(out)) }
    }

    /// `len` zeros, but for `values[i]` at each `indices[i]`. Where indices repeat, the last one wins.
    ///
    /// ```
    /// # let device = warpwright::Cpu::new();
    /// assert_eq!(device.download(&device.scatter(&[7, 8, 9], &[3u32, 0, 3], 4)?)?, [8, 0, 0, 9]);
    /// # Ok::<(), warpwright::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::LengthMismatch`] unless there is a value for each index, and [`Error::BadData`] for an index that is
    /// out of range.
    pub fn scatter<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        indices: &(impl Data<I, B> + ?Sized),
        len: usize,
    ) -> Result<Buffer<T, B>> {
        let mut out = self.zeros(len)?;
        self.scatter_into(values, indices, &mut out)?;
        Ok(out)
    }

    /// Enqueues [`scatter`](Self::scatter), and leaves the rest of `out` as it was. There is a value
    /// for each index in the whole buffer. It takes up to 4 bytes of scratch for each element of `out`.
    ///
    /// # Errors
    /// As for `scatter`.
    pub fn scatter_into<T: Element, I: Index>(
        &self,
        values: &(impl Input<T, B> + ?Sized),
        indices: &(impl Data<I, B> + ?Sized),
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let indices = &self.in_memory(indices)?;
        let plan = Scatter {
            claim: permute::claim::<I::Bits, B>(),
            collect: permute::collect_winners::<T::Bits, B>(),
            scatter: permute::scatter::<I::Bits, T::Bits, B>(),
            index: index_type::<I>(),
        };
        // SAFETY: the instances are for the widths of these indices and elements.
        unsafe { plan.run(self.runtime(), values.view().span, Array::of(indices), span_mut(out)) }
    }
}

/// The plan of a gather.
///
/// # Safety
/// `kernel` is the instance of [`permute::gather`] for these arrays.
pub(crate) unsafe fn gather(
    runtime: &dyn Runtime,
    kernel: &Instance,
    source: Span,
    indices: Array,
    mut out: SpanMut,
) -> Result<()> {
    Error::check_len("out", out.len(), indices.capacity())?;
    let config = fit_to_count(runtime, indices, map::config(out.len(), out.element_size()));
    runtime.watch(true, |status| {
        let mut call = runtime.begin()?;
        let source = call.read::<Erased>(source)?;
        let count = call.count(indices.layout.count, status)?;
        let indices = call.read::<Erased>(indices.elements)?;
        let out = call.write::<Erased>(out.reborrow())?;
        // SAFETY: the kernel is safe, and the caller picked its instance.
        unsafe { call.launch(kernel, config, &[&source, &indices, &count, &out]) }
    })
}

/// The plan of a scatter.
struct Scatter {
    claim: Instance,
    collect: Instance,
    scatter: Instance,
    index: IndexType,
}

impl Scatter {
    /// # Safety
    /// The instances are those for these arrays.
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        values: Span,
        indices: Array,
        mut out: SpanMut,
    ) -> Result<()> {
        Error::check_len("values", values.len(), indices.capacity())?;
        let places = self.index.reach(out.len());
        let window_len = window_len(places, indices.capacity());
        let mut bids = runtime.zeroed_scratch(window_len, size_of::<u32>())?;
        let outcome = runtime.watch(true, |status| {
            for start in (0..indices.capacity()).step_by(permute::BATCH_LEN) {
                // An empty output still has a window, whose claim reports that no index is in range.
                for first_place in (0..places.max(1)).step_by(window_len.max(1)) {
                    let len = window_len.min(places - first_place);
                    let pass = Pass { indices, start, places, first_place, status };
                    let bids = bids.span_mut().slice(..len)?;
                    let out = out.reborrow().slice(first_place..first_place + len)?;
                    // SAFETY: the bids and the output have been cut to the window.
                    unsafe { self.run_pass(runtime, pass, values.slice(start..)?, bids, out) }?;
                }
            }
            Ok(())
        });
        // A claim that nothing followed has left its bids behind.
        outcome.inspect_err(|_| bids.discard())
    }

    /// # Safety
    /// As for [`run`](Self::run). The values start with the pass's first, and there are as many bids as outputs.
    unsafe fn run_pass(
        &self,
        runtime: &dyn Runtime,
        pass: Pass,
        values: Span,
        mut bids: SpanMut,
        out: SpanMut,
    ) -> Result<()> {
        let sources = permute::BATCH_LEN.min(values.len());
        let config = fit_to_count(runtime, pass.indices, permute::config(sources));
        let mut call = runtime.begin()?;
        let batch = pass.lend(&mut call, bids.reborrow())?;
        // SAFETY: the kernel is safe, and the caller picked its instance.
        unsafe { call.launch(&self.claim, config, &[&batch]) }?;

        let is_dense = pass.indices.layout.count.is_none() && is_dense(pass.places, sources);
        let by_place = permute::collect_config(out.len());
        let mut call = runtime.begin()?;
        let (values, out) = (call.read::<Erased>(values)?, call.write::<Erased>(out)?);
        if is_dense {
            let bids = call.write::<u32>(bids)?;
            // SAFETY: the kernel is safe, and the caller picked its instance.
            return unsafe { call.launch(&self.collect, by_place, &[&values, &bids, &out]) };
        }
        let batch = Pass { status: Status::NONE, ..pass }.lend(&mut call, bids)?;
        // SAFETY: it follows the claim of the same batch, and there is an output for each bid.
        unsafe { call.launch(&self.scatter, config, &[&batch, &values, &out]) }
    }
}

/// Whether there are so many `sources` that it pays to go through all the `places`.
fn is_dense(places: usize, sources: usize) -> bool {
    places <= sources.saturating_mul(MOST_PLACES_PER_SOURCE)
}

/// How many of the `places` a scatter takes at a time.
fn window_len(places: usize, sources: usize) -> usize {
    match places.div_ceil(WINDOW_LEN) {
        windows @ 2..=MOST_WINDOWS if is_dense(places, sources) => places.div_ceil(windows),
        _ => places,
    }
}

/// What one pair of launches takes. The fields are those of a [`permute::Batch`].
#[derive(Clone, Copy)]
struct Pass<'a> {
    indices: Array<'a>,
    start: usize,
    places: usize,
    first_place: usize,
    status: Status<'a>,
}

impl<'a> Pass<'a> {
    fn lend(self, call: &mut Call<'a>, bids: SpanMut<'a>) -> Result<permute::Batch<Erased>> {
        Ok(permute::Batch {
            indices: call.read(self.indices.elements)?,
            count: call.count(self.indices.layout.count, self.status)?,
            start: self.start,
            places: self.places,
            first_place: self.first_place,
            bids: call.atomics(bids)?,
        })
    }
}
