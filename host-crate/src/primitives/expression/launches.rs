//! The launches of one formula: one for each stage.

use super::compile::{Stage, stages};
use super::formula::Formula;
use super::graph::{Graph, Value};
use super::plan::{Evaluator, Kernel};
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut, Status};
use crate::{Dims, Result};
use cuda_device::ext::{Instance, LaunchConfig};
use std::collections::HashMap;
use warpwright_kernels::algorithms::expression::{self, Domain, Operand, Program};
use warpwright_kernels::algorithms::line_parts::LineParts;
use warpwright_kernels::array::{Lines, Walk};
use warpwright_kernels::tuning::expression::{
    LEAST_PREFETCHED_BYTES, MOST_OPERANDS, MOST_SHARED_BYTES, THREADS,
};

/// The positions that one launch evaluates, before their count is lent.
#[derive(Clone, Copy)]
pub(super) struct Positions<'a> {
    pub lines: Lines,
    pub parts: LineParts,
    pub count: Option<Span<'a>>,
}

/// What each kernel is launched with, besides its own arguments.
pub(super) struct Launch<'a> {
    pub call: Call<'a>,
    pub config: LaunchConfig,
    pub program: Program,
    pub domain: Domain,
}

/// The stages of one formula.
pub(super) struct Compiled<'a> {
    evaluator: &'a Evaluator<'a>,
    runtime: &'a dyn Runtime,
    graph: Graph<'a>,
    /// The shape of each of the graph's values.
    shapes: Vec<Dims>,
    stages: Vec<Stage>,
    pub word_size: usize,
}

/// The results of earlier stages, by their places in the graph.
pub(super) type Stored = HashMap<usize, Memory>;

impl<'a> Compiled<'a> {
    pub fn new(
        evaluator: &'a Evaluator<'a>,
        runtime: &'a dyn Runtime,
        formula: &'a Formula,
    ) -> Result<Self> {
        Self::within(MOST_SHARED_BYTES, evaluator, runtime, formula)
    }

    /// Stages whose slots take at most this much shared memory.
    pub fn within(
        shared_bytes: usize,
        evaluator: &'a Evaluator<'a>,
        runtime: &'a dyn Runtime,
        formula: &'a Formula,
    ) -> Result<Self> {
        let (graph, word_size) = (Graph::new(formula), if formula.is_wide { 8 } else { 4 });
        // The error of the whole names the shapes that the caller gave, and not those of values in between.
        let mut shapes = graph.shapes().map_err(|error| graph.shape().err().unwrap_or(error))?;
        if let (Some(len), Some(result)) = (evaluator.len, shapes.last_mut()) {
            *result = Dims::new(&[len])?;
        }
        let most_slots = shared_bytes / expression::slot_bytes(word_size);
        let stages = stages(&graph, &shapes, most_slots);
        Ok(Self { evaluator, runtime, graph, shapes, stages, word_size })
    }

    pub fn last(&self) -> &Stage {
        self.stages.last().expect("there is a stage for the result")
    }

    /// The instance of a kernel for these words.
    pub fn instance(&self, kernel: Kernel) -> Instance {
        (self.evaluator.instance)(kernel, self.word_size == 8)
    }

    /// The number of positions in the result.
    pub fn len(&self) -> usize {
        self.shapes[self.last().result].len()
    }

