//! Seeded random arrays go through the binding and through arrow-rs's own kernels, and must come out the same. They run on
//! GPU 0 if there is one, and otherwise on the CPU executor.

mod arrays;
mod expressions;
mod queries;
mod transfers;

/// Defines a test for each function that is generic over the back end.
macro_rules! tests {
    ($($name:ident),* $(,)?) => {
        mod on_the_device {$(
            #[test]
            fn $name() -> anyhow::Result<()> {
                match warpwright::Gpu::new(0) {
                    Ok(gpu) => super::$name(&gpu),
                    Err(_) => super::$name(&warpwright::Cpu::new()),
                }
            }
        )*}
    };
}
pub(crate) use tests;
