//! A kernel with its types filled in, as a value.
//!
//! A typed launcher is compiled again for each type that it is called with, and so is all host code above it. Code
//! that takes an [`Instance`] is compiled once. The price is that its launch is `unsafe`: only the sizes of the
//! arguments can be checked.

use super::{EntryPoint, Launch, LaunchConfig, LaunchError};
use core::ffi::c_void;

/// The most parameters of an entry. A buffer counts as two.
const MOST_PARAMETERS: usize = 24;

/// The kind of machine that an [`Instance`] is for.
pub trait Target {
    /// `thread`, if this machine runs kernels on the host. Otherwise `None`, and the kernel is then not even
    /// compiled for the host.
    fn on_host(thread: &'static impl Fn(Parameters)) -> Option<&'static dyn Fn(Parameters)>;

    /// The compiled code of kernel `K`, if this machine has it built in. Since `K` is a type, the code can be looked
    /// up at compile time, and a program then links only that of the kernels which it can launch.
    fn code<K: KernelName>() -> Option<&'static [u8]> {
        None
    }

    /// Hears of each instance that is made for this machine. So it can learn which kernels a function may launch, from a
    /// call that launches only some of them.
    fn note_instance(_: &Instance) {}
}

/// The name of a kernel, as a type. `#[handle]` makes one.
pub trait KernelName {
    /// The package that defines the kernel.
    const PACKAGE: &'static str;
    /// The kernel's name in Rust.
    const KERNEL: &'static str;
}

/// A value of any type, as an argument of [`Instance::launch`].
pub trait AnyArgument {}

impl<T> AnyArgument for T {}

/// How a kernel declares one of its parameters.
#[derive(Clone, Copy)]
pub enum Declared {
    /// A slice or a `DisjointSlice`, which the entry takes as a pointer and a length.
    Buffer,
    /// Any other type.
    Value {
        /// Its size in bytes.
        size: usize,
    },
}

/// The addresses of those parameters of an entry that have not been read yet.
#[derive(Clone, Copy)]
pub struct Parameters(*const *mut c_void);

impl Parameters {
    /// Reads the next parameter. A type with no size has none.
    ///
    /// # Safety
    /// There is a next parameter, and its bytes are a valid `T`.
    #[doc(hidden)]
    pub unsafe fn take<T>(&mut self) -> T {
        let mut address = core::ptr::dangling::<T>();
        if size_of::<T>() > 0 {
            // SAFETY: the caller says that the list has this entry.
            address = unsafe { self.0.read() }.cast();
            self.0 = self.0.wrapping_add(1);
        }
        // SAFETY: the caller vouches for the bytes.
        unsafe { address.read_unaligned() }
    }

    /// Borrows the next parameter where it lies, for a `#[grid_constant]`.
    ///
    /// # Safety
    /// There is a next parameter, and it is an aligned `T`. The result is used only during the launch.
    #[doc(hidden)]
    pub unsafe fn borrow_next<T>(&mut self) -> &'static T {
        const { assert!(size_of::<T>() > 0, "a type with no size has no parameter") };
        // SAFETY: the caller says that the list has this entry, and vouches for what it points to.
        let value = unsafe { &*self.0.read().cast() };
        self.0 = self.0.wrapping_add(1);
        value
    }
}

/// Checks a launch against a kernel's contract, given the kernel's own parameters.
type Check = unsafe fn(LaunchConfig, Parameters) -> Result<(), LaunchError>;

/// One instance of a kernel with [`#[handle]`](crate::ext::handle), for one [`Target`].
#[derive(Clone, Copy)]
pub struct Instance {
    package: &'static str,
    kernel: &'static str,
    entry: Option<&'static str>,
    fingerprint: u64,
    code: Option<&'static [u8]>,
    declared: &'static [Declared],
    check: Check,
    thread: Option<&'static dyn Fn(Parameters)>,
}

impl Instance {
    #[doc(hidden)]
    pub fn new<K: KernelName, T: Target>(
        entry: Option<&'static str>,
        fingerprint: u64,
        declared: &'static [Declared],
        check: Check,
        thread: Option<&'static dyn Fn(Parameters)>,
    ) -> Self {
        let (package, kernel, code) = (K::PACKAGE, K::KERNEL, T::code::<K>());
        let instance = Self { package, kernel, entry, fingerprint, code, declared, check, thread };
        T::note_instance(&instance);
        instance
    }

    /// The compiled code that a launch of it runs.
    pub fn entry_point(&self) -> EntryPoint {
        let Self { package, kernel, entry, fingerprint, code, .. } = *self;
        EntryPoint { package, kernel, entry, fingerprint, code }
    }

    /// Checks the kernel's contract, and then calls `start` as a typed launcher calls
    /// [`Launcher::launch`](super::Launcher::launch). A grid with no blocks starts nothing.
    ///
    /// # Safety
    /// - Each argument has the bytes of a valid value of its parameter's type. A buffer is a
    ///   [`Slice`](crate::ext::Slice) or a [`SliceMut`](crate::ext::SliceMut). A `#[grid_constant]` is the
    ///   value itself, with its alignment.
    /// - The launch meets all that the kernel's own safety section asks.
    /// - `start` calls the function that it is given only as the threads of that launch.
    ///
    /// # Panics
    /// If the number or the sizes of the arguments are wrong.
    pub unsafe fn launch<E: From<LaunchError>>(
        &self,
        config: LaunchConfig,
        arguments: &[&dyn AnyArgument],
        start: impl FnOnce(Launch<'_>, &dyn Fn()) -> Result<(), E>,
    ) -> Result<(), E> {
        let addresses = self.addresses(arguments);
        let parameters = Parameters(addresses.as_ptr());
        // SAFETY: the caller gives valid arguments for this kernel's parameters.
        unsafe { (self.check)(config, parameters) }?;
        if config.grid.contains(&0) {
            return Ok(());
        }
        let Self { package, kernel, entry, fingerprint, code, thread, .. } = *self;
        let launch = Launch {
            package,
            kernel,
            entry,
            fingerprint,
            code,
            type_name: None,
            config,
            parameters: &mut { addresses },
        };
        start(launch, &|| thread.expect("this instance is for a GPU")(parameters))
    }

    /// The address of each of the entry's parameters.
    fn addresses(&self, arguments: &[&dyn AnyArgument]) -> [*mut c_void; MOST_PARAMETERS] {
        assert_eq!(arguments.len(), self.declared.len(), "the arguments of `{}`", self.kernel);
        let (mut addresses, mut filled) = ([core::ptr::null_mut(); MOST_PARAMETERS], 0);
        for (&argument, declared) in arguments.iter().zip(self.declared) {
            let (parts, part_size) = match *declared {
                Declared::Buffer => (2, size_of::<usize>()),
                Declared::Value { size } => (usize::from(size > 0), size),
            };
            assert_eq!(
                size_of_val(argument),
                parts * part_size,
                "an argument of `{}`",
                self.kernel
            );
            let first = core::ptr::from_ref(argument).cast::<c_void>().cast_mut();
            for part in 0..parts {
                addresses[filled] = first.wrapping_byte_add(part * part_size);
                filled += 1;
            }
        }
        addresses
    }
}
