//! From a graph to the steps of a machine with one accumulator and a few slots.
//!
//! Of a step's two sides, the one with the longer chain is computed first. The other then seldom has to wait in a slot
//! for long (after Sethi and Ullman, "The generation of optimal code for arithmetic expressions", 1970).
//!
//! A graph that needs too many operands, steps or slots is split into stages. Each stage but the last stores one value
//! in scratch, which later stages take as an operand. A costly value that is broadcast gets a stage too, so that it is
//! not computed again for each repeat. That is a compiler's loop-invariant code motion.

use super::formula::Instruction;
use super::graph::{Graph, Value};
use crate::Dims;
use warpwright_kernels::algorithms::expression::{Operation, Step};
use warpwright_kernels::element::ElementType;
use warpwright_kernels::tuning::expression::{
    LEAST_HOISTING_LEN, LEAST_REPEATS, MOST_OPERANDS, MOST_STEPS,
};

/// The program of one launch. Values are named by their places in the graph.
pub(super) struct Stage {
    /// The value that it leaves in the accumulator.
    pub result: usize,
    /// The values that start in the first slots: sources, and the results of earlier stages.
    pub operands: Vec<usize>,
    /// The bits of the word that the accumulator starts with.
    pub start: u64,
    pub steps: Vec<Step>,
    /// The number of slots that it uses.
    pub slots: usize,
}

/// The stages that compute a graph's last value, in order, with at most so many slots each. Each value has one of the
/// `shapes`.
pub(super) fn stages(graph: &Graph, shapes: &[Dims], most_slots: usize) -> Vec<Stage> {
    let is_stored = vec![false; graph.values.len()];
    let mut splitter = Splitter { graph, most_slots, is_stored, stages: Vec::new() };
    let result = graph.values.len() - 1;
    if shapes[result].len() >= LEAST_HOISTING_LEN {
        splitter.hoist(|value| shapes[value].len() <= shapes[result].len() / LEAST_REPEATS);
    }
    let last = splitter.last_stage_of(result, |_| true);
    splitter.stages.push(last);
    splitter.stages
}

struct Splitter<'a> {
    graph: &'a Graph<'a>,
    most_slots: usize,
    /// Which values are the results of the stages so far.
    is_stored: Vec<bool>,
    stages: Vec<Stage>,
}

impl Splitter<'_> {
    /// Stores each costly value that `is_repeated`, and is a side of one that is not.
    fn hoist(&mut self, is_repeated: impl Fn(usize) -> bool) {
        let graph = self.graph;
        let users = (0..graph.values.len()).filter(|&value| !is_repeated(value));
        for side in users.flat_map(|user| graph.sides(user)).filter(|&side| is_repeated(side)) {
            let Value::Step { instruction, .. } = graph.values[side] else { continue };
            if !self.is_stored[side] && (graph.heights[side] > 1 || instruction.step().is_slow()) {
                let stage = self.last_stage_of(side, &is_repeated);
                self.store(stage);
            }
        }
    }

    /// The program for a value that may be far too long for one. All that it is computed from `is_candidate`.
    fn last_stage_of(&mut self, result: usize, is_candidate: impl Fn(usize) -> bool) -> Stage {
        Compiler::compile(self, result).unwrap_or_else(|| {
            // Going up from the sources makes each stage as long as it can be.
            for value in (0..result).filter(|&value| is_candidate(value)) {
                self.make_fit(value);
            }
            self.make_fit(result)
        })
    }

    fn store(&mut self, stage: Stage) {
        self.is_stored[stage.result] = true;
        self.stages.push(stage);
    }

    /// The program for a value, after storing as many of its sides as it takes.
    fn make_fit(&mut self, value: usize) -> Stage {
        loop {
            if let Some(stage) = Compiler::compile(self, value) {
                return stage;
            }
            let side = self.graph.sides(value).filter(|&side| self.needs_steps(side));
            let side =
                side.max_by_key(|&side| self.graph.heights[side]).expect("one step always fits");
            let stage = self.make_fit(side);
            self.store(stage);
        }
    }

    fn needs_steps(&self, value: usize) -> bool {
        matches!(self.graph.values[value], Value::Step { .. }) && !self.is_stored[value]
    }
}

/// A value of the stage that is being compiled.
struct Live {
    value: usize,
    /// How many steps have yet to take it.
    uses: usize,
    slot: Option<u8>,
}

/// The state of the machine after the steps so far. A method gives `None` if the stage does not fit.
struct Compiler<'a> {
    splitter: &'a Splitter<'a>,
    lives: Vec<Live>,
    accumulator: Option<usize>,
    /// The slot from which the next step has to fetch that value.
    fetch: Option<u8>,
    stage: Stage,
}

impl<'a> Compiler<'a> {
    fn compile(splitter: &'a Splitter<'a>, result: usize) -> Option<Stage> {
        let stage = Stage { result, operands: Vec::new(), start: 0, steps: Vec::new(), slots: 0 };
        let mut compiler =
            Self { splitter, lives: Vec::new(), accumulator: None, fetch: None, stage };
        compiler.count_use(result)?;
        compiler.bring_to_accumulator(result)?;
        if compiler.fetch.is_some() || compiler.stage.steps.is_empty() {
            compiler.emit(plain(Operation::Hold), None)?;
        }
        Some(compiler.stage)
    }

