//! The driver's functions, as we declare them.
//!
//! cudarc's own bindings panic when the library or a symbol is missing, change with the toolkit that
//! it was built beside, and make an unknown error code undefined behaviour.

#![allow(non_snake_case, clippy::too_many_arguments)]

use crate::{Error, Result};
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };
/// CUDA 12.0, the first to give streams and contexts identities of their own.
const MIN_VERSION: u32 = 12_000;

pub const INVALID_VALUE: u32 = 1;
pub const OUT_OF_MEMORY: u32 = 2;
pub const STUB_LIBRARY: u32 = 34;
pub const NO_DEVICE: u32 = 100;
pub const NOT_READY: u32 = 600;

/// A context, stream, event, library, module, function, pool, graph or user object.
pub type Handle = usize;
/// A place in the address space that the host and the GPUs share.
pub type Address = usize;

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchShape {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub stream: Handle,
    pub attributes: *const LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub struct LaunchAttribute {
    pub id: u32,
    pub value: [u64; 8],
}

/// `CUmemLocation`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Location {
    pub kind: u32,
    pub id: i32,
}

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    security_attributes: usize,
    reserved: [u8; 64],
}

impl PoolProperties {
    /// Ordinary memory of `device`, which no other process shares.
    pub fn on(device: i32) -> Self {
        const PINNED: u32 = 1;
        const DEVICE: u32 = 1;
        let location = Location { kind: DEVICE, id: device };
        Self {
            allocation_type: PINNED,
            handle_types: 0,
            location,
            security_attributes: 0,
            reserved: [0; 64],
        }
    }
}

macro_rules! functions {
    ($($name:ident($($argument:ident: $ty:ty),*);)*) => {
        struct Functions {
            $($name: Option<unsafe extern "system" fn($($ty),*) -> u32>,)*
        }

        impl Functions {
            fn find(library: &Library) -> Self {
                // SAFETY: these are the signatures in `cuda.h`.
                unsafe { Self { $($name: library.get(stringify!($name)).ok().map(|symbol| *symbol),)* } }
            }
        }

        $(pub unsafe fn $name($($argument: $ty),*) -> Result<()> {
            let driver = Driver::get()?;
            let function = driver.functions.$name.ok_or_else(|| driver.too_old())?;
            // SAFETY: the symbol has this signature, and the library is never unloaded. The caller vouches that
            // the arguments are what the driver documents for this function.
            match unsafe { function($($argument),*) } {
                0 => Ok(()),
                code => Err(error(stringify!($name), code)),
            }
        })*
    };
}

functions! {
    cuInit(flags: u32);
    cuDeviceGetCount(count: *mut i32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetName(name: *mut c_char, len: i32, device: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: u32, device: i32);
    cuDeviceTotalMem_v2(bytes: *mut usize, device: i32);

    cuCtxGetId(context: Handle, id: *mut u64);
    cuCtxGetCurrent(context: *mut Handle);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();

    cuLibraryLoadData(
        library: *mut Handle, ptx: *const u8, jit_names: *mut u32, jit_values: *mut usize, jit_options: u32,
        names: *mut u32, values: *mut usize, options: u32
    );
    cuLibraryUnload(library: Handle);
    cuLibraryGetModule(module: *mut Handle, library: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const u8);
    cuModuleGetGlobal_v2(address: *mut Address, bytes: *mut usize, module: Handle, name: *const u8);
    cuFuncSetAttribute(function: Handle, attribute: u32, value: i32);
    cuLaunchKernelEx(shape: *const LaunchShape, function: Handle, parameters: *mut *mut c_void, extra: usize);

    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamGetId(stream: Handle, id: *mut u64);
    cuStreamSynchronize(stream: Handle);
    cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);

    cuEventCreate(event: *mut Handle, flags: u32);
    cuEventDestroy_v2(event: Handle);
    cuEventRecordWithFlags(event: Handle, stream: Handle, flags: u32);
    cuEventQuery(event: Handle);
    cuEventSynchronize(event: Handle);

    cuMemAlloc_v2(address: *mut Address, bytes: usize);
    cuMemFree_v2(address: Address);
    cuMemPoolCreate(pool: *mut Handle, properties: *const PoolProperties);
    cuMemPoolSetAttribute(pool: Handle, attribute: u32, value: *const u64);
    cuMemPoolGetAttribute(pool: Handle, attribute: u32, value: *mut u64);
    cuMemPoolTrimTo(pool: Handle, bytes_to_keep: usize);
    cuMemAllocFromPoolAsync(address: *mut Address, bytes: usize, pool: Handle, stream: Handle);
    cuMemFreeAsync(address: Address, stream: Handle);
    cuMemHostAlloc(address: *mut Address, bytes: usize, flags: u32);
    cuMemFreeHost(address: Address);
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize);
    cuMemAllocManaged(address: *mut Address, bytes: usize, flags: u32);
    cuMemPrefetchAsync(address: Address, bytes: usize, device: i32, stream: Handle);
    cuMemPrefetchAsync_v2(address: Address, bytes: usize, to: Location, flags: u32, stream: Handle);
    cuMemAdvise(address: Address, bytes: usize, advice: u32, device: i32);
    cuMemAdvise_v2(address: Address, bytes: usize, advice: u32, location: Location);
    cuMemcpyAsync(to: Address, from: Address, bytes: usize, stream: Handle);
    cuMemsetD8Async(address: Address, value: u8, bytes: usize, stream: Handle);

    cuThreadExchangeStreamCaptureMode(mode: *mut u32);
    cuStreamGetCaptureInfo_v2(
        stream: Handle, status: *mut u32, id: *mut u64, graph: *mut Handle, nodes: *mut Handle, count: *mut usize
    );
    cuUserObjectCreate(
        object: *mut Handle, data: *mut c_void, destroy: unsafe extern "system" fn(*mut c_void),
        references: u32, flags: u32
    );
    cuUserObjectRelease(object: Handle, references: u32);
    cuGraphRetainUserObject(graph: Handle, object: Handle, references: u32, flags: u32);
}

