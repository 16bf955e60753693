//! Managed memory: how much there may be, and the calls that move it.

use super::Cuda;
use super::allocation::Allocation;
use super::call::Call;
use super::context::Context;
use super::driver::*;
use super::stream::Stream;
use crate::backend::{Access, Machine};
use crate::memory::{Advice, Place};
use crate::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The first driver whose calls take a [`Location`], and not a device's number.
const HAS_LOCATIONS: (u32, u32) = (12, 2);
const HOST_AS_DEVICE: i32 = -1;

/// The managed bytes of each device. Pages on the host take none of its free memory, so the driver's
/// own count would let several buffers have the same room.
static RESERVED: Mutex<BTreeMap<i32, usize>> = Mutex::new(BTreeMap::new());

/// What an allocation of managed memory has besides.
pub struct Managed {
    device: i32,
    bytes: usize,
    may_be_on_gpu: AtomicBool,
}

impl Managed {
    /// Finds room for `bytes` more in `context`, which is current.
    pub fn reserve(context: &Context, bytes: usize) -> Result<Self> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two integers.
        unsafe { cuMemGetInfo_v2(&mut free, &mut total) }?;
        let mut all = RESERVED.lock();
        let reserved = all.entry(context.device).or_default();
        if bytes > free.saturating_sub(*reserved) {
            return Err(Error::OutOfMemory {
                bytes: bytes as u128,
                memory: "GPU memory to back managed memory",
            });
        }
        *reserved += bytes;
        Ok(Self { device: context.device, bytes, may_be_on_gpu: AtomicBool::new(false) })
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        RESERVED.lock().entry(self.device).and_modify(|reserved| *reserved -= self.bytes);
    }
}

pub fn prefetch(
    cuda: &Cuda,
    allocation: &Arc<Allocation>,
    bytes: Range<usize>,
    to: Place,
) -> Result<()> {
    let mut call = Call::begin(cuda)?;
    if !call.is_running() {
        return Err(Error::Capturing);
    }
    call.lend(allocation, Access::Touch)?;
    call.run(|stream| enqueue_move(allocation, bytes, to, stream))
}

/// Moves all of `allocation` to the host, if it is managed and has been to the GPU.
pub fn bring_back(home: &Cuda, allocation: &Arc<Allocation>) -> Result<()> {
    if allocation.managed.as_ref().is_some_and(|managed| managed.may_be_on_gpu.swap(false, Relaxed))
    {
        // The home stream may be busy with other work, or capturing.
        let beside = home.fork()?;
        prefetch(&beside, allocation, 0..allocation.bytes, Place::Host)?;
        beside.synchronize()?;
    }
    Ok(())
}

/// The prefetch itself, within a call that `allocation` was lent to.
pub fn enqueue_move(
    allocation: &Allocation,
    bytes: Range<usize>,
    to: Place,
    stream: Stream,
) -> Result<()> {
    let Some(managed) = allocation.managed.as_ref().filter(|_| !bytes.is_empty()) else {
        return Ok(());
    };
    managed.may_be_on_gpu.fetch_or(to == Place::Gpu, Relaxed);
    let (address, (location, device)) = (allocation.address + bytes.start, locate(allocation, to));
    // SAFETY: the range is managed memory, which the call keeps allocated.
    unsafe {
        if version()? >= HAS_LOCATIONS {
            cuMemPrefetchAsync_v2(address, bytes.len(), location, 0, stream.handle())
        } else {
            cuMemPrefetchAsync(address, bytes.len(), device, stream.handle())
        }
    }
}

pub fn advise(
    cuda: &Cuda,
    allocation: &Allocation,
    bytes: Range<usize>,
    advice: Advice,
) -> Result<()> {
    if !Arc::ptr_eq(&allocation.context, &cuda.context) {
        return Err(Error::OtherContext);
    }
    if bytes.is_empty() {
        return Ok(());
    }
    // `CUmem_advise`. The driver ignores a place that the advice has no use for.
    let (code, place) = match advice {
        Advice::ReadMostly => (1, Place::Gpu),
        Advice::NotReadMostly => (2, Place::Gpu),
        Advice::PreferredLocation(place) => (3, place),
        Advice::NoPreferredLocation => (4, Place::Gpu),
        Advice::AccessedBy(place) => (5, place),
        Advice::NotAccessedBy(place) => (6, place),
    };
    let (address, (location, device)) =
        (allocation.address + bytes.start, locate(allocation, place));
    let _current = cuda.context.enter()?;
    // SAFETY: the range is managed memory.
    unsafe {
        if version()? >= HAS_LOCATIONS {
            cuMemAdvise_v2(address, bytes.len(), code, location)
        } else {
            cuMemAdvise(address, bytes.len(), code, device)
        }
    }
}

/// `place`, as the newer calls name it and as the older ones do.
fn locate(allocation: &Allocation, place: Place) -> (Location, i32) {
    const DEVICE: u32 = 1;
    const HOST: u32 = 2;
    let device = allocation.context.device;
    match place {
        Place::Gpu => (Location { kind: DEVICE, id: device }, device),
        Place::Host => (Location { kind: HOST, id: 0 }, HOST_AS_DEVICE),
    }
}
