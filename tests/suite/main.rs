//! The suite. A test's name begins with where it runs:
//!
//! | Prefix | Runs on |
//! |---|---|
//! | `cpu::` | The CPU executor |
//! | `gpu::` | GPU 0. With no GPU it is ignored, unless `WARPWRIGHT_REQUIRE_GPU` is set |
//! | `stand_in::` | A stand-in driver, in a process of its own |
//!
//! No test gives a real GPU managed memory unless `WARPWRIGHT_TEST_MANAGED=1`.
//! Tests with `large` in their names need up to 40 GiB of GPU memory.

mod buffers;
mod collectives;
mod driver_errors;
mod executor;
mod failures;
mod graphs;
mod kinds;
mod language;
mod large;
mod managed;
mod maps;
mod pipeline;
mod reductions;
mod streams;
mod support;
mod threads;

fn main() -> std::process::ExitCode {
    let mut suite = support::Suite::new();
    for register in [
        buffers::register,
        collectives::register,
        driver_errors::register,
        executor::register,
        failures::register,
        graphs::register,
        kinds::register,
        language::register,
        large::register,
        managed::register,
        maps::register,
        pipeline::register,
        reductions::register,
        streams::register,
        threads::register,
    ] {
        register(&mut suite);
    }
    suite.run()
}
