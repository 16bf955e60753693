//! The options that make a command work along an axis.

use clap::Args;

#[derive(Args, Clone, Copy)]
#[group(id = "parts", multiple = false)]
pub struct Parts {
    /// Work along the last axis
    #[arg(long)]
    rows: bool,
    /// Work along this axis. The first is 0, and the last is -1
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    axis: Option<isize>,
}

impl Parts {
    /// The number of the axis, or `None` for the flattened array.
    pub fn axis(self) -> Option<isize> {
        self.axis.or(self.rows.then_some(-1))
    }
}
