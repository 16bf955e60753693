//! Calls that go into the caller's CUDA graph.
//!
//! A graph can be replayed at any time, and tells nobody. So we keep what it uses until the driver
//! reports, through a user object, that the graph, its copies and their launches are all gone.

use super::allocation::Allocation;
use super::context::{Context, OwnedStream};
use super::driver::*;
use super::fence::{Fence, Origin, Uses};
use super::stream::{Mode, Stream};
use crate::Result;
use crate::runtime::Access;
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

/// The captures of one context whose graphs may still be alive.
#[derive(Default)]
pub struct Captures(Mutex<Vec<Arc<Capture>>>);

impl Captures {
    pub fn get(&self, context: &Arc<Context>, id: u64, graph: Handle) -> Result<Arc<Capture>> {
        let mut captures = self.0.lock();
        if let Some(capture) = captures.iter().rfind(|capture| capture.id == id) {
            return Ok(capture.clone());
        }
        let capture = Arc::new(Capture {
            id,
            outside: OwnedStream::new(context)?,
            is_gone: watch(graph)?,
            held: Mutex::default(),
            replays: Mutex::default(),
            streams: Mutex::default(),
        });
        captures.push(capture.clone());
        Ok(capture)
    }

    /// The streams on which a replay could conflict with this `access`.
    pub fn replay_streams(&self, allocation: &Allocation, access: Access) -> Vec<Arc<CudaStream>> {
        let mut streams = Vec::new();
        for capture in self.0.lock().iter().filter(|capture| capture.conflicts(allocation, access))
        {
            streams.extend(capture.streams.lock().iter().filter_map(Weak::upgrade));
        }
        streams
    }

    /// Lets go of what the graphs that are gone held.
    pub fn sweep(&self) {
        let is_gone = |capture: &mut Arc<Capture>| capture.is_gone.load(Ordering::Acquire);
        let _gone: Vec<_> = self.0.lock().extract_if(.., is_gone).collect();
    }

    pub fn forget(&self) {
        let _all = std::mem::take(&mut *self.0.lock());
    }
}

pub struct Capture {
    pub id: u64,
    /// For what must happen now, and not at each replay.
    pub outside: OwnedStream,
    is_gone: Arc<AtomicBool>,
    /// What the graph uses, by address, with its uses within the graph.
    held: Mutex<HashMap<Address, (Arc<Allocation>, Uses)>>,
    replays: Mutex<Vec<Arc<Fence>>>,
    /// The streams that captured our calls. cudarc replays a graph on the one that began it.
    streams: Mutex<Vec<Weak<CudaStream>>>,
}

impl Capture {
    pub fn may_replay_on(&self, stream: &Arc<CudaStream>) {
        let (mut streams, stream) = (self.streams.lock(), Arc::downgrade(stream));
        if !streams.iter().any(|known| known.ptr_eq(&stream)) {
            streams.push(stream);
        }
    }

    fn conflicts(&self, allocation: &Allocation, access: Access) -> bool {
        let held = self.held.lock();
        let uses = held.get(&allocation.address).filter(|_| !self.is_gone.load(Ordering::Acquire));
        uses.is_some_and(|(_, uses)| uses.conflicts(access).next().is_some())
    }

    pub fn holds(&self, allocation: &Allocation) -> bool {
        self.held.lock().contains_key(&allocation.address)
    }

    /// Gives `allocation` to the graph, and orders the next node of `stream` after its conflicts.
    pub fn hold(&self, allocation: &Arc<Allocation>, stream: Stream, access: Access) -> Result<()> {
        // A graph cannot depend on work outside it, so that work must be over now.
        allocation.order_host(access)?;
        let mut held = self.held.lock();
        let first_use = || (allocation.clone(), Uses::default());
        let (_, uses) = held.entry(allocation.address).or_insert_with(first_use);
        uses.conflicts(access).try_for_each(|fence| fence.block_stream(stream))
    }

    /// Orders the next node of `stream` after what the [`outside`](Self::outside) stream waits for.
    pub fn catch_up(&self, context: &Arc<Context>, stream: Stream) -> Result<()> {
        let outside = self.outside.get();
        match outside.mode()? {
            Mode::Running { .. } => outside.synchronize(),
            // Waiting for an event of the graph has drawn it into the capture.
            Mode::Capturing { .. } => {
                Fence::record(context, outside, Origin::Capture(outside))?.block_stream(stream)
            }
        }
    }

    /// Notes that the last node of `stream` uses `loans`, which the graph [holds](Self::hold).
    pub fn add_uses(
        &self,
        context: &Arc<Context>,
        stream: Stream,
        loans: &[(&Arc<Allocation>, Access)],
    ) -> Result<()> {
        let fence = Fence::record(context, stream, Origin::Capture(stream))?;
        for (allocation, access) in loans {
            self.held
                .lock()
                .entry(allocation.address)
                .and_modify(|held| held.1.add(&fence, *access));
        }
        // The host must be able to wait for a replay. That costs a node, so only its memory gets one.
        let is_awaited = |(allocation, access): &&(&Arc<Allocation>, Access)| {
            allocation.is_host_visible() && *access != Access::Touch
        };
        let mut on_host = loans.iter().filter(is_awaited).peekable();
        if on_host.peek().is_some() {
            let fence = Fence::record(context, stream, Origin::Replay)?;
            on_host.for_each(|(allocation, access)| allocation.uses.lock().add(&fence, *access));
            self.replays.lock().push(fence);
        }
        Ok(())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        // A buffer that only the graph has kept may have outlived the stream that it came from.
        for (_, (allocation, _)) in self.held.get_mut().drain() {
            if let Some(mut allocation) = Arc::into_inner(allocation) {
                allocation.home = None;
            }
        }
    }
}

/// A flag that is set once `graph` is gone.
fn watch(graph: Handle) -> Result<Arc<AtomicBool>> {
    const NO_DESTRUCTOR_SYNC: u32 = 1;
    const MOVE: u32 = 1;

    /// The driver calls this on a thread of its own, which must not call the driver.
    unsafe extern "system" fn set(flag: *mut c_void) {
        // SAFETY: it is the reference that the user object was given.
        unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, Ordering::Release);
    }

    let flag = Arc::new(AtomicBool::new(false));
    let reference = Arc::into_raw(flag.clone()).cast_mut().cast();
    // SAFETY: the reference goes to the user object, and that to the graph, or else each is released.
    unsafe {
        let object =
            output(|object| cuUserObjectCreate(object, reference, set, 1, NO_DESTRUCTOR_SYNC))
                .inspect_err(|_| set(reference))?;
        cuGraphRetainUserObject(graph, object, 1, MOVE)
            .inspect_err(|_| drop(cuUserObjectRelease(object, 1)))?;
    }
    Ok(flag)
}
