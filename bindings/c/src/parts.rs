//! How C names the parts of a tensor.

use crate::arguments::Arguments;
use std::mem::MaybeUninit;
use std::ptr::null;
use warpwright::dlpack::DLTensor;
use warpwright_common::{Parts, Result};

/// The ways to divide a tensor into parts.
#[derive(Clone, Copy)]
#[repr(i32)]
pub enum ww_division {
    WW_WHOLE = 0,
    WW_AXIS = 1,
    WW_AXES = 2,
    WW_SEGMENTS = 3,
}

/// The parts of a tensor that an operation works on apart. `ww_whole`, `ww_axis`, `ww_axes` and `ww_segments` make one.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ww_parts {
    pub division: MaybeUninit<ww_division>,
    pub axis: i64,
    pub axes: *const i64,
    pub axis_count: usize,
    pub offsets: *const DLTensor,
}

fn divided(division: ww_division) -> ww_parts {
    let division = MaybeUninit::new(division);
    ww_parts { division, axis: 0, axes: null(), axis_count: 0, offsets: null() }
}

/// The whole tensor is one part. A sort, a top-k or a running sum then needs a tensor with one axis.
#[unsafe(no_mangle)]
pub extern "C" fn ww_whole() -> ww_parts {
    divided(ww_division::WW_WHOLE)
}

/// Each line along an axis is a part. A negative axis counts from the last.
#[unsafe(no_mangle)]
pub extern "C" fn ww_axis(axis: i64) -> ww_parts {
    ww_parts { axis, ..divided(ww_division::WW_AXIS) }
}

/// Each part spans several axes. The result points to the list, and does not copy it.
#[unsafe(no_mangle)]
pub extern "C" fn ww_axes(axes: *const i64, axis_count: usize) -> ww_parts {
    ww_parts { axes, axis_count, ..divided(ww_division::WW_AXES) }
}

/// Part `i` of a tensor with one axis lies from `offsets[i]` up to `offsets[i + 1]`. The result points to the offsets.
#[unsafe(no_mangle)]
pub extern "C" fn ww_segments(offsets: *const DLTensor) -> ww_parts {
    ww_parts { offsets, ..divided(ww_division::WW_SEGMENTS) }
}

impl Arguments {
    pub(crate) fn parts(&self, given: ww_parts) -> Result<Parts> {
        use ww_division::*;
        let cases = [WW_WHOLE, WW_AXIS, WW_AXES, WW_SEGMENTS].map(|case| (case, case));
        Ok(match self.case("parts.division", given.division, cases)? {
            WW_WHOLE => Parts::All,
            WW_AXIS => Parts::Axes(vec![given.axis]),
            WW_AXES => Parts::Axes(self.list("axes", given.axes, given.axis_count)?),
            WW_SEGMENTS => Parts::Offsets(self.input("offsets", given.offsets)?),
        })
    }
}
