//! A checked description of another library's array.

use super::{DLDevice, DLTensor, DataType, bad_tensor};
use crate::array::check_size;
use crate::dynamic::{AnyView, AnyViewMut};
use crate::runtime::{Span, SpanMut};
use crate::{Backend, Error, Result};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

/// The machine that works on an array. It displays as `cpu` or `cuda:N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// The CPU executor.
    Host,
    /// The GPU with this number.
    Gpu(usize),
}

impl TryFrom<DLDevice> for Location {
    type Error = Error;

    fn try_from(DLDevice { device_type, device_id }: DLDevice) -> Result<Self> {
        match (device_type, usize::try_from(device_id)) {
            (1 | 3, _) => Ok(Self::Host),
            (2 | 13, Ok(ordinal)) => Ok(Self::Gpu(ordinal)),
            _ => Err(bad_tensor(format!(
                "it is on DLPack's device ({device_type}, {device_id}), which is neither the host nor an NVIDIA GPU"
            ))),
        }
    }
}

impl From<Location> for DLDevice {
    fn from(location: Location) -> Self {
        match location {
            Location::Host => Self { device_type: 1, device_id: 0 },
            Location::Gpu(ordinal) => Self { device_type: 2, device_id: ordinal as i32 },
        }
    }
}

impl std::fmt::Display for Location {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Host => formatter.write_str("cpu"),
            Self::Gpu(ordinal) => write!(formatter, "cuda:{ordinal}"),
        }
    }
}

/// Where another library's array lies. It neither owns nor borrows the memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tensor {
    location: Location,
    data_type: DataType,
    shape: Vec<usize>,
    /// In elements, or `None` if the array is dense.
    strides: Option<Vec<isize>>,
    /// The address of the element whose indices are all 0.
    first: usize,
    /// The addresses from the lowest element to the end of the highest.
    bytes: Range<usize>,
}

impl Tensor {
    /// The array whose first element is at this `address`. The strides are in elements, and `None` means no gaps.
    ///
    /// # Errors
    /// [`Error::BadTensor`] if the address is null or unaligned, or the strides leave the address space.
    /// [`Error::ShapeTooLarge`], or [`Error::LengthMismatch`] unless there is a stride for each axis.
    pub fn new(
        location: Location,
        address: usize,
        data_type: DataType,
        shape: Vec<usize>,
        strides: Option<Vec<isize>>,
    ) -> Result<Self> {
        check_size(&shape)?;
        if let Some(strides) = &strides {
            Error::check_len("strides", strides.len(), shape.len())?;
        }
        if shape.contains(&0) {
            return Ok(Self { location, data_type, shape, strides: None, first: 0, bytes: 0..0 });
        }
        let size = data_type.element_type().size();
        if address == 0 || !address.is_multiple_of(size) {
            return Err(bad_tensor(format!(
                "its address, {address:#x}, is null or is not aligned for {data_type}"
            )));
        }
        let strides = strides.filter(|strides| !is_dense(&shape, strides));
        let bytes = bytes_reached(address, size, &shape, strides.as_deref());
        let bytes = bytes.ok_or_else(|| bad_tensor("it reaches outside the address space"))?;
        Ok(Self { location, data_type, shape, strides, first: address, bytes })
    }

