//! A formula as a list in which each value comes once, after all that it is computed from.

use super::formula::{Formula, Instruction, Node};
use super::source::Source;
use crate::{Dims, Result};
use std::collections::HashMap;

/// Few graphs have more values. A map that has to grow hashes all its keys again.
const USUAL_LEN: usize = 24;

/// One value of a [`Graph`]. It names others by their places in the list.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Value {
    /// The source with this number.
    Source(usize),
    Scalar(u64),
    Step {
        instruction: Instruction,
        left: usize,
        right: Option<usize>,
    },
}

pub(super) struct Graph<'a> {
    /// The last is the result. Parts of the formula that are alike are one value, and so are computed once.
    pub values: Vec<Value>,
    /// For each value, the longest chain of steps that leads to it.
    pub heights: Vec<usize>,
    pub sources: Vec<Source<'a>>,
}

impl<'a> Graph<'a> {
    pub fn new(formula: &'a Formula) -> Self {
        let (values, heights) = (Vec::with_capacity(USUAL_LEN), Vec::with_capacity(USUAL_LEN));
        let mut graph = Self { values, heights, sources: Vec::new() };
        let mut of_nodes = HashMap::<*const Node, usize>::with_capacity(USUAL_LEN);
        let mut of_values = HashMap::with_capacity(USUAL_LEN);
        // A node stays on the stack until its sides have their places.
        let mut stack = vec![&*formula.root];
        while let Some(&node) = stack.last() {
            let place_of = |node: &Node| of_nodes.get(&std::ptr::from_ref(node)).copied();
            let value = match node {
                Node::Source(source, _) => Value::Source(graph.number_of(**source)),
                Node::Scalar(bits) => Value::Scalar(*bits),
                Node::Step(instruction, sides) => {
                    if let Some(pending) =
                        sides.iter().flatten().find(|side| place_of(side).is_none())
                    {
                        stack.push(pending);
                        continue;
                    }
                    let [left, right] = sides.each_ref().map(|side| place_of(side.as_ref()?));
                    Value::Step {
                        instruction: *instruction,
                        left: left.expect("a step has a left side"),
                        right,
                    }
                }
            };
            let place = *of_values.entry(value).or_insert_with(|| graph.push(value));
            of_nodes.insert(node, place);
            stack.pop();
        }
        graph
    }

    /// The shape that all the sources broadcast to.
    pub fn shape(&self) -> Result<Dims> {
        let join =
            |shape: Dims, source: &Source| Dims::broadcast(shape.shape(), source.dims.shape());
        self.sources.iter().try_fold(Dims::new(&[])?, join)
    }

    /// The shape of each value: what its own sources broadcast to.
    pub fn shapes(&self) -> Result<Vec<Dims>> {
        let mut shapes = Vec::<Dims>::with_capacity(self.values.len());
        for &value in &self.values {
            let own = match value {
                Value::Source(number) => self.sources[number].dims.dense(),
                _ => Dims::new(&[])?,
            };
            let join =
                |shape: Dims, side: usize| Dims::broadcast(shape.shape(), shapes[side].shape());
            shapes.push(sides(value).try_fold(own, join)?);
        }
        Ok(shapes)
    }

    /// The places of the values that one is computed from.
    pub fn sides(&self, place: usize) -> impl Iterator<Item = usize> + use<> {
        sides(self.values[place])
    }

    fn push(&mut self, value: Value) -> usize {
        self.heights.push(sides(value).map(|side| self.heights[side] + 1).max().unwrap_or(0));
        self.values.push(value);
        self.values.len() - 1
    }

    /// The number of a source. One view that is named twice is loaded once.
    fn number_of(&mut self, source: Source<'a>) -> usize {
        let is_same = |other: &Source| {
            let elements = match (source.elements, other.elements) {
                (Some(these), Some(those)) => these.is_same_as(those),
                (these, those) => these.is_none() && those.is_none(),
            };
            elements && other.dims == source.dims && other.is_bitmap == source.is_bitmap
        };
        self.sources.iter().position(is_same).unwrap_or_else(|| {
            self.sources.push(source);
            self.sources.len() - 1
        })
    }
}

fn sides(value: Value) -> impl Iterator<Item = usize> {
    match value {
        Value::Step { left, right, .. } => [Some(left), right],
        _ => [None; 2],
    }
    .into_iter()
    .flatten()
}
