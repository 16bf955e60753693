//! The launches and the scratch of a sort.

use super::{Order, Sorting};
use crate::{Backend, Buffer, Device, Element, Input, Output, Result, View, ViewMut};
use warpwright_kernels::element::{Collation, Kind};
use warpwright_kernels::segments::Cut;
use warpwright_kernels::sort::long::{self, Floats, Integers, Ranker, Shape};
use warpwright_kernels::sort::{Cargo, Job, Keys, LIMITS, Pairs, digits, medium, short};

/// A sort's keys, or its values.
pub struct Column<'a, T, B: Backend> {
    input: View<'a, T, B>,
    out: ViewMut<'a, T, B>,
    is_in_place: bool,
    /// The bytes in an element, or 0 if there is no such column.
    size: usize,
}

impl<'a, T: Element, B: Backend> Column<'a, T, B> {
    pub fn moved(input: View<'a, T, B>, out: ViewMut<'a, T, B>) -> Self {
        Self { input, out, is_in_place: false, size: size_of::<T>() }
    }

    pub fn in_place(data: ViewMut<'a, T, B>) -> Self {
        Self { is_in_place: true, ..Self::moved(View::none(), data) }
    }

    /// Keys that are not wanted in order.
    pub fn only_read(input: View<'a, T, B>) -> Self {
        Self::moved(input, ViewMut::none())
    }

    /// Values that are the keys' positions.
    pub fn only_written(out: ViewMut<'a, T, B>) -> Self {
        Self::moved(View::none(), out)
    }

    pub fn none() -> Self {
        Self { size: 0, ..Self::only_read(View::none()) }
    }

    pub fn bits(self) -> Column<'a, T::Bits, B> {
        self.cast()
    }

    pub fn bytes(self) -> Column<'a, u8, B> {
        self.cast()
    }

    fn cast<U: Element>(self) -> Column<'a, U, B> {
        let Self { input, out, is_in_place, size } = self;
        Column { input: input.cast(), out: out.cast(), is_in_place, size }
    }

    fn source(&self) -> View<'_, T, B> {
        if self.is_in_place { self.out.view() } else { self.input.view() }
    }
}

/// A sort of `len` keys, whose shape has been checked.
pub struct Request<'a, B: Backend> {
    pub len: usize,
    pub cut: Cut,
    /// The length of each row of the outputs. Only short rows can be cut short.
    pub keep: usize,
    collation: Collation,
    is_float: bool,
    offsets: View<'a, u32, B>,
    count: View<'a, u64, B>,
}

impl<'a, B: Backend> Request<'a, B> {
    pub fn new<'b: 'a, K: Element>(
        how: Sorting<'b, B>,
        len: usize,
        count: View<'a, u64, B>,
    ) -> Result<Self> {
        let ((cut, offsets), is_float) = (how.segments.cut(len)?, K::KIND == Kind::Float);
        let collation = Collation::of::<K>(how.order == Order::Descending);
        Ok(Self { len, cut, keep: cut.width, collation, is_float, offsets, count })
    }

    /// Enqueues the sort. Each column has a key's place for each key, in its input and in its output.
    pub fn run<K: Element>(
        &self,
        device: &Device<B>,
        keys: Column<K, B>,
        values: Column<u8, B>,
    ) -> Result<()> {
        let job = Job {
            collation: self.collation,
            cut: self.cut,
            capacity: self.len,
            value_size: values.size as u32,
            is_in_place: keys.is_in_place.into(),
            has_positions: values.source().is_empty().into(),
            writes_keys: (!keys.out.is_empty()).into(),
        };
        let shape = Shape::new::<K>(&job, device.backend.processors());
        let mut plan = Plan { device, request: self, job, shape, keys, values };
        device.watch(self.cut.is_ragged() || !self.count.is_empty(), |status| {
            match job.value_size {
                0 => plan.run::<Keys>(status),
                _ => plan.run::<Pairs>(status),
            }
        })
    }
}

struct Plan<'a, 'k, 'v, K, B: Backend> {
    device: &'a Device<B>,
    request: &'a Request<'a, B>,
    job: Job,
    shape: Shape,
    keys: Column<'k, K, B>,
    values: Column<'v, u8, B>,
}

/// What long segments need.
struct Scratch<K, B: Backend> {
    control: Buffer<u64, B>,
    statuses: Buffer<u64, B>,
    spare_keys: Buffer<K, B>,
    spare_values: Buffer<u8, B>,
}

