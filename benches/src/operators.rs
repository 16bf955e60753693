//! The cases with an operator of a user's own. The harness calls them as Python calls any user's kernel.

use warpwright::dlpack::Arguments;
use warpwright::{Backend, Device, Result};
use warpwright_lessons::operators::Add;

fn user_sum<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    device.reduce_with_into::<f32, _>(&arguments.input(0)?, Add, &mut arguments.output(0)?)
}

warpwright::export!(user_sum; with warpwright_lessons::with_kernels);
