//! The plan of a reduction: flat in one launch, streamed in one for each chunk, and of segments in one or two.

use crate::array::{Array, IndexType, Layout};
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut};
use crate::{Error, Result};
use cuda_device::ext::{AnyArgument, Instance, LaunchConfig, Slice};
use warpwright_kernels::algorithms::reduce::Results;
use warpwright_kernels::algorithms::reduce::flat::{self, Chunk};
use warpwright_kernels::algorithms::reduce::segmented::{self, Parts, Pass};
use warpwright_kernels::algorithms::tasks::Quota;
use warpwright_kernels::array::{Erased, Products};
use warpwright_kernels::operator::Aggregate;

/// An aggregate, and the instance of one of the two kernels for it.
pub struct Reducer {
    pub(crate) aggregate: Box<dyn AnyArgument>,
    pub(crate) kernel: Instance,
    pub(crate) total_size: usize,
    /// The size of a result as the kernel makes it. An index may be stored as half of that.
    pub(crate) result_size: usize,
    pub(crate) tree_len: fn(usize) -> usize,
    /// The type of the results, if they are indices.
    pub(crate) index: Option<IndexType>,
    pub(crate) of_nothing: OfNothing,
}

/// What a reduction makes of no elements. Where the host can see that there are none, the cases that name their
/// operation are an [`Error::Empty`].
#[derive(Clone, Copy)]
pub(crate) enum OfNothing {
    Identity,
    Nan(&'static str),
    Fault(&'static str),
}

/// What is reduced: the elements of an array, or their products with those of another.
#[derive(Clone, Copy)]
pub(crate) struct Terms<'a> {
    pub array: Array<'a>,
    pub factors: Option<Span<'a>>,
}

impl<'a> Terms<'a> {
    pub fn elements(array: Array<'a>) -> Self {
        Self { array, factors: None }
    }

    pub fn products(array: Array<'a>, factors: Span<'a>) -> Result<Self> {
        Error::check_len("b", factors.len(), array.elements.len())?;
        Ok(Self { array, factors: Some(factors) })
    }
}

impl Reducer {
    /// `kernel` reduces items of type `T` by an `A`.
    pub(crate) fn new<A: Aggregate<T>, T>(aggregate: A, kernel: Instance) -> Self {
        Self {
            aggregate: Box::new(aggregate),
            kernel,
            total_size: size_of::<A::Total>(),
            result_size: size_of::<A::Output>(),
            tree_len: flat::tree_len::<A::Total>,
            index: None,
            of_nothing: OfNothing::Identity,
        }
    }

    /// Checks that each segment can have a result, and that `out` has room for just those.
    pub(crate) fn check(&self, layout: Layout, out_len: usize) -> Result<()> {
        let shape = layout.shape;
        if let OfNothing::Nan(operation) | OfNothing::Fault(operation) = self.of_nothing
            && (shape.along == 0 && shape.segments() > 0 && !shape.is_ragged())
        {
            return Err(Error::Empty { operation });
        }
        self.index.map_or(Ok(()), |index| index.check_indexes(shape.along))?;
        Error::check_len("out", out_len, shape.segments())
    }

    /// Enqueues a reduction of a flat array.
    ///
    /// # Safety
    /// The kernel is the flat one, for these terms and for the results that `out` holds.
    pub(crate) unsafe fn flat(
        &self,
        runtime: &dyn Runtime,
        terms: Terms,
        out: SpanMut,
    ) -> Result<()> {
        self.check(terms.array.layout, out.len())?;
        let words = (self.tree_len)(terms.array.elements.bytes().len());
        let mut tree = runtime.zeroed_scratch(words, size_of::<u64>())?;
        let whole = Chunk { start: 0, whole_len: terms.array.capacity() };
        // SAFETY: the one chunk is the whole, and its tree is zeros.
        unsafe { self.chunk(runtime, terms, whole, tree.span_mut(), out) }
    }