impl<K: Element, B: Backend> Plan<'_, '_, '_, K, B> {
    fn run<C: Cargo>(&mut self, status: &mut ViewMut<u32, B>) -> Result<()> {
        let (device, cut) = (self.device, self.job.cut);
        // All memory comes first, so that a lack of it leaves the input as it was.
        let has_long = cut.width > medium::MOST && cut.segments > 0;
        let scratch = has_long.then(|| self.allocate::<C>()).transpose()?;
        let Request { len, offsets, count, .. } = *self.request;
        let lists = device.list_segments(
            (cut, offsets),
            (len, count),
            (LIMITS, self.shape.tile_len),
            status,
        )?;
        let lists = lists.as_ref().map_or(View::none(), |lists| lists.view());

        if cut.is_ragged() || cut.width <= short::MOST {
            self.sort_short(lists, status)?;
        }
        if cut.is_ragged() {
            for (list, width) in LIMITS.blocks.into_iter().enumerate() {
                let segments = LIMITS.most_listed(cut, list);
                self.sort_medium::<C>((list, segments, width), lists, status)?;
            }
        } else if (short::MOST + 1..=medium::MOST).contains(&cut.width) {
            self.sort_medium::<C>((0, cut.segments, cut.width), lists, status)?;
        }
        match scratch {
            Some(scratch) if size_of::<K>() > 1 && self.request.is_float => {
                self.sort_long::<C, Floats>(scratch, lists, status)
            }
            Some(scratch) => self.sort_long::<C, Integers>(scratch, lists, status),
            None => Ok(()),
        }
    }

    fn sort_short(&mut self, lists: View<u64, B>, status: &mut ViewMut<u32, B>) -> Result<()> {
        let Self {
            device, request: Request { keep, offsets, count, .. }, job, keys, values, ..
        } = self;
        let (config, per_warp) = short::config(job.cut);
        // SAFETY: the job was made from these buffers.
        unsafe {
            short::sort_short(
                *device,
                config,
                *job,
                per_warp,
                *keep,
                &keys.input,
                &values.input,
                offsets,
                count,
                status,
                &lists,
                &mut keys.out,
                &mut values.out,
            )
        }
    }

    fn sort_medium<C: Cargo>(
        &mut self,
        (list, segments, width): (usize, usize, usize),
        lists: View<u64, B>,
        status: &mut ViewMut<u32, B>,
    ) -> Result<()> {
        let Self { device, request: Request { offsets, count, .. }, job, keys, values, .. } = self;
        let config = medium::config::<K, C>(job, segments, width, device.backend.processors());
        // SAFETY: the job was made from these buffers, and no segment on the list is wider.
        unsafe {
            medium::sort_medium::<C, K, _>(
                *device,
                config,
                *job,
                list,
                &keys.input,
                &values.input,
                offsets,
                count,
                status,
                &lists,
                &mut keys.out,
                &mut values.out,
            )
        }
    }

    fn allocate<C: Cargo>(&self) -> Result<Scratch<K, B>> {
        let (Self { device, job, shape, .. }, passes) = (self, size_of::<K>());
        let is_swept = passes > 1 || C::HAS_VALUES;
        let has_spares = passes > 1 || is_swept && self.keys.is_in_place;
        let (keys, value_bytes) = if has_spares { shape.spare_lens(job) } else { (0, 0) };
        Ok(Scratch {
            spare_keys: device.scratch(keys)?,
            spare_values: device.scratch(value_bytes)?,
            statuses: device.scratch(if is_swept { shape.statuses_len(job.cut) } else { 0 })?,
            control: device.scratch(Shape::control_len::<K>(job.cut))?,
        })
    }

    fn sort_long<C: Cargo, R: Ranker>(
        &mut self,
        scratch: Scratch<K, B>,
        lists: View<u64, B>,
        status: &mut ViewMut<u32, B>,
    ) -> Result<()> {
        let Self { device, request: Request { offsets, count, .. }, job, shape, keys, values } =
            self;
        let Scratch { mut control, mut statuses, mut spare_keys, mut spare_values } = scratch;
        let (device, mut job, shape) = (*device, *job, *shape);
        device.fill_into(0, &mut control)?;
        // SAFETY: the job was made from these buffers, and the scratch for its shape.
        unsafe {
            digits::count_digits(
                device,
                digits::config::<K>(&shape),
                job,
                shape,
                &keys.source(),
                offsets,
                count,
                status,
                &lists,
                &mut control,
                &mut statuses,
            )?;
            if size_of::<K>() == 1 && !C::HAS_VALUES {
                let (config, out) =
                    (digits::spell_out_config(&shape), &mut keys.out.view_mut().cast());
                return digits::spell_out(
                    device,
                    config,
                    job,
                    shape,
                    offsets,
                    count,
                    &lists,
                    &mut control,
                    out,
                );
            }

            let (mut inputs, mut spares) =
                ((keys.input.view(), values.input.view()), (ViewMut::none(), ViewMut::none()));
            if size_of::<K>() == 1 && keys.is_in_place {
                // One pass cannot end where it started.
                device.copy_into(&keys.out, &mut spare_keys)?;
                device.copy_into(&values.out, &mut spare_values)?;
                (inputs, job.is_in_place) = ((spare_keys.view(), spare_values.view()), 0);
            } else {
                spares = (spare_keys.view_mut(), spare_values.view_mut());
            }
            long::sweep::<C, R, K, _>(
                device,
                long::config::<C>(&shape),
                job,
                shape,
                &inputs.0,
                &inputs.1,
                offsets,
                count,
                &lists,
                &mut control,
                &mut statuses,
                &mut spares.0,
                &mut spares.1,
                &mut keys.out,
                &mut values.out,
            )
        }
    }
}