    /// All positions of a stage's result as one line, with a warp for each part.
    pub fn as_one_line(&self, stage: &Stage) -> Positions<'a> {
        let len = self.shapes[stage.result].len();
        let lines = Lines::dense(1, len, false);
        // A value that is broadcast has positions of its own, and all of those count.
        let count = self.evaluator.count.filter(|_| len == self.len());
        Positions { lines, parts: LineParts::new(&lines, len, 32, 1), count }
    }

    /// Enqueues all stages but the last, and gives the results that it takes.
    pub fn run_earlier_stages(&self, status: Status) -> Result<Stored> {
        let mut stored = Stored::new();
        for (number, stage) in self.stages[..self.stages.len() - 1].iter().enumerate() {
            let mut words =
                self.runtime.scratch(self.shapes[stage.result].len(), self.word_size)?;
            // SAFETY: the scratch has a word for each position.
            unsafe { self.store(stage, &stored, words.span_mut(), status) }?;
            stored.insert(stage.result, words);
            let later = &self.stages[number + 1..];
            stored.retain(|value, _| later.iter().any(|stage| stage.operands.contains(value)));
        }
        Ok(stored)
    }

    /// # Safety
    /// `out` has an element for each position of the stage's result, no wider than a word.
    pub unsafe fn store(
        &self,
        stage: &Stage,
        stored: &Stored,
        out: SpanMut,
        status: Status,
    ) -> Result<()> {
        let Launch { mut call, config, program, domain } =
            self.prepare(stage, stored, self.as_one_line(stage), status)?;
        let size = out.element_size() as u32;
        let out = call.write::<u8>(out)?;
        // SAFETY: the launch was prepared for this kernel and for one line, and the caller vouches for `out`.
        unsafe {
            call.launch(&self.instance(Kernel::Store), config, &[&program, &domain, &out, &size])
        }
    }

    /// Begins a launch of one stage, on some lines of the result, and lends its operands.
    pub fn prepare<'call>(
        &'call self,
        stage: &Stage,
        stored: &'call Stored,
        Positions { lines, parts, count }: Positions<'call>,
        status: Status<'call>,
    ) -> Result<Launch<'call>> {
        let (mut call, shape) = (self.runtime.begin()?, self.shapes[stage.result]);
        let unused =
            Operand { bytes: None, size: self.word_size as u32, walk: Walk::straight(1, 1) };
        let mut operands = [unused; MOST_OPERANDS];
        let mut bitmaps = 0;
        for (number, (operand, value)) in operands.iter_mut().zip(&stage.operands).enumerate() {
            let (elements, dims) = match self.graph.values[*value] {
                Value::Source(source) => {
                    let source = self.graph.sources[source];
                    bitmaps |= u32::from(source.is_bitmap) << number;
                    (source.elements, source.dims)
                }
                _ => (Some(stored[value].span()), self.shapes[*value]),
            };
            *operand = Operand {
                bytes: call.read_optional(elements)?,
                size: elements.map_or(self.word_size, Span::element_size) as u32,
                walk: dims.broadcast_to(shape.shape())?.walk(),
            };
        }
        let those = |is_one: &dyn Fn(&Operand) -> bool| {
            operands.iter().rev().fold(0, |bits, operand| bits << 1 | u32::from(is_one(operand)))
                & !bitmaps
        };
        let is_dense = |operand: &Operand| operand.walk.is_straight() && operand.walk.stride() == 1;
        let is_large =
            |operand: &Operand| shape.len() >= LEAST_PREFETCHED_BYTES / operand.size as usize;
        let streamed =
            those(&|operand| operand.bytes.is_some() && is_dense(operand) && is_large(operand));
        let program = Program {
            aligned: those(&|operand| is_dense(operand) && operand.starts_with_aligned_quad()),
            start: stage.start,
            bitmaps,
            dense: those(&is_dense),
            prefetches: streamed.count_ones() == 1,
            narrow: those(&|operand| (operand.size as usize) < self.word_size),
            operand_count: stage.operands.len() as u32,
            step_count: stage.steps.len() as u32,
            operands,
            steps: std::array::from_fn(|number| stage.steps[number.min(stage.steps.len() - 1)]),
        };
        let count = call.count(count, status)?;
        Ok(Launch {
            call,
            config: parts
                .config(THREADS)
                .with_shared_bytes(stage.slots * expression::slot_bytes(self.word_size)),
            program,
            domain: Domain { lines, parts, along: lines.along.indices(), count },
        })
    }
}
