//! The one memory pool that a caller can make.

/// Like the driver's, it gives back what is over its threshold whenever the host waits.
#[derive(Default)]
pub struct Pool {
    /// The bytes that it has taken from the GPU's memory.
    pub reserved: usize,
    /// How often it has had to take more, which is slow on a real GPU.
    pub growths: usize,
    pub(crate) used: usize,
    pub(crate) threshold: usize,
}

impl Pool {
    pub(crate) fn unused(&self) -> usize {
        self.reserved - self.used
    }

    pub(crate) fn take(&mut self, bytes: usize) {
        self.used += bytes;
        self.growths += usize::from(self.used > self.reserved);
        self.reserved = self.reserved.max(self.used);
    }

    pub(crate) fn trim_to(&mut self, bytes: usize) {
        self.reserved = self.reserved.min(bytes).max(self.used);
    }
}