    /// Checks and copies DLPack's description.
    ///
    /// # Errors
    /// Those of [`new`](Self::new), and [`Error::BadTensor`] for a type or a device that we do not have.
    ///
    /// # Safety
    /// `shape`, and `strides` unless it is null, point to `ndim` numbers.
    pub unsafe fn from_dlpack(tensor: &DLTensor) -> Result<Self> {
        let rank =
            usize::try_from(tensor.ndim).ok().filter(|&rank| rank == 0 || !tensor.shape.is_null());
        let rank = rank.ok_or_else(|| bad_tensor("it has no shape"))?;
        // SAFETY: the caller vouches for the numbers, and with no axes none is read.
        let numbers =
            |first: *mut i64| (0..rank).map(move |axis| unsafe { first.add(axis).read() });
        let shape = numbers(tensor.shape).map(usize::try_from).collect::<Result<_, _>>();
        let data_type = DataType::try_from(tensor.dtype)?;
        let signed = |stride| signed_stride(stride, data_type.element_type().size());
        let strides =
            (!tensor.strides.is_null()).then(|| numbers(tensor.strides).map(signed).collect());
        Self::new(
            tensor.device.try_into()?,
            // An offset does not make a null pointer an address.
            if tensor.data.is_null() {
                0
            } else {
                tensor.data.expose_provenance().wrapping_add(tensor.byte_offset as usize)
            },
            data_type,
            shape.map_err(|_| bad_tensor("an axis has a negative length"))?,
            strides,
        )
    }

    /// DLPack's description. It points into this one, so it must not outlive it.
    pub fn to_dlpack(&self) -> DLTensor {
        const { assert!(size_of::<usize>() == size_of::<i64>()) };
        let strides = self.strides.as_ref().map_or(std::ptr::null(), |strides| strides.as_ptr());
        DLTensor {
            data: with_exposed_provenance_mut(self.first),
            device: self.location.into(),
            ndim: self.shape.len() as i32,
            dtype: self.data_type.into(),
            shape: self.shape.as_ptr().cast_mut().cast(),
            strides: strides.cast_mut().cast(),
            byte_offset: 0,
        }
    }

    /// The machine that works on it.
    pub fn location(&self) -> Location {
        self.location
    }

    /// The type of its elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step on each axis in elements, or `None` if the array is dense.
    pub fn strides(&self) -> Option<&[isize]> {
        self.strides.as_deref()
    }

    /// The address of the element whose indices are all 0.
    pub fn address(&self) -> usize {
        self.first
    }

    /// The addresses from its lowest element to the end of its highest.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// Whether it may share memory with the `other`.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end
    }

    /// The same bits, as another type.
    ///
    /// # Errors
    /// [`Error::BadTensor`] unless the two have one size.
    pub fn reinterpret(self, data_type: DataType) -> Result<Self> {
        match data_type.element_type().size() == self.data_type.element_type().size() {
            true => Ok(Self { data_type, ..self }),
            false => Err(bad_tensor(format!("{} cannot be read as {data_type}", self.data_type))),
        }
    }

    /// The array, as an input.
    ///
    /// # Errors
    /// [`Error::WrongRank`] if it has gaps and more than eight axes.
    ///
    /// # Safety
    /// It is in the memory of each device that is given the view. Until that work has run, it stays allocated, and only
    /// work that is ordered with ours writes it.
    pub unsafe fn view<'a, B: Backend>(&self) -> Result<AnyView<'a, B>> {
        // SAFETY: bytes need no alignment, and the caller vouches for them.
        let bytes =
            unsafe { Span::at(with_exposed_provenance(self.bytes.start), self.bytes.len(), 1) };
        let element_type = self.data_type.element_type();
        let Some(strides) = &self.strides else {
            return AnyView::of_bytes(bytes, element_type, &self.shape);
        };
        AnyView::of_bytes(bytes, element_type, &[self.bytes.len() / element_type.size()])?
            .rearrange(|_| crate::Dims::new(&self.shape)?.with_strides(strides))
    }

    /// The array, as an output.
    ///
    /// # Errors
    /// Those of [`view`](Self::view), and [`Error::OverlapsItself`] if two elements may share a place.
    ///
    /// # Safety
    /// As for `view`. Besides, it may be written, only work that is ordered with ours reads it, and it overlaps no other
    /// argument of a call.
    pub unsafe fn view_mut<'a, B: Backend>(&self) -> Result<AnyViewMut<'a, B>> {
        // SAFETY: bytes need no alignment, and the caller vouches for them.
        let bytes = unsafe {
            SpanMut::at(with_exposed_provenance_mut(self.bytes.start), self.bytes.len(), 1)
        };
        let element_type = self.data_type.element_type();
        let Some(strides) = &self.strides else {
            return AnyViewMut::of_bytes(bytes, element_type, &self.shape);
        };
        AnyViewMut::of_bytes(bytes, element_type, &[self.bytes.len() / element_type.size()])?
            .rearrange(|_| crate::Dims::new(&self.shape)?.with_strides(strides))
    }
}