    /// Enqueues one chunk of a flat reduction. The last chunk writes `out`.
    ///
    /// # Safety
    /// As for [`flat`](Self::flat), and `out` has one element. The chunks of the whole come in turn, with one `tree`
    /// that starts as zeros and has the [length](Self::tree_len) for the whole.
    pub(crate) unsafe fn chunk(
        &self,
        runtime: &dyn Runtime,
        terms: Terms,
        chunk: Chunk,
        mut tree: SpanMut,
        mut out: SpanMut,
    ) -> Result<()> {
        let layout = terms.array.layout;
        runtime.watch(layout.depends_on_device(), |status| {
            let mut call = runtime.begin()?;
            let arguments = flat::Arguments {
                chunk,
                count: call.count(layout.count, status)?,
                tree: call.atomics(tree.reborrow())?,
                results: self.lend_results(&mut call, out.reborrow())?,
            };
            let config = flat::config(terms.array.elements.bytes().len());
            // SAFETY: the launch is that of this chunk, and the caller vouches for the tree.
            unsafe { self.launch(call, config, terms, &arguments) }
        })
    }

    /// Enqueues a reduction of each segment.
    ///
    /// # Safety
    /// The kernel is the segmented one, for these terms and for the results that `out` holds.
    pub(crate) unsafe fn segments(
        &self,
        runtime: &dyn Runtime,
        terms: Terms,
        mut out: SpanMut,
    ) -> Result<()> {
        let Array { elements, layout } = terms.array;
        self.check(layout, out.len())?;
        if let Some(staging) = layout.staging_unless_rows(runtime) {
            // SAFETY: both arrays have the length that the layout was made for.
            let read = |input| unsafe { staging.read(input) };
            let (rows, factors) = (read(elements)?, terms.factors.map(read).transpose()?);
            let array = Array { elements: rows.span(), layout: staging.rows() };
            let terms = Terms { array, factors: factors.as_ref().map(Memory::span) };
            // SAFETY: the copies have the types of the terms.
            return unsafe { self.segments(runtime, terms, out) };
        }
        let (parts, most_parts) = Parts::new(layout.shape, elements.element_size());
        let (quota, config) = Quota::new(layout.shape, 16 / elements.element_size());
        let mut part_totals = runtime.scratch(most_parts, self.total_size)?;
        runtime.watch(layout.depends_on_device(), |status| {
            for (pass, config) in
                [(Pass::Parts, Parts::config(most_parts)), (Pass::Segments, config)]
            {
                if pass == Pass::Parts && most_parts == 0 {
                    continue;
                }
                let mut call = runtime.begin()?;
                let arguments = segmented::Arguments::<Erased, _> {
                    layout: layout.lend(&mut call, status)?,
                    pass,
                    quota,
                    parts,
                    part_totals: call.write(part_totals.span_mut())?,
                    results: self.lend_results(&mut call, out.reborrow())?,
                };
                // SAFETY: the passes run in turn, with the quota, the parts and the launches of this layout.
                unsafe { self.launch(call, config, terms, &arguments) }?;
            }
            Ok(())
        })
    }

    fn lend_results<'a>(&self, call: &mut Call<'a>, out: SpanMut<'a>) -> Result<Results<Erased>> {
        Ok(Results {
            is_narrow: out.element_size() < self.result_size,
            needs_elements: matches!(self.of_nothing, OfNothing::Fault(_)),
            out: call.write(out)?,
        })
    }

    /// Lends the terms as the kernel's loader, and launches it.
    ///
    /// # Safety
    /// As for [`Call::launch`], for the kernel's last parameter.
    unsafe fn launch<'a>(
        &self,
        mut call: Call<'a>,
        config: LaunchConfig,
        terms: Terms<'a>,
        arguments: &dyn AnyArgument,
    ) -> Result<()> {
        let a: Slice<Erased> = call.read(terms.array.elements)?;
        let loader: &dyn AnyArgument = match call.read_optional(terms.factors)? {
            Some(b) => &Products { a, b },
            None => &a,
        };
        // SAFETY: both kernels take the aggregate, the loader for these terms, and then their arguments.
        unsafe { call.launch(&self.kernel, config, &[&*self.aggregate, loader, arguments]) }
    }
}
