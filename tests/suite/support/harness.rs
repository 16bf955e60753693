//! Registers each test for the devices that it runs on, and runs them.

use super::{Cpu, Gpu, Result, another_stream, as_in_this_run, stand_in};
use libtest_mimic::{Arguments, Trial};
use parking_lot::RwLock;
use std::process::ExitCode;
use warpwright::Ptx;

static TEST_KERNELS: Ptx = include!("../../ptx/index.rs");

/// Written by a test that needs the GPU to itself, and read by the rest.
static GPU_TURN: RwLock<()> = RwLock::new(());

pub fn with_test_kernels(gpu: Gpu) -> Gpu {
    // SAFETY: `cargo xtask check` keeps it fresh.
    warpwright_lessons::with_kernels(unsafe { gpu.with_ptx(&TEST_KERNELS) })
}

pub struct Suite {
    trials: Vec<Trial>,
    gpu: Result<Gpu, String>,
}

impl Suite {
    pub fn new() -> Self {
        let gpu = if stand_in::is_child() {
            Err("the driver is a stand-in".into())
        } else {
            Gpu::new(0).map_err(|error| error.to_string())
        };
        Self { trials: Vec::new(), gpu }
    }

    pub fn cpu(&mut self, name: &str, test: fn(&Cpu) -> Result<()>) {
        self.add("cpu", name, true, move || test(&as_in_this_run(Cpu::new())));
    }

    /// The test gets a stream of its own. Those of the module `managed` run only on request.
    pub fn gpu(&mut self, name: &str, is_alone: bool, test: fn(&Gpu) -> Result<()>) {
        let gpu = self.gpu.clone().ok();
        let allows_managed =
            std::env::var_os("WARPWRIGHT_TEST_MANAGED").is_some_and(|value| value == "1");
        self.add(
            "gpu",
            name,
            gpu.is_some() && (allows_managed || !name.contains("::managed::")),
            move || {
                let _turn =
                    (is_alone.then(|| GPU_TURN.write()), (!is_alone).then(|| GPU_TURN.read()));
                let gpu = another_stream(&gpu.expect("there is no GPU"))?;
                test(&gpu)?;
                Ok(gpu.synchronize()?)
            },
        );
    }

    /// A test of a kernel with a fault, which may cost its process the GPU. It runs only on request.
    pub fn faulty(&mut self, name: &str, test: fn(&Gpu) -> Result<()>) {
        let gpu = self.gpu.clone().map_err(anyhow::Error::msg);
        self.add("faulty", name, false, move || test(&with_test_kernels(gpu?)));
    }

    pub fn stand_in(&mut self, name: &str, test: fn() -> Result<()>) {
        self.stand_in_with(name, test, |test| test());
    }

    /// One of several tests that differ only in their `case`.
    pub fn stand_in_with<C: Copy + Send + 'static>(
        &mut self,
        name: &str,
        case: C,
        test: fn(C) -> Result<()>,
    ) {
        let full_name = full_name("stand_in", name);
        self.add("stand_in", name, cfg!(target_os = "linux"), move || {
            stand_in::run(&full_name, &|| test(case))
        });
    }

    fn add(
        &mut self,
        place: &str,
        name: &str,
        can_run: bool,
        test: impl FnOnce() -> Result<()> + Send + 'static,
    ) {
        let run = move || test().map_err(|error| format!("{error:?}").into());
        self.trials.push(Trial::test(full_name(place, name), run).with_ignored_flag(!can_run));
    }

    pub fn run(self) -> ExitCode {
        if let (Err(reason), Some(_)) = (&self.gpu, std::env::var_os("WARPWRIGHT_REQUIRE_GPU")) {
            eprintln!("error: this run needs a GPU: {reason}");
            return ExitCode::FAILURE;
        }
        let arguments = Arguments::from_args();
        let conclusion = libtest_mimic::run(&arguments, self.trials);
        match &self.gpu {
            _ if arguments.list => {}
            Ok(gpu) => println!("The `gpu::` tests ran on {}.", gpu.info().name),
            Err(reason) => println!("The `gpu::` tests did not run: {reason}."),
        }
        conclusion.exit_code()
    }
}

fn full_name(place: &str, name: &str) -> String {
    name.replacen("suite", place, 1)
}

/// Registers tests that are generic over the back end.
macro_rules! on_both {
    ($suite:ident: $($test:ident),* $(,)?) => {
        $crate::support::on_cpu!($suite: $($test),*);
        $crate::support::on_gpu!($suite: $($test),*);
    };
}

/// Registers tests that are generic over an element type and the back end, for the types of `$list`.
macro_rules! on_each_type {
    ($suite:ident, $list:ident: $($test:ident),* $(,)?) => {$({
        macro_rules! one {
            ($ty:ty) => {
                let name = concat!(module_path!(), "::", stringify!($test), "::", stringify!($ty));
                $suite.cpu(name, $test::<$ty, _>);
                $suite.gpu(name, false, $test::<$ty, _>);
            };
        }
        warpwright_kernels::$list!(one);
    })*};
}

macro_rules! on_cpu {
    ($suite:ident: $($test:ident),* $(,)?) => {
        $($suite.cpu(concat!(module_path!(), "::", stringify!($test)), $test);)*
    };
}

macro_rules! on_gpu {
    ($suite:ident: $($test:ident),* $(,)?) => {
        $($suite.gpu(concat!(module_path!(), "::", stringify!($test)), false, $test);)*
    };
}

/// Registers tests that no other may disturb: they measure memory, fill it, or capture a graph. Or
/// they make contexts or threads, beside which `compute-sanitizer` can hang.
macro_rules! alone_on_gpu {
    ($suite:ident: $($test:ident),* $(,)?) => {
        $($suite.gpu(concat!(module_path!(), "::", stringify!($test)), true, $test);)*
    };
}

macro_rules! on_stand_in {
    ($suite:ident: $($test:ident),* $(,)?) => {
        $($suite.stand_in(concat!(module_path!(), "::", stringify!($test)), $test);)*
    };
}

pub(crate) use {alone_on_gpu, on_both, on_cpu, on_each_type, on_gpu, on_stand_in};
