//! Asynchronous copies, and the barriers in shared memory that can wait for them.

use core::arch::asm;

/// One instruction, in which `[s]` is the address `$shared` in shared memory.
macro_rules! on_shared {
    ($shared:expr, $instruction:literal $($operands:tt)*) => {
        asm!(
            concat!("{{ .reg .b64 s; cvta.to.shared.u64 s, {address}; ", $instruction, " }}"),
            address = in(reg64) $shared $($operands)*, options(nostack),
        )
    };
}

#[inline(always)]
pub unsafe fn copy<const BYTES: usize, const USES_L1: bool>(
    to: *mut u8,
    from: *const u8,
    len: u32,
) {
    // SAFETY: the caller gives a target in shared memory and a source in global memory, valid and aligned.
    unsafe {
        if USES_L1 {
            on_shared!(
                to, ".reg .b64 g; cvta.to.global.u64 g, {from}; cp.async.ca.shared.global [s], [g], {size}, {len};",
                from = in(reg64) from, size = const BYTES, len = in(reg32) len
            );
        } else {
            on_shared!(
                to, ".reg .b64 g; cvta.to.global.u64 g, {from}; cp.async.cg.shared.global [s], [g], {size}, {len};",
                from = in(reg64) from, size = const BYTES, len = in(reg32) len
            );
        }
    }
}

#[inline(always)]
pub fn commit_group() {
    // SAFETY: it touches no memory.
    unsafe { asm!("cp.async.commit_group;", options(nostack)) }
}

/// The instruction takes only a constant. To wait for more groups than were asked for is always right.
#[inline(always)]
pub fn wait_for_groups(pending: u32) {
    macro_rules! choose {
        ($($count:literal)*) => {
            match pending {
                $($count => asm!("cp.async.wait_group {};", const $count, options(nostack)),)*
                _ => asm!("cp.async.wait_group 7;", options(nostack)),
            }
        };
    }
    // SAFETY: it only waits.
    unsafe { choose!(0 1 2 3 4 5 6) }
}

#[inline(always)]
pub unsafe fn init_barrier(barrier: *mut u64, arrivals: u32) {
    // SAFETY: the caller gives a barrier in shared memory that nothing else uses.
    unsafe {
        on_shared!(barrier, "mbarrier.init.shared.b64 [s], {count};", count = in(reg32) arrivals)
    }
}

#[inline(always)]
pub unsafe fn arrive(barrier: *mut u64) -> u64 {
    let token;
    // SAFETY: the caller gives an initialised barrier.
    unsafe {
        on_shared!(barrier, "mbarrier.arrive.shared.b64 {token}, [s];", token = out(reg64) token)
    };
    token
}

#[inline(always)]
pub unsafe fn arrive_after_copies<const IS_EXPECTED: bool>(barrier: *mut u64) {
    // SAFETY: the caller gives an initialised barrier.
    unsafe {
        if IS_EXPECTED {
            on_shared!(barrier, "cp.async.mbarrier.arrive.noinc.shared.b64 [s];");
        } else {
            on_shared!(barrier, "cp.async.mbarrier.arrive.shared.b64 [s];");
        }
    }
}

#[inline(always)]
pub unsafe fn has_ended(barrier: *mut u64, token: u64) -> bool {
    let answer: u32;
    // SAFETY: the caller gives an initialised barrier, and one of its tokens.
    unsafe {
        on_shared!(
            barrier, ".reg .pred p; mbarrier.test_wait.shared.b64 p, [s], {token}; selp.u32 {answer}, 1, 0, p;",
            token = in(reg64) token, answer = out(reg32) answer
        );
    }
    answer != 0
}

#[inline(always)]
pub unsafe fn end_barrier(barrier: *mut u64) {
    // SAFETY: the caller gives an initialised barrier that nothing else uses.
    unsafe { on_shared!(barrier, "mbarrier.inval.shared.b64 [s];") }
}
