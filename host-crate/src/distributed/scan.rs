//! Scans: each rank scans its [subtrees](super::tree) apart, sends their totals, and adds the earlier ones to each.

use super::tree::{Prefix, most_subtrees, subtrees};
use super::{Collectives, Ranks};
use crate::array::span_mut;
use crate::op::{Operator, Within};
use crate::{Backend, Buffer, Data, Element, Expr, Result, Segments, Sequence, View};
use bytemuck::cast;
use cuda_device::ext::LaunchConfig;
use std::any::type_name;
use warpwright_kernels::algorithms::pieces::{self, Subtree};
use warpwright_kernels::array::Erased;
use warpwright_kernels::operator::Aggregate;
use warpwright_kernels::tuning::map::THREADS;

/// # Scans
///
/// They take the built-in operators. Each rank gets the outputs of its own piece.
impl<C: Collectives, B: Backend> Ranks<C, B> {
    /// [`Device::inclusive_scan`](crate::Device::inclusive_scan).
    pub fn inclusive_scan<T: Element, O: Operator<T>>(
        &mut self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
    ) -> Result<Buffer<O::Output, B>> {
        self.scan(input, operator, false)
    }

    /// [`Device::exclusive_scan`](crate::Device::exclusive_scan).
    pub fn exclusive_scan<T: Element, O: Operator<T>>(
        &mut self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
    ) -> Result<Buffer<O::Output, B>> {
        self.scan(input, operator, true)
    }

    fn scan<T: Element, O: Operator<T>>(
        &mut self,
        input: &(impl Data<T, B> + ?Sized),
        operator: O,
        is_exclusive: bool,
    ) -> Result<Buffer<O::Output, B>> {
        self.together(|ranks| {
            let device = ranks.device.clone();
            let input = device.in_memory(input)?;
            let input = input.as_counted().wait(&device)?;
            let kind = if is_exclusive { "exclusive" } else { "inclusive" };
            let call = format!("an {kind} scan of {} by {}", T::NAME, type_name::<O>());
            let out = if const { scans_as_f32::<T, O>() } {
                let wide = device.evaluate(&Expr::new(&input).cast::<f32>())?;
                let wide = wide.slice(..)?;
                let totals = ranks.scan_totals(&call, wide, operator.on::<f32>(), is_exclusive)?;
                device.produce(totals.len(), |out| device.cast_into(&totals, out))?
            } else {
                ranks.scan_totals(&call, input, operator, is_exclusive)?
            };
            ranks.end_step().map(|()| out)
        })
    }

    /// A scan whose outputs hold all of their totals.
    ///
    /// An exclusive scan is the inclusive one, moved along by one. Its first output is a subtree of no elements.
    fn scan_totals<T: Element, O: Operator<T>>(
        &mut self,
        call: &str,
        input: View<T, B>,
        operator: O,
        is_exclusive: bool,
    ) -> Result<Buffer<O::Output, B>> {
        let (device, split, shift) =
            (self.device.clone(), self.begin(call, input.len())?, usize::from(is_exclusive));
        let (is_free, start) = (O::Aggregate::IS_EXACT, split.own().start);
        let ends = Vec::from_iter(subtrees(split.own(), is_free).map(|it| (it.end - start) as u64));

        // Scan each subtree. Its last output is its total.
        let mut out = device.new_result::<O::Output>(input.len() + shift)?;
        let mut inclusive = out.slice_mut(shift..)?;
        if ends.len() == 1 {
            device.inclusive_scan_into(&input, operator, &mut inclusive)?;
        } else {
            let offsets = device.upload(&[&[0], &ends[..]].concat())?;
            device.inclusive_scan_into(
                &input,
                Within { operator, segments: Segments::new(&offsets) },
                &mut inclusive,
            )?;
        }
        let slots = most_subtrees(&split, is_free);
        let (mut own, lasts) = (
            device.scratch(slots)?,
            device.upload(&Vec::from_iter(ends.iter().map(|end| end - 1)))?,
        );
        device.gather_into(&inclusive, &lasts, &mut own.slice_mut(..ends.len())?)?;
        let all: Vec<O::Output> = device.download(&self.all_gather(&own)?)?;

        // Find the earlier totals that each of this rank's subtrees lacks.
        let aggregate = operator.on::<O::Output>().aggregate();
        let (mut prefix, mut additions) = (Prefix::new(aggregate), Additions::default());
        // An exclusive scan starts from the total of nothing, which turns a sum of -0 into +0.
        let first = is_exclusive.then(|| aggregate.empty());
        for (rank, piece) in split.pieces().enumerate().take(self.rank() + 1) {
            let is_own = rank == self.rank();
            if is_own && is_exclusive {
                device.fill_into(
                    cast(aggregate.lower(aggregate.empty())),
                    &mut out.slice_mut(..1)?,
                )?;
                additions.push(0..1, prefix.siblings());
            }
            for (subtree, &total) in subtrees(piece, is_free).zip(&all[rank * slots..]) {
                if is_own {
                    let outputs = subtree.start - start + shift..subtree.end - start + shift;
                    additions.push(outputs, prefix.siblings().chain(first.filter(|_| !is_free)));
                }
                prefix.push(subtree.len(), aggregate.lift(cast(total)));
            }
        }
        self.add_earlier(operator.on::<O::Output>(), &additions, &mut out)?;
        out.truncate(input.len());
        Ok(out)
    }

