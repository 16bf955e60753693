//! The suite. A test's name begins with where it runs:
//!
//! | Prefix | Runs on |
//! |---|---|
//! | `cpu::` | The CPU executor |
//! | `gpu::` | GPU 0. With no GPU it is ignored, unless `WARPWRIGHT_REQUIRE_GPU` is set |
//! | `stand_in::` | A stand-in driver, in a process of its own |
//!
//! Tests with `large` in their names need up to 40 GiB of GPU memory.

mod buffers;
mod collectives;
mod driver_errors;
mod executor;
mod language;
mod large;
mod maps;
mod reductions;
mod streams;
mod support;

fn main() -> std::process::ExitCode {
    let mut suite = support::Suite::new();
    for register in [
        buffers::register,
        collectives::register,
        driver_errors::register,
        executor::register,
        language::register,
        large::register,
        maps::register,
        reductions::register,
        streams::register,
    ] {
        register(&mut suite);
    }
    suite.run()
}
