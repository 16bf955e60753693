//! The C structs of DLPack 1 that describe an array.

use std::ffi::c_void;

/// Where an array's memory is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    /// 1 is the host, 2 a CUDA GPU, 3 pinned host memory, and 13 managed memory.
    pub device_type: i32,
    /// The number of the GPU.
    pub device_id: i32,
}

/// The type of an array's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    /// 0 is a signed integer, 1 an unsigned one, 2 an IEEE float, 4 a bfloat, and 6 a boolean.
    pub code: u8,
    /// The bits in one lane.
    pub bits: u8,
    /// 1, unless an element is a vector.
    pub lanes: u16,
}

/// An array that someone else owns.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLTensor {
    /// With `byte_offset`, the address of the element whose indices are all 0.
    pub data: *mut c_void,
    /// Where that is.
    pub device: DLDevice,
    /// The number of axes.
    pub ndim: i32,
    /// The type of the elements.
    pub dtype: DLDataType,
    /// The length of each axis.
    pub shape: *mut i64,
    /// The step on each axis, in elements. Null means no gaps, with the last axis varying fastest.
    pub strides: *mut i64,
    /// What to add to `data`.
    pub byte_offset: u64,
}
