//! Gather and scatter.

use crate::array::{Array, IndexType, index_type, span_mut};
use crate::memory::{Length, Like};
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut, Status};
use crate::{Backend, Buffer, Data, Device, Element, Error, Index, Input, Output, Result};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::{map, permute};
use warpwright_kernels::array::Erased;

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
    /// for each index in the whole buffer. It takes 4 bytes of scratch for each element of `out`.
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
unsafe fn gather(
    runtime: &dyn Runtime,
    kernel: &Instance,
    source: Span,
    indices: Array,
    mut out: SpanMut,
) -> Result<()> {
    Error::check_len("out", out.len(), indices.capacity())?;
    let config = map::config(out.len(), out.element_size());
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
        let mut bids = runtime.zeroed_scratch(self.index.reach(out.len()), size_of::<u32>())?;
        let outcome = runtime.watch(true, |status| {
            for start in (0..indices.capacity()).step_by(permute::BATCH_LEN) {
                let config = permute::config(permute::BATCH_LEN.min(indices.capacity() - start));

                let mut call = runtime.begin()?;
                let batch = lend_batch(&mut call, indices, start, &mut bids, status)?;
                // SAFETY: the kernel is safe, and the caller picked its instance.
                unsafe { call.launch(&self.claim, config, &[&batch]) }?;

                let mut call = runtime.begin()?;
                let batch = lend_batch(&mut call, indices, start, &mut bids, Status::NONE)?;
                let (values, out) =
                    (call.read::<Erased>(values)?, call.write::<Erased>(out.reborrow())?);
                // SAFETY: it follows the claim of the same batch, and there is a bid for at most each output.
                unsafe { call.launch(&self.scatter, config, &[&batch, &values, &out]) }?;
            }
            Ok(())
        });
        // A claim that no scatter followed has left its bids behind.
        outcome.inspect_err(|_| bids.discard())
    }
}

fn lend_batch<'a>(
    call: &mut Call<'a>,
    indices: Array<'a>,
    start: usize,
    bids: &'a mut Memory,
    status: Status<'a>,
) -> Result<permute::Batch<Erased>> {
    Ok(permute::Batch {
        indices: call.read(indices.elements)?,
        count: call.count(indices.layout.count, status)?,
        start,
        bids: call.atomics(bids.span_mut())?,
    })
}
