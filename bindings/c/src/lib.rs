//! Warpwright's operations as C functions, on DLPack tensors and the caller's stream.
//!
//! `generate-header` makes `include/warpwright.h` from this crate, so the doc comments of public items are written for
//! a C programmer. Each function checks its arguments, builds one of the shared operations, and runs it.
//!
//! # Safety
//! All unsafe functions here have one contract, which the header states too:
//!
//! - Each pointer is null or points to what its type says, and a tensor's shape and strides have `ndim` numbers.
//! - The stream is alive, and belongs to the primary context of the tensors' GPU.
//! - Each tensor describes memory on its device. That stays allocated until the work has run, is used only by work that
//!   is ordered with the stream, and may be written if the tensor is an output.

#![allow(non_camel_case_types, reason = "the types have the names that they have in C")]
#![allow(clippy::missing_safety_doc, reason = "all functions share the crate's contract")]

mod arguments;
mod device;
mod operations;
mod outputs;
mod parts;
mod status;
