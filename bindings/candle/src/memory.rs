//! The addresses of candle's storage, new storage, and the stream that both are used on.

use candle_core::backend::BackendDevice;
use candle_core::cpu_backend::CpuDevice;
use candle_core::{CpuStorage, DType, Device, Result, Shape, Storage, bail};
use warpwright_common::{Location, Queue};

#[cfg(feature = "cuda")]
use candle_core::cuda::{
    CudaStorageSlice,
    cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop},
};

/// Evaluates `$body` with the `$elements` of one of candle's enums of storage, whichever of our types they have.
macro_rules! with_elements {
    ($kind:ident, $storage:expr, |$elements:ident| $body:expr) => {
        with_elements!(@arms $kind, $storage, $elements, $body, U8 U32 I16 I32 I64 BF16 F16 F32 F64)
    };
    (@arms $kind:ident, $storage:expr, $elements:ident, $body:expr, $($case:ident)*) => {
        match $storage {
            $($kind::$case($elements) => Ok($body),)*
            _ => bail!("Warpwright takes no floats of 8 bits or fewer"),
        }
    };
}

/// One of candle's devices that Warpwright can work on.
pub(crate) enum Memory {
    Host,
    #[cfg(feature = "cuda")]
    Gpu(candle_core::CudaDevice, std::sync::Arc<CudaStream>),
}

/// The address of some storage that is being read. Keep it until the work that reads it has been enqueued.
pub(crate) struct Reading<'a> {
    pub address: usize,
    /// When this is dropped, cudarc records the event that a later write on another stream waits for.
    #[cfg(feature = "cuda")]
    _event: Option<SyncOnDrop<'a>>,
    _storage: &'a Storage,
}

impl Memory {
    pub fn of(device: &Device) -> Result<Self> {
        match device {
            Device::Cpu => Ok(Self::Host),
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => Ok(Self::Gpu(gpu.clone(), gpu.cuda_stream())),
            #[cfg(not(feature = "cuda"))]
            Device::Cuda(_) => bail!("a GPU needs the `cuda` feature of warpwright-candle"),
            Device::Metal(_) => bail!("Warpwright does not run on Metal"),
        }
    }

    /// The device's own stream, which lives as long as `self` does.
    pub fn queue(&self) -> Queue {
        match self {
            Self::Host => Queue { location: Location::Host, stream: std::ptr::null_mut() },
            #[cfg(feature = "cuda")]
            Self::Gpu(_, stream) => Queue {
                location: Location::Gpu(stream.context().ordinal()),
                stream: stream.cu_stream().cast(),
            },
        }
    }

    /// New storage from candle's allocator.
    ///
    /// # Safety
    /// No element is read before it has been written.
    pub unsafe fn allocate(&self, shape: &Shape, dtype: DType) -> Result<Storage> {
        match self {
            Self::Host => CpuDevice.zeros_impl(shape, dtype).map(Storage::Cpu),
            #[cfg(feature = "cuda")]
            // SAFETY: the caller vouches that the unwritten elements are not read.
            Self::Gpu(gpu, _) => unsafe { gpu.alloc_uninit(shape, dtype) }.map(Storage::Cuda),
        }
    }

    /// Starts to read some storage. The stream first waits for other streams' writes of it.
    pub fn read<'a>(&'a self, storage: &'a Storage) -> Result<Reading<'a>> {
        match (self, storage) {
            (Self::Host, Storage::Cpu(host)) => {
                with_elements!(CpuStorage, host, |vector| Reading {
                    address: vector.as_ptr().expose_provenance(),
                    #[cfg(feature = "cuda")]
                    _event: None,
                    _storage: storage,
                })
            }
            #[cfg(feature = "cuda")]
            (Self::Gpu(_, stream), Storage::Cuda(gpu)) => {
                with_elements!(CudaStorageSlice, &gpu.slice, |slice| {
                    let (address, event) = slice.device_ptr(stream);
                    Reading { address: address as usize, _event: Some(event), _storage: storage }
                })
            }
            _ => bail!("a tensor's storage is not on its device"),
        }
    }

    /// Marks some storage as written by all that the stream has been given so far, and returns its address.
    ///
    /// Work on other streams waits for the latest mark. So call this once to get the address, and again when the work
    /// that writes there has been enqueued.
    pub fn mark_written(&self, storage: &mut Storage) -> Result<usize> {
        match (self, storage) {
            (Self::Host, Storage::Cpu(host)) => {
                with_elements!(CpuStorage, host, |vector| vector.as_mut_ptr().expose_provenance())
            }
            #[cfg(feature = "cuda")]
            (Self::Gpu(_, stream), Storage::Cuda(gpu)) => {
                with_elements!(CudaStorageSlice, &mut gpu.slice, |slice| {
                    let (address, event) = slice.device_ptr_mut(stream);
                    drop(event);
                    address as usize
                })
            }
            _ => bail!("a tensor's storage is not on its device"),
        }
    }
}