    fn add_earlier<U: Element, O: Operator<U>>(
        &self,
        operator: O,
        additions: &Additions<<O::Aggregate as Aggregate<O::Operand>>::Total>,
        outputs: &mut Buffer<U, B>,
    ) -> Result<()> {
        let kernel = pieces::add_earlier_subtrees::<O::Aggregate, O::Operand, B>();
        let subtrees = self.device.upload(&additions.subtrees)?;
        let siblings = self.device.upload(bytemuck::cast_slice::<_, u8>(&additions.siblings))?;
        let mut call = self.device.runtime().begin()?;
        let subtrees = call.read::<Subtree>(subtrees.memory.span())?;
        let layout = std::alloc::Layout::new::<<O::Aggregate as Aggregate<O::Operand>>::Total>();
        let siblings = call.read::<Erased>(siblings.memory.span().reinterpret(layout)?)?;
        let outputs = call.write::<Erased>(span_mut(outputs))?;
        let config = LaunchConfig::new(additions.blocks, THREADS);
        // SAFETY: the subtrees are disjoint, and have the launch's blocks between them. The instance is for these types.
        unsafe {
            call.launch(&kernel, config, &[&operator.aggregate(), &subtrees, &siblings, &outputs])
        }
    }
}

/// An output of 16 bits has lost digits of its total, so such floats are scanned as `f32`s.
pub(super) const fn scans_as_f32<T: Element, O: Operator<T>>() -> bool {
    size_of::<O::Output>() == 2 && !O::Aggregate::IS_EXACT
}

/// The arguments of [`pieces::add_earlier_subtrees`].
struct Additions<Total> {
    subtrees: Vec<Subtree>,
    siblings: Vec<Total>,
    blocks: usize,
}

impl<Total> Default for Additions<Total> {
    fn default() -> Self {
        Self { subtrees: Vec::new(), siblings: Vec::new(), blocks: 0 }
    }
}

impl<Total> Additions<Total> {
    /// Notes that some `outputs` lack these `siblings`, if there are any.
    fn push(&mut self, outputs: std::ops::Range<usize>, siblings: impl Iterator<Item = Total>) {
        let first_sibling = self.siblings.len();
        self.siblings.extend(siblings);
        if self.siblings.len() > first_sibling {
            self.subtrees.push(Subtree {
                first_block: self.blocks,
                outputs: [outputs.start, outputs.end],
                siblings: [first_sibling, self.siblings.len()],
            });
            self.blocks += outputs.len().div_ceil(pieces::TILE_LEN);
        }
    }
}
