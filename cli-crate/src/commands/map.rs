//! `add` and `square`.

use crate::array::{Array, Output, broadcast};
use anyhow::Result;
use std::path::Path;
use warpwright::dynamic::with_element;
use warpwright::{Backend, Device};

pub fn add<B: Backend>(device: &Device<B>, a: &Path, b: &Path, output: &Path) -> Result<()> {
    let (a, b) = Array::open_both(a, b)?;
    let (dtype, shape) = (a.dtype.promote(b.dtype), broadcast(&a.shape, &b.shape)?);
    let mut output = Output::create(output, dtype, &shape)?;
    with_element!(dtype.element_type(), |T| {
        let (a, b) = (a.into_source::<T, B>(&shape, true)?, b.into_source(&shape, false)?);
        device.pipeline().add_into(a, b, output.sink())?;
    });
    output.commit()
}

pub fn square<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let input = Array::open(input)?;
    let (element_type, shape) = (input.dtype.in_arithmetic(), input.shape.clone());
    let mut output = Output::create(output, element_type.into(), &shape)?;
    with_element!(element_type, |T| {
        device.pipeline().square_into(input.into_source::<T, B>(&shape, true)?, output.sink())?;
    });
    output.commit()
}
