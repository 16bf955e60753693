//! What a project's `build.rs` does.

use crate::{Error, Toolchain};
use std::env;
use std::path::PathBuf;
use std::process::ExitCode;

/// The whole of a `build.rs`: it compiles the kernels in the package's library to PTX.
///
/// It writes `$OUT_DIR/kernels.rs`, for the library to `include!` on the host. That defines
/// `with_kernels(gpu)`, which gives a `Gpu` those kernels. Cargo runs it again whenever one of their
/// sources changes, so the PTX is never stale.
///
/// With no kernel toolchain the build goes on, and the kernels run on the CPU. A launch on a GPU is then an
/// error that says what to install.
pub fn build_script() -> ExitCode {
    // The build of the kernels themselves runs this script too.
    if env::var_os("CARGO_CFG_TARGET_ARCH").is_some_and(|architecture| architecture == "nvptx64") {
        return ExitCode::SUCCESS;
    }
    let outcome = generate().inspect_err(|error| eprintln!("error: {error}"));
    ExitCode::from(u8::from(outcome.is_err()))
}

fn generate() -> Result<(), Error> {
    let variable = |name| {
        env::var(name)
            .map_err(|cause| Error::Unsupported(format!("a build script needs `{name}`: {cause}")))
    };
    let (name, out) = (variable("CARGO_PKG_NAME")?, PathBuf::from(variable("OUT_DIR")?));
    let manifest = PathBuf::from(variable("CARGO_MANIFEST_PATH")?);
    println!("cargo::rerun-if-env-changed=WARPWRIGHT_TOOLS");
    println!("cargo::rerun-if-changed={}", manifest.display());

    let ptx = match Toolchain::find() {
        Ok(mut toolchain) => {
            let features = format!("--features={}", variable("CARGO_CFG_FEATURE")?);
            toolchain.cargo_options = vec!["--no-default-features".into(), features];
            let package = toolchain.compile(&manifest, &name, &out.join("work"))?;
            let locks = manifest.ancestors().map(|folder| folder.join("Cargo.lock"));
            for file in package.sources.iter().chain(&{ locks }.find(|lock| lock.exists())) {
                println!("cargo::rerun-if-changed={}", file.display());
            }
            package.write(&out.join("ptx"))?;
            r#"include!("ptx/index.rs")"#.to_owned()
        }
        Err(missing @ Error::MissingTool { .. }) => {
            format!("Ptx::absent({name:?}, {:?})", missing.to_string())
        }
        Err(error) => return Err(error),
    };
    let code = format!(
        "/// Gives `gpu` the kernels of this crate.
pub fn with_kernels(gpu: ::warpwright::Gpu) -> ::warpwright::Gpu {{
    use ::warpwright::Ptx;
    static PTX: Ptx = {ptx};
    // SAFETY: the build script has just compiled it from this crate's sources.
    unsafe {{ gpu.with_ptx(&PTX) }}
}}
"
    );
    let path = out.join("kernels.rs");
    std::fs::write(&path, code).map_err(Error::io(&path))
}
