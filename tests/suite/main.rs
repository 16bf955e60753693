//! The suite. A test's name begins with where it runs:
//!
//! | Prefix | Runs on |
//! |---|---|
//! | `cpu::` | The CPU executor |
//! | `gpu::` | GPU 0. With no GPU it is ignored, unless `WARPWRIGHT_REQUIRE_GPU` is set |
//! | `faulty::` | GPU 0, only with `--ignored`, for `dist/run faults` |
//! | `stand_in::` | A stand-in driver, in a process of its own |
//!
//! With `WARPWRIGHT_TEST_CHECKED=1`, the `cpu::` tests run under the checker.
//! No test gives a real GPU managed memory unless `WARPWRIGHT_TEST_MANAGED=1`.
//! Tests with `large` in their names need up to 40 GiB of GPU memory.

mod buffers;
mod checker;
mod collectives;
mod counts;
mod diagnostics;
mod driver_errors;
mod executor;
mod failures;
mod float_order;
mod golden;
mod graphs;
mod histograms;
mod indices;
mod kinds;
mod language;
mod large;
mod large_rows;
mod large_sorts;
mod managed;
mod maps;
mod matrices;
mod operators;
mod permutations;
mod pipeline;
mod pools;
mod properties;
mod random;
mod reductions;
mod runs;
mod safety;
mod scans;
mod searches;
mod segments;
mod selections;
mod softmax;
mod sorts;
mod streams;
mod support;
mod threads;
mod top_k;

fn main() -> std::process::ExitCode {
    let mut suite = support::Suite::new();
    for register in [
        buffers::register,
        checker::register,
        collectives::register,
        counts::register,
        diagnostics::register,
        driver_errors::register,
        executor::register,
        failures::register,
        float_order::register,
        golden::register,
        graphs::register,
        histograms::register,
        indices::register,
        kinds::register,
        language::register,
        large::register,
        large_rows::register,
        large_sorts::register,
        managed::register,
        maps::register,
        matrices::register,
        operators::register,
        permutations::register,
        pipeline::register,
        pools::register,
        properties::register,
        random::register,
        reductions::register,
        runs::register,
        safety::register,
        scans::register,
        searches::register,
        segments::register,
        selections::register,
        softmax::register,
        sorts::register,
        streams::register,
        threads::register,
        top_k::register,
    ] {
        register(&mut suite);
    }
    suite.run()
}
