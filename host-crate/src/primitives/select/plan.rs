//! The plan of a selection from an array: one launch.

use crate::array::Transform;
use crate::runtime::{Runtime, Span, SpanMut};
use crate::{Backend, Error, Result};
use cuda_device::ext::{AnyArgument, Instance};
use warpwright_kernels::algorithms::select::{self, Arguments};
use warpwright_kernels::algorithms::tiling::Tiling;
use warpwright_kernels::array::Erased;
use warpwright_kernels::custom::SelectKernel;

/// The plan of a selection. Its fields are as in the kernel's [`Arguments`].
#[derive(Clone, Copy)]
pub(super) struct Selector<'a> {
    pub kernel: Instance,
    pub test: &'a dyn AnyArgument,
    pub flags: Option<Span<'a>>,
    pub is_inverted: bool,
    pub appends: bool,
}

impl<'a> Selector<'a> {
    pub fn custom<T, B: Backend, O: SelectKernel<T>>(test: &'a O) -> Self {
        Self { kernel: O::kernel::<B>(), test, flags: None, is_inverted: false, appends: false }
    }

    /// # Safety
    /// The instance is the one for the test and for these arrays.
    pub unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        mut arrays: Transform,
        kept: SpanMut,
    ) -> Result<()> {
        let (layout, mut kept) = (arrays.layout, kept.slot("count")?);
        self.flags
            .map_or(Ok(()), |flags| Error::check_len("flags", flags.len(), layout.capacity))?;
        let tiling = select::tiling(arrays.data.source().element_size());
        let tiles = select::tiles(tiling, layout.capacity);
        let mut look_back = runtime.look_back_scratch(tiling.look_back_len(tiles))?;
        let is_in_place = arrays.data.is_in_place();
        let may_not_fit = arrays.data.out.len() < layout.capacity;

        runtime.watch(layout.depends_on_device() || may_not_fit, |status| {
            let mut call = runtime.begin()?;
            let (input, out) = call.read_write(&mut arrays.data)?;
            let arguments = Arguments::<Erased, Erased> {
                input,
                count: call.count(layout.count, status)?,
                flags: call.read_optional(self.flags)?,
                is_inverted: self.is_inverted,
                is_in_place,
                appends: self.appends,
                look_back: call.atomics(look_back.span_mut())?,
                out,
                kept: call.write(kept.reborrow())?,
            };
            // SAFETY: the launch and the look-back are those for this input.
            unsafe { call.launch(&self.kernel, Tiling::config(tiles), &[self.test, &arguments]) }
        })
    }
}
