//! The words in which kernels report faults, and who hears of them.
//!
//! They lie in mapped memory, so a wait reads them at no cost. Each stream has its own. A graph can be
//! replayed on any stream, so its faults go to whoever waits next.

use super::allocation::Allocation;
use super::context::Context;
use super::fence::Origin;
use crate::runtime::{Class, STATUS_BYTES};
use crate::{Error, Result};
use cudarc::driver::CudaStream;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Statuses(Mutex<Vec<(Owner, Status)>>);

/// The stream or the capture, by its id, whose kernels write a word.
#[derive(Clone, Copy, PartialEq)]
pub enum Owner {
    Stream(u64),
    Graph(u64),
}

impl Statuses {
    /// The status for the next work of `owner`, on `stream`. The context is current.
    pub fn get(
        &self,
        owner: Owner,
        context: &Arc<Context>,
        stream: &Arc<CudaStream>,
    ) -> Result<Status> {
        let mut all = self.0.lock();
        if let Some((_, status)) = all.iter().find(|(known, _)| *known == owner) {
            return Ok(status.clone());
        }
        for (last_owner, status) in all.iter_mut() {
            if status.is_spare()? {
                *last_owner = owner;
                return Ok(status.clone());
            }
        }
        let word = Allocation::new(context, Class::Mapped, STATUS_BYTES, stream)?;
        let status = Status(Arc::new(word));
        status.word().store(0, Relaxed);
        status.needed().store(0, Relaxed);
        all.push((owner, status.clone()));
        Ok(status)
    }

    /// Returns and clears a fault, after a wait for work from `origin`.
    pub fn check(&self, origin: Origin) -> Result<()> {
        self.take(|owner| !matches!(owner, Owner::Stream(id) if origin != Origin::Stream(id)))
    }

    /// Returns and clears a fault that any work has met so far.
    pub fn check_all(&self) -> Result<()> {
        self.take(|_| true)
    }

    fn take(&self, hears: impl Fn(Owner) -> bool) -> Result<()> {
        let all = self.0.lock();
        let mut heard = all.iter().filter(|(owner, _)| hears(*owner));
        heard.try_for_each(|(_, status)| {
            Error::check_status(status.word().swap(0, Relaxed), status.needed().swap(0, Relaxed))
        })
    }

    /// Frees those that have nothing more to tell. The context is current.
    pub fn release(&self) -> Result<()> {
        let mut all = self.0.lock();
        for i in (0..all.len()).rev() {
            if all[i].1.is_spare()? {
                all.swap_remove(i);
            }
        }
        Ok(())
    }

    pub fn forget(&self) {
        self.0.lock().clear();
    }
}

#[derive(Clone)]
pub struct Status(Arc<Allocation>);

impl Status {
    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.0
    }

    fn word(&self) -> &AtomicU32 {
        // SAFETY: it is an aligned word of host memory, which kernels write atomically.
        unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(self.0.address)) }
    }

    /// The length that a result needed, if its buffer was too short.
    fn needed(&self) -> &AtomicU64 {
        // SAFETY: it is the aligned second half of the status, which kernels write atomically.
        unsafe {
            AtomicU64::from_ptr(std::ptr::with_exposed_provenance_mut(
                self.0.address + STATUS_BYTES / 2,
            ))
        }
    }

    /// Whether it holds no fault, and no call or graph can still report one.
    fn is_spare(&self) -> Result<bool> {
        let is_unused = Arc::strong_count(&self.0) == 1 && self.0.uses.lock().settle(None)?;
        Ok(is_unused && self.word().load(Relaxed) == 0 && self.needed().load(Relaxed) == 0)
    }
}
