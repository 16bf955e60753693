//! Keeps arrays alive until the kernels that use them have run, and waits for all that work on request.

use crate::errors::{guarded, raise};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use warpwright::{Checkpoint, Error, Gpu};
use warpwright_common::{Location, Queue};

/// The host can run far ahead of the GPU, and what it drops meanwhile cannot be reused. So once earlier calls hold this
/// share of a GPU's memory, a call waits for them.
const SHARE_OF_MEMORY: usize = 8;

/// An array's memory, and what keeps it allocated.
pub struct Kept {
    pub _owner: Py<PyAny>,
    pub bytes: Range<usize>,
}

/// The arrays of one call.
struct Held {
    checkpoint: Checkpoint,
    arrays: Vec<Kept>,
}

/// Dropping an array can run any Python code, so none is dropped while this is locked.
struct Pending {
    calls: VecDeque<Held>,
    /// How many calls hold each range of addresses. An array that many calls use counts once.
    uses: BTreeMap<(usize, usize), usize>,
    bytes: usize,
    /// Whether the thread in `_releasing.py` is awake.
    is_watched: bool,
}

static PENDING: Mutex<Pending> = Mutex::new(Pending {
    calls: VecDeque::new(),
    uses: BTreeMap::new(),
    bytes: 0,
    is_watched: false,
});

/// A bit for each GPU that a call has run on.
static USED_GPUS: AtomicU64 = AtomicU64::new(0);

impl Pending {
    fn push(&mut self, held: Held) {
        for Kept { bytes, .. } in &held.arrays {
            let uses = self.uses.entry((bytes.start, bytes.end)).or_default();
            self.bytes += if *uses == 0 { bytes.len() } else { 0 };
            *uses += 1;
        }
        self.calls.push_back(held);
    }

    /// Takes out the calls that have run. Unless it `looks_at_all`, it stops at the first that has not.
    fn take_finished(&mut self, looks_at_all: bool) -> Vec<Held> {
        let (mut finished, mut next) = (Vec::new(), 0);
        while let Some(call) = self.calls.get(next) {
            // If the driver cannot tell, the context has failed, and nothing will run in it again.
            match call.checkpoint.has_passed().unwrap_or(true) {
                true => finished.extend(self.calls.remove(next)),
                false if looks_at_all => next += 1,
                false => break,
            }
        }
        for Kept { bytes, .. } in finished.iter().flat_map(|held| &held.arrays) {
            let key = (bytes.start, bytes.end);
            if *self.uses.entry(key).and_modify(|uses| *uses -= 1).or_default() == 0 {
                self.uses.remove(&key);
                self.bytes -= bytes.len();
            }
        }
        finished
    }
}

/// Keeps the `arrays` of a call that was just enqueued, and gives the point that they are kept until.
pub fn hold(py: Python, queue: Queue, arrays: Vec<Kept>) -> PyResult<Option<Checkpoint>> {
    let Location::Gpu(ordinal) = queue.location else { return Ok(None) };
    USED_GPUS.fetch_or(1 << (ordinal % 64), Relaxed);
    if arrays.is_empty() {
        return Ok(None);
    }
    // SAFETY: the stream is the library's current one, and the `Gpu` is dropped here.
    let gpu = unsafe { Gpu::on_raw_stream(ordinal, queue.stream) }.map_err(raise)?;
    let checkpoint = match gpu.checkpoint() {
        // Whoever replays a graph keeps its arrays, as for the library's own kernels.
        Err(Error::Capturing) => return Ok(None),
        checkpoint => checkpoint.map_err(raise)?,
    };

    // If the wait fails then so has the context, and no kernel can use the arrays any more.
    wait_until_below(py, gpu.info().memory_bytes / SHARE_OF_MEMORY).map_err(raise)?;
    let mut pending = PENDING.lock();
    pending.push(Held { checkpoint: checkpoint.clone(), arrays });
    let was_watched = std::mem::replace(&mut pending.is_watched, true);
    drop(pending);
    if !was_watched {
        py.import("warpwright._releasing")?.call_method0("wake")?;
    }
    Ok(Some(checkpoint))
}

/// Lets go of the calls that have run, and waits for the oldest ones while they hold more than `limit` bytes.
fn wait_until_below(py: Python, limit: usize) -> warpwright::Result<()> {
    loop {
        let mut pending = PENDING.lock();
        let finished = pending.take_finished(false);
        let oldest = pending.calls.front().filter(|_| pending.bytes > limit);
        let oldest = oldest.map(|oldest| oldest.checkpoint.clone());
        drop((pending, finished));
        let Some(oldest) = oldest else { return Ok(()) };
        py.detach(|| oldest.wait())?;
    }
}

/// Lets go of the arrays whose kernels have run, and tells whether any are still held.
#[pyfunction]
pub fn release_finished() -> bool {
    let mut pending = PENDING.lock();
    let finished = pending.take_finished(true);
    pending.is_watched = !pending.calls.is_empty();
    let is_watched = pending.is_watched;
    drop((pending, finished));
    is_watched
}

/// Does `work` on each GPU that has been used, with the GIL released.
fn on_used_gpus(py: Python, work: fn(&Gpu) -> warpwright::Result<()>) -> PyResult<()> {
    let used = USED_GPUS.load(Relaxed);
    let mut ordinals = (0..64).filter(|ordinal| used >> ordinal & 1 == 1);
    let outcome = guarded(|| {
        py.detach(|| ordinals.try_for_each(|ordinal| work(&Gpu::new(ordinal)?))).map_err(raise)
    });
    let _finished = PENDING.lock().take_finished(true);
    outcome
}

#[pyfunction]
pub fn synchronize(py: Python) -> PyResult<()> {
    on_used_gpus(py, Gpu::synchronize_all)
}

#[pyfunction]
pub fn release_cached_memory(py: Python) -> PyResult<()> {
    on_used_gpus(py, |gpu| gpu.synchronize_all().and_then(|()| gpu.release_cached_memory()))
}
