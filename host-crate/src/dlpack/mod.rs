//! Other libraries' arrays, as DLPack describes them.
//!
//! A [`Tensor`] is a checked copy of a [`DLTensor`], and gives the views that the [dynamic front](crate::dynamic)
//! takes. The bindings for Python, C and candle are built on it. [`export!`](crate::export) goes the other way: it lets
//! Python call a function of yours on its own arrays and stream.

mod abi;
mod data_type;
mod export;
mod tensor;

pub use abi::{DLDataType, DLDevice, DLTensor};
pub use data_type::DataType;
pub use export::Arguments;
#[doc(hidden)]
pub use export::{EXPORT_PREFIX, Invocation};
pub use tensor::{Location, Tensor};

fn bad_tensor(reason: impl Into<String>) -> crate::Error {
    crate::Error::BadTensor { reason: reason.into() }
}
