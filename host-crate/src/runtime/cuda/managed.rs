//! Managed memory: how much there may be, and the calls that move it.

use super::context::Context;
use super::driver::*;
use super::stream::Stream;
use crate::runtime::{Advice, Place};
use crate::{Error, Result};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ops::Range;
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

    /// Whether any of it has been sent to the GPU since this was last asked.
    pub fn take_may_be_on_gpu(&self) -> bool {
        self.may_be_on_gpu.swap(false, Relaxed)
    }

    /// Prefetches `bytes` of the memory at `base`, which this describes, within a call that it was lent to.
    pub fn enqueue_move(
        &self,
        base: Address,
        bytes: Range<usize>,
        to: Place,
        stream: Stream,
    ) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.may_be_on_gpu.fetch_or(to == Place::Gpu, Relaxed);
        let (address, (location, device)) = (base + bytes.start, locate(self.device, to));
        // SAFETY: the range is managed memory, which the call keeps allocated.
        unsafe {
            if version()? >= HAS_LOCATIONS {
                cuMemPrefetchAsync_v2(address, bytes.len(), location, 0, stream.handle())
            } else {
                cuMemPrefetchAsync(address, bytes.len(), device, stream.handle())
            }
        }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        RESERVED.lock().entry(self.device).and_modify(|reserved| *reserved -= self.bytes);
    }
}

/// Gives advice about `bytes` of the managed memory at `base`, which belongs to `context`.
pub fn advise(context: &Context, base: Address, bytes: Range<usize>, advice: Advice) -> Result<()> {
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
    let (address, (location, device)) = (base + bytes.start, locate(context.device, place));
    let _current = context.enter()?;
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
fn locate(device: i32, place: Place) -> (Location, i32) {
    const DEVICE: u32 = 1;
    const HOST: u32 = 2;
    match place {
        Place::Gpu => (Location { kind: DEVICE, id: device }, device),
        Place::Host => (Location { kind: HOST, id: 0 }, HOST_AS_DEVICE),
    }
}
