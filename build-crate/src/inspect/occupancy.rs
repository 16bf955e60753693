//! How many blocks a multiprocessor runs at once.

/// The most warps on one multiprocessor, of sm_80 or of sm_90.
pub const WARPS: usize = 64;

#[derive(Clone, Copy)]
pub struct Block {
    pub threads: usize,
    /// In each thread.
    pub registers: usize,
    pub shared_bytes: usize,
}

impl Block {
    /// How many fit, and what runs out first.
    pub fn fitting(self, architecture: &str) -> (usize, &'static str) {
        let (warps, shared_bytes) = (
            self.threads.div_ceil(32),
            if architecture == "sm_80" { 164 << 10 } else { 228 << 10 },
        );
        // Each quarter has its own registers, and gives them out 256 at a time.
        let warps_by_registers = 4 * (16_384 / (32 * self.registers.max(1)).next_multiple_of(256));
        let limits = [
            (WARPS / warps, "warps"),
            (32, "blocks"),
            (warps_by_registers / warps, "registers"),
            // The driver takes 1 KiB for each block.
            (shared_bytes / (self.shared_bytes + 1024).next_multiple_of(128), "shared memory"),
        ];
        limits
            .into_iter()
            .fold(limits[0], |least, limit| if limit.0 < least.0 { limit } else { least })
    }
}

#[test]
fn the_scarcest_resource_sets_the_limit() {
    let fitting = |threads, registers, shared_bytes| {
        Block { threads, registers, shared_bytes }.fitting("sm_90")
    };
    assert_eq!(fitting(256, 32, 0), (8, "warps"));
    assert_eq!(fitting(32, 32, 0), (32, "blocks"));
    assert_eq!(fitting(256, 33, 0), (6, "registers"));
    assert_eq!(fitting(256, 32, 57 << 10), (3, "shared memory"));
}
