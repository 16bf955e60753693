//! The CPU as a [`Launcher`], with slices as its buffers.

use super::{
    Argument, Launch, LaunchError, Launcher, Parameters, Readable, SetsConstants, Target, Writable,
};
use crate::ConstantMemory;
use crate::arch::Grid;

/// Runs kernels on the CPU, from the same source as on the GPU.
///
/// Blocks are spread over the cores, and a launch returns when it is over. A thread's panic, or a
/// barrier that can never complete, comes back as a [`LaunchError`].
///
/// It is stricter than the hardware in one way: a thread that has ended still counts as missing
/// from a barrier, or from a warp operation whose mask names it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor {
    seed: Option<u64>,
    checks: bool,
}

impl Executor {
    /// Runs each block to its end, on as many cores as there are.
    pub const fn new() -> Self {
        Self { seed: None, checks: false }
    }

    /// Runs on one core, in an order that follows from `seed` alone. It is for testing kernels whose
    /// blocks wait for each other.
    ///
    /// The seed picks the order in which blocks start, how many run at once, and which of them goes
    /// on after each atomic access. A block that waits for one that cannot start is an error.
    pub const fn seeded(seed: u64) -> Self {
        Self { seed: Some(seed), checks: false }
    }

    /// The same executor, with the checker on. A launch then runs on one core, and ends at the first
    /// [`Finding`](super::Finding): a race on shared or global memory, an atomic whose scope is too narrow, a read of
    /// shared memory that nothing wrote, an index out of bounds, a divergent barrier or a wrong mask.
    pub const fn checked(self) -> Self {
        Self { checks: true, ..self }
    }
}

// SAFETY: either way each thread runs once, and all is over before the borrows are.
unsafe impl Launcher for Executor {
    type Error = LaunchError;
    type Call<'a> = Self;

    fn begin(&self) -> Result<Self, LaunchError> {
        Ok(*self)
    }

    unsafe fn launch(this: Self, launch: Launch<'_>, thread: impl Fn()) -> Result<(), LaunchError> {
        struct Shareable<F>(F);
        // SAFETY: the caller promises that `thread` can be called from several threads at once.
        unsafe impl<F> Sync for Shareable<F> {}

        let thread = &Shareable(thread);
        let thread = &move || (thread.0)();
        let grid = Grid::new(launch.kernel, launch.config, super::findings::collecting(), thread);
        match this.seed {
            Some(seed) => grid.run_seeded(seed, this.checks),
            None if this.checks => grid.run_checked(),
            None => grid.run(),
        }
    }
}

impl Target for Executor {
    fn on_host(thread: &'static impl Fn(Parameters)) -> Option<&'static dyn Fn(Parameters)> {
        Some(thread)
    }
}

impl SetsConstants for Executor {
    unsafe fn set_constant<T: bytemuck::Pod>(
        &self,
        constant: &ConstantMemory<T>,
        _: &'static str,
        value: &T,
    ) -> Result<(), LaunchError> {
        constant.set_on_host(value);
        Ok(())
    }
}

macro_rules! host_buffers {
    ($($buffer:ty),*) => {$(
        // SAFETY: it is the slice's own length.
        unsafe impl<T> Argument<Executor, T> for $buffer {
            fn element_count(&self) -> usize {
                self.len()
            }
        }

        // SAFETY: it is borrowed until the launch is over.
        unsafe impl<T: Sync> Readable<Executor, T> for $buffer {
            fn lend(&self, _: &mut Executor) -> Result<*const T, LaunchError> {
                Ok(self.as_ptr())
            }
        }

        // SAFETY: it is borrowed mutably until the launch is over.
        unsafe impl<T: Send> Writable<Executor, T> for $buffer {
            fn lend_mut(&mut self, _: &mut Executor) -> Result<*mut T, LaunchError> {
                Ok(self.as_mut_ptr())
            }
        }
    )*};
}

host_buffers!([T], Vec<T>);
