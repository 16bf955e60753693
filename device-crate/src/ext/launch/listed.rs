//! The instances of kernels that have PTX, as [`instance!`](crate::ext::instance) records them.
//!
//! A line may stand anywhere in a crate, so the kernel's launcher cannot know of it when it is compiled. The records are
//! gathered as the program starts, and a launch looks for its own by the identity of its types.

use super::{EntryPoint, Launch, LaunchConfig, LaunchError, Launcher};
use core::ffi::c_void;

/// How the name of the hidden type beside each `#[kernel]` starts.
#[cfg(not(target_arch = "nvptx64"))]
const PREFIX: &str = "__kernel_";

/// That hidden type, with the kernel's generic arguments filled in.
///
/// # Safety
/// Only `#[kernel]` implements it. A launch trusts it to describe that very kernel.
#[diagnostic::on_unimplemented(message = "these arguments do not meet the bounds of the kernel")]
#[allow(missing_docs)]
pub unsafe trait Kernel {
    const PACKAGE: &'static str;
    const MODULE: &'static str;
    const NAME: &'static str;
    const FINGERPRINT: u64;
    /// The address of the function that becomes the PTX entry.
    #[cfg(target_arch = "nvptx64")]
    const ENTRY: *const ();

    /// Whether the launch has the shape that the contract asks for.
    fn check_shape(config: LaunchConfig) -> Result<(), LaunchError>;
}

/// The record of one instance. `warpwright-build` finds the entry through it.
#[cfg(target_arch = "nvptx64")]
#[repr(C)]
pub struct Listed {
    /// The function that becomes the entry.
    pub entry: *const (),
    /// The hash of the line's place, which is mixed into the entry's fingerprint.
    pub place: u64,
}

// SAFETY: nothing reads through the pointer.
#[cfg(target_arch = "nvptx64")]
unsafe impl Sync for Listed {}

/// The record of one instance.
#[cfg(not(target_arch = "nvptx64"))]
pub struct Listed {
    /// A closure may borrow, and `TypeId` refuses such a type.
    kernel: typeid::ConstTypeId,
    module: &'static str,
    entry_point: EntryPoint,
}

#[cfg(not(target_arch = "nvptx64"))]
inventory::collect!(Listed);

impl Listed {
    /// The instance `K`, which is called `entry` in the PTX of `package`.
    ///
    /// Two types may have one name, so a line in a program could be taken for one in its library. The hash of the
    /// line's `place` tells them apart.
    #[allow(unused_variables)]
    pub const fn of<K: Kernel>(package: &'static str, entry: &'static str, place: u64) -> Self {
        #[cfg(target_arch = "nvptx64")]
        return Self { entry: K::ENTRY, place };
        #[cfg(not(target_arch = "nvptx64"))]
        Self {
            kernel: typeid::ConstTypeId::of::<K>(),
            module: K::MODULE,
            entry_point: EntryPoint {
                entry: Some(entry),
                fingerprint: K::FINGERPRINT ^ place,
                ..without_entry::<K>(package)
            },
        }
    }
}

const fn without_entry<K: Kernel>(package: &'static str) -> EntryPoint {
    EntryPoint { package, kernel: K::NAME, entry: None, fingerprint: K::FINGERPRINT, code: None }
}

/// The launch of the instance `K`.
pub fn describe<K: Kernel>(config: LaunchConfig, parameters: &mut [*mut c_void]) -> Launch<'_> {
    let found = without_entry::<K>(K::PACKAGE);
    // Several packages may name one instance. The kernel's own then comes first.
    #[cfg(not(target_arch = "nvptx64"))]
    let found = (inventory::iter::<Listed>.into_iter())
        .filter(|listed| listed.kernel == typeid::of::<K>())
        .map(|listed| listed.entry_point)
        .min_by_key(|named| (named.package != K::PACKAGE, named.package))
        .unwrap_or(found);
    let EntryPoint { package, kernel, entry, fingerprint, code } = found;
    let type_name = Some(core::any::type_name::<K>());
    Launch { package, kernel, entry, fingerprint, code, type_name, config, parameters }
}

/// Compiles each instance of the kernels in `module`, and in the modules within it.
#[allow(unused_variables)]
pub fn load<L: Launcher>(launcher: &L, module: &str) -> Result<(), L::Error> {
    #[cfg(not(target_arch = "nvptx64"))]
    {
        let is_inside = |listed: &&Listed| {
            (listed.module.strip_prefix(module))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
        };
        let inside = inventory::iter::<Listed>.into_iter().filter(is_inside);
        launcher.compile(&mut inside.map(|listed| listed.entry_point))?;
    }
    Ok(())
}

#[cfg(not(target_arch = "nvptx64"))]
impl Launch<'_> {
    /// The line that would give this instance its PTX. A handle has none, since it lists its own types.
    pub fn instance_line(&self) -> Option<String> {
        self.type_name.map(instance_line)
    }
}

#[cfg(not(target_arch = "nvptx64"))]
fn instance_line(type_name: &str) -> String {
    const MARKS: [char; 10] = ['<', '>', ',', ' ', '(', ')', '[', ']', ';', '&'];
    let own_crate = type_name.split("::").next().unwrap_or_default();
    let rewrite = |piece: &str| {
        let (path, mark) = piece.split_at(piece.trim_end_matches(MARKS).len());
        let path = match path.split_once("::") {
            Some((first, rest)) if first == own_crate => format!("crate::{rest}"),
            _ => path.to_owned(),
        };
        match path.split_once("::{{closure}}") {
            Some((function, _)) => format!("returned_by!({function}){mark}"),
            None => path + mark,
        }
    };
    let path: String = type_name.split_inclusive(MARKS).map(rewrite).collect();
    format!(
        "cuda_device::ext::instance!({});",
        path.replacen(PREFIX, "", 1).replacen('<', "::<", 1)
    )
}

/// A function of up to eight `Inputs`, as `returned_by!` takes it.
#[diagnostic::on_unimplemented(
    message = "`returned_by!` takes a function of up to eight parameters"
)]
pub trait Returns<Inputs> {
    /// What it returns.
    type Output;
}

macro_rules! arities {
    ($([$($input:ident)*])*) => {$(
        impl<Function: FnOnce($($input),*) -> Output, Output, $($input),*> Returns<($($input,)*)> for Function {
            type Output = Output;
        }
    )*};
}

arities!([] [A] [A B] [A B C] [A B C D] [A B C D E] [A B C D E F] [A B C D E F G] [A B C D E F G H]);