/// Whether the elements lie one after another. An axis of length 1 may have any stride.
fn is_dense(shape: &[usize], strides: &[isize]) -> bool {
    let follows =
        |step: usize, (&len, &stride)| (len == 1 || stride == step as isize).then_some(step * len);
    shape.iter().zip(strides).rev().try_fold(1, follows).is_some()
}

/// The addresses that an array with some elements covers, if there are such addresses.
fn bytes_reached(
    first: usize,
    size: usize,
    shape: &[usize],
    strides: Option<&[isize]>,
) -> Option<Range<usize>> {
    let Some(strides) = strides else {
        return Some(first..first.checked_add(shape.iter().product::<usize>().checked_mul(size)?)?);
    };
    let mut bytes = first..first.checked_add(size)?;
    for (&len, &stride) in shape.iter().zip(strides) {
        let reach = (len - 1).checked_mul(stride.unsigned_abs())?.checked_mul(size)?;
        match stride < 0 {
            true => bytes.start = bytes.start.checked_sub(reach)?,
            false => bytes.end = bytes.end.checked_add(reach)?,
        }
    }
    Some(bytes)
}

/// A stride of elements of this `size`. CuPy divides a negative stride in bytes as if it had no sign, and this undoes that.
fn signed_stride(stride: i64, size: usize) -> isize {
    let bytes = (stride as usize).checked_mul(size);
    bytes.map_or(stride as isize, |bytes| bytes as isize / size as isize)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dynamic::ElementType;

    fn of_i32(address: usize, shape: &[usize], strides: &[isize]) -> Result<Tensor> {
        Tensor::new(
            Location::Host,
            address,
            ElementType::I32.into(),
            shape.into(),
            Some(strides.into()),
        )
    }

    #[test]
    fn the_bytes_follow_the_strides_and_the_offset() -> Result<()> {
        let backward = of_i32(400, &[2, 3], &[10, -2])?;
        assert_eq!(backward.bytes(), 384..444);
        let moved = DLTensor { byte_offset: 8, ..backward.to_dlpack() };
        // SAFETY: the shape and the strides are those of `backward`.
        assert_eq!(unsafe { Tensor::from_dlpack(&moved) }?, of_i32(408, &[2, 3], &[10, -2])?);

        assert_eq!(of_i32(400, &[1, 3], &[-77, 1])?.strides(), None);
        assert!(
            backward.overlaps(&of_i32(440, &[], &[])?)
                && !backward.overlaps(&of_i32(444, &[], &[])?)
        );
        assert!(!backward.overlaps(&of_i32(400, &[0], &[1])?));
        Ok(())
    }

    #[test]
    fn a_negative_stride_may_have_lost_its_sign() -> Result<()> {
        let (backward, mut strides) = (of_i32(400, &[3], &[-2])?, [(-8i64 as u64 / 4) as i64]);
        let given = DLTensor { strides: strides.as_mut_ptr(), ..backward.to_dlpack() };
        // SAFETY: there is a length and a stride for the one axis.
        assert_eq!(unsafe { Tensor::from_dlpack(&given) }?, backward);
        Ok(())
    }

    #[test]
    fn impossible_addresses_are_refused() {
        for (address, stride) in [(0, 1), (402, 1), (4, -1), (4, isize::MAX), (usize::MAX - 7, 1)] {
            assert!(matches!(of_i32(address, &[3], &[stride]), Err(Error::BadTensor { .. })));
        }
    }
}
