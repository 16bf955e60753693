//! Checks of the pointers and enums that C passes.

use std::mem::{MaybeUninit, transmute_copy};
use warpwright::dlpack::DLTensor;
use warpwright_common::{Error, ErrorKind, Number, Operand, Result, Tensor};

/// One number for all parts or rows, or a tensor with one for each.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ww_setting {
    /// The number for all, unless there is a tensor.
    pub all: f64,
    /// The tensor, or null.
    pub each: *const DLTensor,
}

/// The same as a `ww_setting`, for whole numbers.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ww_whole_setting {
    /// The number for all, unless there is a tensor.
    pub all: u64,
    /// The tensor, or null.
    pub each: *const DLTensor,
}

/// Reads the arguments of one call. To hold one is to know that they keep the crate's contract.
pub(crate) struct Arguments(());

impl Arguments {
    /// # Safety
    /// All that its methods are given keeps the crate's contract.
    pub unsafe fn vouched_for() -> Self {
        Self(())
    }

    pub fn tensor(&self, name: &str, given: *const DLTensor) -> Result<Tensor> {
        // SAFETY: by the contract, the pointer is null or valid.
        let given = unsafe { given.as_ref() }.ok_or_else(|| is_null(name))?;
        // SAFETY: by the contract, the shape and the strides have `ndim` numbers.
        unsafe { Tensor::from_dlpack(given) }.map_err(|error| {
            let Error { kind, message } = error.into();
            kind.with(format!("`{name}`: {message}"))
        })
    }

    pub fn input(&self, name: &str, given: *const DLTensor) -> Result<Operand> {
        self.tensor(name, given).map(Operand::from)
    }

    pub fn optional(&self, name: &str, given: *const DLTensor) -> Result<Option<Operand>> {
        (!given.is_null()).then(|| self.input(name, given)).transpose()
    }

    pub fn setting(&self, name: &str, given: ww_setting) -> Result<Operand> {
        Ok(self.optional(name, given.each)?.unwrap_or(Operand::Number(Number::Float(given.all))))
    }

    pub fn whole_setting(&self, name: &str, given: ww_whole_setting) -> Result<Operand> {
        let all = Operand::Number(Number::Integer(given.all.into()));
        Ok(self.optional(name, given.each)?.unwrap_or(all))
    }

    /// A copy of an array on the host. An empty one may be null.
    pub fn list<T: Copy>(&self, name: &str, first: *const T, len: usize) -> Result<Vec<T>> {
        // SAFETY: by the contract, a pointer that is not null points to `len` values.
        let read = || (0..len).map(|index| unsafe { first.add(index).read() }).collect();
        if first.is_null() && len > 0 { Err(is_null(name)) } else { Ok(read()) }
    }

    /// The meaning of an enum, from a table of its cases.
    ///
    /// C can pass any number as an enum, and a Rust enum must never hold a number that it has no case for. So the
    /// argument is a `MaybeUninit`, which the header shows as the enum itself, and only its number is read.
    pub fn case<E, T, const N: usize>(
        &self,
        name: &str,
        given: MaybeUninit<E>,
        meanings: [(E, T); N],
    ) -> Result<T> {
        const { assert!(size_of::<E>() == size_of::<i32>()) };
        // SAFETY: each of our enums is an `i32`, and by the contract C has given this one a value.
        let number = |case: &MaybeUninit<E>| unsafe { transmute_copy::<_, i32>(case) };
        let given = number(&given);
        let matches =
            |(case, meaning)| (number(&MaybeUninit::new(case)) == given).then_some(meaning);
        meanings.into_iter().find_map(matches).ok_or_else(|| {
            ErrorKind::Value.with(format!("`{name}` is {given}, which is not a case of its enum"))
        })
    }
}

pub(crate) fn is_null(name: &str) -> Error {
    ErrorKind::Value.with(format!("`{name}` is null"))
}