    /// Counts a use of a value. At its first, the value's own sides are counted, or an operand gets its slot.
    fn count_use(&mut self, value: usize) -> Option<()> {
        if let Some(live) = self.lives.iter_mut().find(|live| live.value == value) {
            live.uses += 1;
            return Some(());
        }
        // A step has at most one scalar that is not loaded by another step. This also bounds the recursion.
        (self.lives.len() < 2 * MOST_STEPS + MOST_OPERANDS).then_some(())?;
        self.lives.push(Live { value, uses: 1, slot: None });
        if self.splitter.needs_steps(value) {
            return self.splitter.graph.sides(value).try_for_each(|side| self.count_use(side));
        }
        if self.scalar(value).is_none() {
            (self.stage.operands.len() < MOST_OPERANDS).then_some(())?;
            self.stage.operands.push(value);
            self.give_slot(value)?;
        }
        Some(())
    }

    /// Puts a value in the accumulator, as one of its uses.
    fn bring_to_accumulator(&mut self, value: usize) -> Option<()> {
        if self.accumulator == Some(value) {
            self.use_up(value);
            return Some(());
        }
        if let Some(bits) = self.scalar(value).filter(|_| self.accumulator.is_none()) {
            self.stage.start = bits;
            self.use_up(value);
        } else if self.scalar(value).is_some() {
            self.emit(plain(Operation::Load), Some(value))?;
        } else if let Some(slot) = self.live(value).slot {
            self.fetch = Some(slot);
            self.use_up(value);
        } else {
            self.compute(value)?;
            self.use_up(value);
            if self.live(value).uses > 0 {
                let slot = self.give_slot(value)?;
                self.stage.steps.last_mut()?.keep = slot;
            }
        }
        self.accumulator = Some(value);
        Some(())
    }

    /// Emits the steps that make a value, for the first time.
    fn compute(&mut self, value: usize) -> Option<()> {
        let Value::Step { mut instruction, mut left, mut right } =
            self.splitter.graph.values[value]
        else {
            unreachable!("scalars and operands are always ready")
        };
        if let Some(right) = right.as_mut().filter(|right| !self.is_ready(**right)) {
            let heights = &self.splitter.graph.heights;
            if heights[left] >= heights[*right] {
                self.make_ready(left)?;
            }
            match mirrored(instruction.operation).filter(|_| self.is_ready(left)) {
                Some(operation) => {
                    (instruction.operation, left, *right) = (operation, *right, left)
                }
                None => self.make_ready(*right)?,
            }
        }
        self.bring_to_accumulator(left)?;
        self.emit(instruction, right)
    }

    /// Puts a value in a slot, unless a step can take it already.
    fn make_ready(&mut self, value: usize) -> Option<()> {
        if self.is_ready(value) {
            return Some(());
        }
        self.live(value).uses += 1;
        self.bring_to_accumulator(value)
    }

    /// Emits a step, whose right side is ready.
    fn emit(&mut self, instruction: Instruction, right: Option<usize>) -> Option<()> {
        let mut step = instruction.step();
        step.left = self.fetch.take().unwrap_or(Step::NO_SLOT);
        if step.is_slow() {
            step.spare = self.free_slot()?;
        }
        if let Some(right) = right {
            step.right = self.live(right).slot.unwrap_or(Step::NO_SLOT);
            step.scalar = self.scalar(right).unwrap_or(step.scalar);
            self.use_up(right);
        }
        self.stage.steps.push(step);
        (self.stage.steps.len() <= MOST_STEPS).then_some(())
    }

    /// The first slot that is free, which the stage then has.
    fn free_slot(&mut self) -> Option<u8> {
        let is_free = |slot: &u8| self.lives.iter().all(|live| live.slot != Some(*slot));
        let slot = (0..self.splitter.most_slots as u8).find(is_free)?;
        self.stage.slots = self.stage.slots.max(usize::from(slot) + 1);
        Some(slot)
    }

    fn give_slot(&mut self, value: usize) -> Option<u8> {
        let slot = self.free_slot()?;
        self.live(value).slot = Some(slot);
        Some(slot)
    }

    /// Counts off one use of a value. After the last, its slot is free.
    fn use_up(&mut self, value: usize) {
        let live = self.live(value);
        live.uses -= 1;
        live.slot = live.slot.filter(|_| live.uses > 0);
    }

    /// Whether a step can take the value as its right side.
    fn is_ready(&self, value: usize) -> bool {
        self.scalar(value).is_some()
            || self.lives.iter().any(|live| live.value == value && live.slot.is_some())
    }

    fn scalar(&self, value: usize) -> Option<u64> {
        if let Value::Scalar(bits) = self.splitter.graph.values[value] { Some(bits) } else { None }
    }

    fn live(&mut self, value: usize) -> &mut Live {
        self.lives.iter_mut().find(|live| live.value == value).expect("each value has been counted")
    }
}

/// An instruction that moves whole words, and so has no type.
fn plain(operation: Operation) -> Instruction {
    Instruction::new(operation, ElementType::U32, ElementType::U32)
}

/// The operation that gives the same result with its sides swapped, if there is one.
fn mirrored(operation: Operation) -> Option<Operation> {
    use Operation::*;
    match operation {
        And | Or | Xor | Add | Multiply | Min | Max | Equal | NotEqual => Some(operation),
        Less => Some(Greater),
        AtMost => Some(AtLeast),
        Greater => Some(Less),
        AtLeast => Some(AtMost),
        _ => None,
    }
}