/// The value that `call` writes through its pointer.
pub fn output<T: Default>(call: impl FnOnce(*mut T) -> Result<()>) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value)?;
    Ok(value)
}

/// The newest CUDA that the driver supports, as major and minor.
pub fn version() -> Result<(u32, u32)> {
    Ok(Driver::get()?.major_minor())
}

/// The error for a call that returned `code`.
pub fn error(call: &'static str, code: u32) -> Error {
    let description = DRIVER.get().and_then(|driver| driver.describe(code));
    Error::Driver { call, code, description: description.unwrap_or("unknown error".into()) }
}

/// The driver's code in `result`, if it has one.
pub fn code<T>(result: &Result<T>) -> Option<u32> {
    match result {
        Err(Error::Driver { code, .. }) => Some(*code),
        _ => None,
    }
}

static DRIVER: OnceLock<Driver> = OnceLock::new();

struct Driver {
    library: Library,
    functions: Functions,
    version: u32,
}

impl Driver {
    fn get() -> Result<&'static Self> {
        match DRIVER.get() {
            Some(driver) => Ok(driver),
            None => Self::load().map(|driver| DRIVER.get_or_init(|| driver)),
        }
    }

    fn load() -> Result<Self> {
        let missing = |error: libloading::Error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            Error::NoDriver { cause: cause.to_string() }
        };
        let mut version = 0;
        // SAFETY: the driver's library is safe to load, and this is the signature in `cuda.h`.
        let (library, code) = unsafe {
            let library = Library::new(LIBRARY).map_err(missing)?;
            let get_version =
                library.get::<unsafe extern "system" fn(*mut u32) -> u32>("cuDriverGetVersion");
            let code = get_version.map_err(missing)?(&raw mut version);
            (library, code)
        };
        let driver = Self { functions: Functions::find(&library), library, version };
        match code {
            STUB_LIBRARY => Err(stub()),
            _ if version < MIN_VERSION => Err(driver.too_old()),
            _ => Ok(driver),
        }
    }

    fn major_minor(&self) -> (u32, u32) {
        (self.version / 1000, self.version % 1000 / 10)
    }

    fn too_old(&self) -> Error {
        let (major, minor) = self.major_minor();
        Error::OldDriver { major, minor }
    }

    fn describe(&self, code: u32) -> Option<String> {
        type GetErrorString = unsafe extern "system" fn(u32, *mut *const c_char) -> u32;
        let mut text = std::ptr::null();
        // SAFETY: this is the signature in `cuda.h`, and the text is static or null.
        unsafe {
            self.library.get::<GetErrorString>("cuGetErrorString").ok()?(code, &raw mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy().into_owned())
        }
    }
}

pub fn stub() -> Error {
    Error::NoDriver { cause: "the toolkit's stub of libcuda is on the library path".into() }
}
