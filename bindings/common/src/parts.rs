//! The parts of an array that an operation works on apart, with axes numbered as Python does.

use crate::job::{Dense, Job};
use crate::{ErrorKind, Operand, Result};
use warpwright::Backend;
use warpwright::dynamic::Along;

/// The parts of an array that an operation works on apart.
#[derive(Clone, Debug)]
pub enum Parts {
    /// The whole array is one part.
    All,
    /// Each part spans these axes. A negative one counts from the last.
    Axes(Vec<i64>),
    /// An array with one axis has ragged segments between these offsets.
    Offsets(Operand),
}

/// The [`Parts`] of an array of a known shape.
pub(crate) struct Division<B: Backend> {
    shape: Vec<usize>,
    /// The axes that a part spans.
    axes: Vec<usize>,
    offsets: Option<Dense<B>>,
}

/// The number from 0 of an `axis` that may be negative.
pub(crate) fn axis_number(axis: i64, rank: usize) -> Result<usize> {
    let number = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    number.ok().filter(|&number| number < rank).ok_or_else(|| {
        ErrorKind::Axis.with(format!("an array with {rank} axes has no axis {axis}"))
    })
}

/// Checks that the `argument`, which has this `shape`, has one axis.
pub(crate) fn check_is_flat(argument: &str, shape: &[usize], reason: &str) -> Result<()> {
    match shape.len() {
        1 => Ok(()),
        rank => Err(ErrorKind::Value
            .with(format!("`{argument}` has {rank} axes, but must have one{reason}"))),
    }
}

impl<B: Backend> Job<'_, B> {
    pub(crate) fn divide(&mut self, shape: &[usize], parts: &Parts) -> Result<Division<B>> {
        let (axes, offsets) = match parts {
            Parts::All => ((0..shape.len()).collect(), None),
            Parts::Axes(given) => {
                let mut axes = Vec::with_capacity(given.len());
                for &axis in given {
                    let axis = axis_number(axis, shape.len())?;
                    if axes.contains(&axis) {
                        return Err(warpwright::Error::RepeatedAxis { axis }.into());
                    }
                    axes.push(axis);
                }
                (axes, None)
            }
            Parts::Offsets(offsets) => {
                check_is_flat("x", shape, " to have `offsets`")?;
                let offsets = self.input("offsets", offsets)?.indices("offsets")?;
                check_is_flat("offsets", offsets.shape(), "")?;
                if offsets.shape() == [0] {
                    return Err(warpwright::Error::NoOffsets.into());
                }
                (vec![0], Some(self.dense(offsets)?))
            }
        };
        Ok(Division { shape: shape.to_vec(), axes, offsets })
    }

    /// The same, for an operation whose parts run along one axis.
    pub(crate) fn lines(&mut self, shape: &[usize], parts: &Parts) -> Result<Division<B>> {
        let division = self.divide(shape, parts)?;
        match division.axes.len() {
            1 => Ok(division),
            _ => Err(ErrorKind::Value
                .with(format!("`x` has {} axes, so this needs one `axis`", shape.len()))),
        }
    }
}

impl<B: Backend> Division<B> {
    pub fn along(&self) -> Along<'_, B> {
        match (&self.offsets, &self.axes[..]) {
            (Some(offsets), _) => Along::Offsets(offsets.view()),
            (_, axes) if axes.len() == self.shape.len() => Along::All,
            (_, &[axis]) => Along::Axis(axis),
            (_, axes) => Along::Axes(axes),
        }
    }

    /// The axis of [lines](Job::lines).
    pub fn axis(&self) -> usize {
        self.axes[0]
    }

    pub fn is_ragged(&self) -> bool {
        self.offsets.is_some()
    }

    /// Whether the parts are known to have no elements.
    pub fn has_empty_parts(&self) -> bool {
        !self.is_ragged() && self.axes.iter().any(|&axis| self.shape[axis] == 0)
    }

    /// The shape of a result that has one element for each part.
    pub fn reduced_shape(&self, keeps_axes: bool) -> Vec<usize> {
        if let Some(offsets) = &self.offsets {
            return vec![offsets.view().shape()[0] - 1];
        }
        let reduced = |(axis, &len)| {
            if self.axes.contains(&axis) { keeps_axes.then_some(1) } else { Some(len) }
        };
        self.shape.iter().enumerate().filter_map(reduced).collect()
    }
}
