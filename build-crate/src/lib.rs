//! Compiles a crate of kernels from Rust to PTX.
//!
//! A `build.rs` needs only [`build_script`]. To commit the PTX instead, so that others need no toolchain:
//!
//! ```no_run
//! # use std::path::Path;
//! use warpwright_build::Toolchain;
//!
//! let toolchain = Toolchain::find()?;
//! let package = toolchain.compile(Path::new("Cargo.toml"), "my-kernels", Path::new("target/ptx"))?;
//! package.write(Path::new("ptx"))?;
//! # Ok::<(), warpwright_build::Error>(())
//! ```
//!
//! There are four steps:
//!
//! 1. rustc builds the crate for `nvptx64`, and stops at unoptimised LLVM IR.
//! 2. We edit in what rustc cannot say: that shared memory is shared, and that barriers must not be
//!    moved. LLVM must not optimise before this, or it miscompiles correct kernels.
//! 3. We give each entry a module of its own, with only the IR that it uses.
//! 4. LLVM's `opt` and `llc` turn that into PTX for each [`Architecture`]. Their results are cached, so only the
//!    entries whose IR has changed are compiled again.

mod archive;
mod cache;
mod error;
mod inspect;
mod ir;
mod llvm;
mod package;
mod rustc;
mod script;
mod split;
mod toolchain;
mod variants;

pub use error::Error;
pub use inspect::{Listings, Ptxas, Resources};
pub use package::{Kernel, Module, Package};
pub use script::build_script;
pub use toolchain::Toolchain;
pub use variants::Architecture;

use cache::{Cache, Tool};
use std::path::Path;

/// The oldest GPU architecture that the PTX is for. Later ones run it too.
pub const ARCHITECTURE: &str = Architecture::Sm80.name();

impl Toolchain {
    /// Compiles the library of `package`, in the workspace of `manifest`. Intermediate files and the
    /// cache go in `work_dir`, and rustc's messages go to standard error.
    ///
    /// The PTX depends on the sources alone, and not on where they or the tools are.
    pub fn compile(
        &self,
        manifest: &Path,
        package: &str,
        work_dir: &Path,
    ) -> Result<Package, Error> {
        self.compile_some(manifest, package, work_dir, |_| true)
    }

    /// [`compile`](Self::compile), for only the entries whose names are `wanted`.
    pub fn compile_some(
        &self,
        manifest: &Path,
        package: &str,
        work_dir: &Path,
        wanted: impl Fn(&str) -> bool,
    ) -> Result<Package, Error> {
        let work_dir = std::path::absolute(work_dir).map_err(Error::io(work_dir))?;
        let (unoptimised, sources) = rustc::emit_ir(self, manifest, package, &work_dir)?;
        let mut edited = ir::edit(&unoptimised)?;
        edited.entries.values_mut().for_each(|entries| entries.retain(|entry| wanted(entry)));
        edited.entries.retain(|_, entries| !entries.is_empty());
        let cache = Cache::in_work_dir(&work_dir);
        let kernels = llvm::lower(self, &cache, &edited)?;
        cache.prune();
        Ok(Package { name: package.to_owned(), kernels, sources, cache })
    }
}
