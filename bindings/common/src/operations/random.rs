//! Random numbers.

use super::Run;
use crate::job::Job;
use crate::value::{INDEX, is_float};
use crate::{DataType, ErrorKind, Result, Tensor};
use warpwright::Backend;
use warpwright::dynamic::Distribution;
use warpwright::random::{Generator, Philox};

/// Where [`Random`] numbers come from.
#[derive(Debug)]
pub enum Source {
    /// A seed and an offset on the host.
    Seed(Philox),
    /// The same, as two 64-bit integers in an array that may be written. The call moves the offset on.
    State(Tensor),
}

/// An array of random numbers.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Random {
    pub distribution: Distribution,
    pub source: Source,
    pub data_type: DataType,
    pub shape: Vec<usize>,
}

impl Run for Random {
    fn run<B: Backend>(&self, job: &mut Job<B>) -> Result<()> {
        let Self { distribution, data_type, .. } = *self;
        let expected =
            if distribution == Distribution::Bits { "an integer type" } else { "a float" };
        if data_type == DataType::Bool
            || is_float(data_type) == (distribution == Distribution::Bits)
        {
            return Err(
                ErrorKind::Type.with(format!("`dtype` is {data_type}, but must be {expected}"))
            );
        }
        let (place, mut state);
        let generator = match &self.source {
            Source::Seed(philox) => Generator::from(*philox),
            Source::State(words) => {
                let is_wide =
                    words.data_type().element_type().size() == 8 && !is_float(words.data_type());
                if !is_wide || words.shape() != [2] || words.strides().is_some() {
                    return Err(ErrorKind::Value.with(
                        "a state must be two adjacent 64-bit integers: a seed and an offset",
                    ));
                }
                place = job.state("seed", &words.clone().reinterpret(INDEX)?)?;
                state = job.view_of(&place)?.typed::<i64>()?.reinterpret::<Philox>()?;
                Generator::on_device(&mut state)
            }
        };
        job.finish(
            job.front().random(generator, distribution, data_type.element_type(), &self.shape)?,
            [data_type],
        )
    }
}
