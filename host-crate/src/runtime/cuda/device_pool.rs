//! Our own pool in the driver's stream-ordered allocator, from which results come.
//!
//! A pool gives its unused memory back to the system at every wait, unless it is told to keep some. Getting
//! that memory again takes far longer than most primitives. The default pool belongs to the application, so we
//! make another and set its threshold instead.

use super::driver::*;
use super::info::GpuInfo;
use super::stream::Stream;
use crate::Result;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

/// At first, the pool keeps this fraction of the GPU's memory.
const DEFAULT_CAP_DIVISOR: usize = 16;
/// The threshold follows the memory that is in use in steps of this size, so small buffers seldom move it.
const THRESHOLD_STEP: usize = 32 << 20;

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED_BYTES: u32 = 5;
const USED_BYTES: u32 = 7;

/// A pool belongs to a device and outlives any context, so all contexts of a device share one.
static POOLS: Mutex<BTreeMap<i32, Arc<DevicePool>>> = Mutex::new(BTreeMap::new());

/// Only allocating needs a context to be current.
pub struct DevicePool {
    handle: Handle,
    bytes: Mutex<Bytes>,
}

#[derive(Clone, Copy, Default)]
struct Bytes {
    in_use: usize,
    /// The most that has been in use since the pool was last trimmed.
    peak: usize,
    /// The most unused memory to keep.
    cap: usize,
    /// What the driver was last told.
    threshold: usize,
}

impl DevicePool {
    pub fn of(device: i32, gpu: &GpuInfo) -> Result<Arc<Self>> {
        let mut pools = POOLS.lock();
        if let Some(pool) = pools.get(&device) {
            return Ok(pool.clone());
        }
        let properties = PoolProperties::on(device);
        // SAFETY: it reads the properties, and writes one handle.
        let handle = output(|pool| unsafe { cuMemPoolCreate(pool, &properties) })?;
        let bytes = Bytes { cap: gpu.memory_bytes / DEFAULT_CAP_DIVISOR, ..Bytes::default() };
        Ok(pools.entry(device).or_insert(Arc::new(Self { handle, bytes: bytes.into() })).clone())
    }

    /// Memory that is there once `stream` has run all that it has now. Its owner calls
    /// [`note_gone`](Self::note_gone) when it frees it or gives it away.
    pub fn allocate(&self, bytes: usize, stream: Stream) -> Result<Address> {
        self.update(|counts| counts.in_use += bytes)?;
        // SAFETY: it writes one address.
        output(|address| unsafe {
            cuMemAllocFromPoolAsync(address, bytes, self.handle, stream.handle())
        })
        .inspect(|_| {
            let mut counts = self.bytes.lock();
            counts.peak = counts.peak.max(counts.in_use);
        })
        .inspect_err(|_| self.note_gone(bytes))
    }

    /// Memory that is given away counts against the cap from then on. We never hear of its free, and a threshold
    /// that still allowed for it would keep it from the system.
    pub fn note_gone(&self, bytes: usize) {
        let mut counts = self.bytes.lock();
        counts.in_use -= bytes;
        // The memory is gone either way, and the next change tries the threshold again.
        let _ = self.follow(&mut counts);
    }

    /// The driver gives back what is over the cap at the next wait.
    pub fn set_cap(&self, bytes: usize) -> Result<()> {
        self.update(|counts| counts.cap = bytes)
    }

    /// The memory that has been in use, and is still held.
    pub fn cached(&self) -> Result<usize> {
        // SAFETY: each attribute is one 64-bit integer.
        let get = |name| output(|value| unsafe { cuMemPoolGetAttribute(self.handle, name, value) });
        // Unlike our own count, the driver's includes what cudarc has taken over.
        let unused = get(RESERVED_BYTES)?.saturating_sub(get(USED_BYTES)?) as usize;
        let Bytes { in_use, peak, .. } = *self.bytes.lock();
        Ok(unused.min(peak.saturating_sub(in_use)))
    }

    /// Gives back all memory whose free the host has waited for.
    pub fn trim(&self) -> Result<()> {
        let mut counts = self.bytes.lock();
        // SAFETY: the pool is never destroyed.
        unsafe { cuMemPoolTrimTo(self.handle, 0) }?;
        counts.peak = counts.in_use;
        Ok(())
    }

    /// Makes a change, unless the driver refuses the threshold that follows from it.
    fn update(&self, change: impl FnOnce(&mut Bytes)) -> Result<()> {
        let mut counts = self.bytes.lock();
        let mut changed = *counts;
        change(&mut changed);
        self.follow(&mut changed)?;
        *counts = changed;
        Ok(())
    }

    /// The driver's threshold counts the memory that is in use too. A fixed one would keep nothing beside
    /// large buffers.
    fn follow(&self, counts: &mut Bytes) -> Result<()> {
        let threshold = counts.cap.saturating_add(counts.in_use / THRESHOLD_STEP * THRESHOLD_STEP);
        if threshold != counts.threshold {
            // SAFETY: this attribute is one 64-bit integer.
            unsafe { cuMemPoolSetAttribute(self.handle, RELEASE_THRESHOLD, &(threshold as u64)) }?;
            counts.threshold = threshold;
        }
        Ok(())
    }
}
