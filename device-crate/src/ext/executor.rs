//! The CPU as a [`Launcher`], with slices as its buffers.

use super::{Argument, Launch, LaunchError, Launcher, Readable, Writable};

/// Runs kernels on the CPU, from the same source as on the GPU.
///
/// Blocks are spread over the cores, and a launch returns when it is over. A thread's panic, or a
/// barrier that can never complete, comes back as a [`LaunchError`].
///
/// It is stricter than the hardware in one way: a thread that has ended still counts as missing
/// from a barrier, or from a warp operation whose mask names it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Executor;

// SAFETY: `run_grid` runs each thread once, and is over before the borrows are.
unsafe impl Launcher for Executor {
    type Error = LaunchError;
    type Call<'a> = ();

    fn begin(&self) -> Result<(), LaunchError> {
        Ok(())
    }

    unsafe fn launch((): (), launch: Launch<'_>, thread: impl Fn()) -> Result<(), LaunchError> {
        struct Shareable<F>(F);
        // SAFETY: the caller promises that `thread` can be called from several threads at once.
        unsafe impl<F> Sync for Shareable<F> {}

        let thread = &Shareable(thread);
        crate::arch::run_grid(launch.kernel, launch.config, &move || (thread.0)())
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
            fn lend(&self, (): &mut ()) -> Result<*const T, LaunchError> {
                Ok(self.as_ptr())
            }
        }

        // SAFETY: it is borrowed mutably until the launch is over.
        unsafe impl<T: Send> Writable<Executor, T> for $buffer {
            fn lend_mut(&mut self, (): &mut ()) -> Result<*mut T, LaunchError> {
                Ok(self.as_mut_ptr())
            }
        }
    )*};
}

host_buffers!([T], Vec<T>);
