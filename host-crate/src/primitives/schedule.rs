//! Lists ragged segments by length, for the plans whose method depends on it.

use super::map::Zeroer;
use crate::array::Layout;
use crate::runtime::{Memory, Runtime, Span, Status};
use crate::{Backend, Result};
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::schedule::{self, Limits};

/// The kernels that make [`Lists`].
pub struct Scheduler {
    pub zeroer: Zeroer,
    list_segments: Instance,
}

/// Which segments each method has to take. Rows need no lists.
pub struct Lists(Option<Memory>);

impl Lists {
    pub fn span(&self) -> Span<'_> {
        self.0.as_ref().map_or(Span::EMPTY, Memory::span)
    }
}

impl Scheduler {
    pub fn new<B: Backend>() -> Self {
        Self { zeroer: Zeroer::new::<B>(), list_segments: schedule::list_segments::<B>() }
    }

    /// The kernels that [`list`](Self::list) launches for ragged segments.
    pub fn kernels(&self) -> [&Instance; 2] {
        [&self.list_segments, &self.zeroer.0]
    }

    /// Checks ragged segments, and lists those that are not short. Long ones are cut into tiles of `tile_len`, a power of
    /// two.
    pub fn list(
        &self,
        runtime: &dyn Runtime,
        layout: Layout,
        limits: Limits,
        tile_len: usize,
        status: Status,
    ) -> Result<Lists> {
        if !layout.shape.is_ragged() {
            return Ok(Lists(None));
        }
        let mut lists =
            runtime.scratch(limits.lists_len(layout.shape, tile_len), size_of::<u64>())?;
        if layout.shape.outer > schedule::THREADS {
            self.zeroer.zero(runtime, lists.span_mut().slice(..schedule::HEADER)?)?;
        }

        let mut call = runtime.begin()?;
        let config = schedule::config(layout.shape);
        let (starts, tile_bits) = (limits.starts(layout.shape), tile_len.ilog2());
        let layout = layout.lend(&mut call, status)?;
        let words = call.atomics::<DeviceAtomicU64>(lists.span_mut())?;
        // SAFETY: these are the kernel's parameters, and it is safe.
        unsafe {
            call.launch(
                &self.list_segments,
                config,
                &[&layout, &limits, &starts, &tile_bits, &words],
            )
        }?;
        Ok(Lists(Some(lists)))
    }
}
