//! The words in which kernels report faults, and who hears of them.
//!
//! They lie in mapped memory, so a wait reads them at no cost. Each stream has its own. A graph can be
//! replayed on any stream, so its faults go to whoever waits next.

use super::Cuda;
use super::allocation::Allocation;
use super::call::{Call, Target};
use super::fence::Origin;
use crate::backend::{Access, Class, Lend, LendMut};
use crate::{Error, Result};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

#[derive(Default)]
pub struct Statuses(Mutex<Vec<(Owner, Status)>>);

#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Stream(u64),
    Graph(u64),
}

impl Statuses {
    /// The status for the next work of `cuda`.
    pub fn get(&self, cuda: &Cuda) -> Result<Status> {
        let call = Call::begin(cuda)?;
        let owner = match &call.target {
            Target::Stream { id } => Owner::Stream(*id),
            Target::Graph(capture) => Owner::Graph(capture.id),
        };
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
        let word = Allocation::new(&cuda.context, Class::Mapped, size_of::<u32>(), &cuda.stream)?;
        let status = Status(Arc::new(word));
        status.word().store(0, Relaxed);
        all.push((owner, status.clone()));
        Ok(status)
    }

    /// Returns and clears a fault, after a wait for work from `origin`.
    pub fn check(&self, origin: Origin) -> Result<()> {
        let hears =
            |owner: Owner| !matches!(owner, Owner::Stream(id) if origin != Origin::Stream(id));
        let all = self.0.lock();
        let mut heard = all.iter().filter(|(owner, _)| hears(*owner));
        heard.try_for_each(|(_, status)| Error::check_status(status.word().swap(0, Relaxed)))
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
    fn word(&self) -> &AtomicU32 {
        // SAFETY: it is an aligned word of host memory, which kernels write atomically.
        unsafe { AtomicU32::from_ptr(std::ptr::with_exposed_provenance_mut(self.0.address)) }
    }

    /// Whether it holds no fault, and no call or graph can still report one.
    fn is_spare(&self) -> Result<bool> {
        let is_unused = Arc::strong_count(&self.0) == 1 && self.0.uses.lock().settle(None)?;
        Ok(is_unused && self.word().load(Relaxed) == 0)
    }

    fn address<'a>(&'a self, call: &mut Call<'a>) -> Result<*mut u8> {
        Ok(std::ptr::without_provenance_mut(call.lend(&self.0, Access::Touch)?))
    }
}

impl Lend<Cuda> for Status {
    fn lend<'a>(&'a self, call: &mut Call<'a>, _: Range<usize>) -> Result<*const u8> {
        Ok(self.address(call)?)
    }
}

impl LendMut<Cuda> for Status {
    fn lend_mut<'a>(&'a mut self, call: &mut Call<'a>, _: Range<usize>) -> Result<*mut u8> {
        self.address(call)
    }
}
