//! The GPU: LLVM's NVVM intrinsics where it has them, and inline PTX elsewhere.
//!
//! Barriers and warp operations must be intrinsics. rustc cannot mark `asm!` as convergent, so LLVM
//! would be free to move or duplicate it.

use super::{Access, Reach, Redux, Register, Shuffle};
use core::arch::asm;

/// One memory instruction, `$before.global$after`, in which `[g]` is the address `$ptr`.
///
/// LLVM cannot narrow a pointer inside `asm!`, and an access to a generic address is slower. So the
/// test is made outside, where it folds away for a kernel's own buffers.
macro_rules! access {
    ($ptr:expr, $before:expr, $after:expr, $($operands:tt)*) => {
        if $crate::arch::gpu::is_global($ptr.cast()) {
            asm!(
                concat!("{{ .reg .b64 g; cvta.to.global.u64 g, {address}; ", $before, ".global", $after, " }}"),
                address = in(reg64) $ptr, $($operands)*
            )
        } else {
            asm!(
                concat!("{{ .reg .b64 g; mov.b64 g, {address}; ", $before, $after, " }}"),
                address = in(reg64) $ptr, $($operands)*
            )
        }
    };
}

mod atomic;
pub(crate) mod debug;
pub(crate) mod float;
mod methods;
pub(crate) mod packed;
pub(crate) mod transfers;

pub(crate) use atomic::add_f16_pair;

macro_rules! intrinsics {
    ($($name:ident($($arg:ty),*) $(-> $result:ty)? = $symbol:literal;)*) => {
        unsafe extern "C" {$(
            #[link_name = concat!("llvm.nvvm.", $symbol)]
            safe fn $name($(_: $arg),*) $(-> $result)?;
        )*}
    };
}

intrinsics! {
    tid_x() -> u32 = "read.ptx.sreg.tid.x";
    tid_y() -> u32 = "read.ptx.sreg.tid.y";
    tid_z() -> u32 = "read.ptx.sreg.tid.z";
    ctaid_x() -> u32 = "read.ptx.sreg.ctaid.x";
    ctaid_y() -> u32 = "read.ptx.sreg.ctaid.y";
    ctaid_z() -> u32 = "read.ptx.sreg.ctaid.z";
    ntid_x() -> u32 = "read.ptx.sreg.ntid.x";
    ntid_y() -> u32 = "read.ptx.sreg.ntid.y";
    ntid_z() -> u32 = "read.ptx.sreg.ntid.z";
    nctaid_x() -> u32 = "read.ptx.sreg.nctaid.x";
    nctaid_y() -> u32 = "read.ptx.sreg.nctaid.y";
    nctaid_z() -> u32 = "read.ptx.sreg.nctaid.z";
    laneid() -> u32 = "read.ptx.sreg.laneid";
    warpid() -> u32 = "read.ptx.sreg.warpid";
    nwarpid() -> u32 = "read.ptx.sreg.nwarpid";
    smid() -> u32 = "read.ptx.sreg.smid";
    nsmid() -> u32 = "read.ptx.sreg.nsmid";
    activemask() -> u32 = "activemask";
    match_any_32(u32, u32) -> u32 = "match.any.sync.i32";
    lanemask_le() -> u32 = "read.ptx.sreg.lanemask.le";
    lanemask_gt() -> u32 = "read.ptx.sreg.lanemask.gt";
    dynamic_smem_size() -> u32 = "read.ptx.sreg.dynamic_smem_size";
    total_smem_size() -> u32 = "read.ptx.sreg.total_smem_size";
    bar_sync(u32) = "barrier.cta.sync.aligned.all";
    bar_or(u32, bool) -> bool = "barrier.cta.red.or.aligned.all";
    bar_warp(u32) = "bar.warp.sync";
    vote_ballot(u32, bool) -> u32 = "vote.ballot.sync";
    shfl_idx(u32, u32, u32, u32) -> u32 = "shfl.sync.idx.i32";
    shfl_bfly(u32, u32, u32, u32) -> u32 = "shfl.sync.bfly.i32";
    shfl_down(u32, u32, u32, u32) -> u32 = "shfl.sync.down.i32";
    shfl_up(u32, u32, u32, u32) -> u32 = "shfl.sync.up.i32";
    redux_add(u32, u32) -> u32 = "redux.sync.add";
    redux_and(u32, u32) -> u32 = "redux.sync.and";
    redux_or(u32, u32) -> u32 = "redux.sync.or";
    redux_xor(u32, u32) -> u32 = "redux.sync.xor";
    redux_umin(u32, u32) -> u32 = "redux.sync.umin";
    redux_umax(u32, u32) -> u32 = "redux.sync.umax";
    redux_min(u32, u32) -> u32 = "redux.sync.min";
    redux_max(u32, u32) -> u32 = "redux.sync.max";
    membar_cta() = "membar.cta";
    membar_gl() = "membar.gl";
    membar_sys() = "membar.sys";
    is_global(*const u8) -> bool = "isspacep.global";
    is_shared(*const u8) -> bool = "isspacep.shared";
}

#[inline(always)]
pub(crate) fn read_register(register: Register, axis: usize) -> u32 {
    let axes = match register {
        Register::ThreadIdx => [tid_x(), tid_y(), tid_z()],
        Register::BlockIdx => [ctaid_x(), ctaid_y(), ctaid_z()],
        Register::BlockDim => [ntid_x(), ntid_y(), ntid_z()],
        Register::GridDim => [nctaid_x(), nctaid_y(), nctaid_z()],
    };
    axes[axis]
}

#[inline(always)]
pub(crate) fn lane_id() -> u32 {
    laneid()
}

#[inline(always)]
pub(crate) fn lanes_up_to_own() -> u32 {
    lanemask_le()
}

#[inline(always)]
pub(crate) fn warp_slot() -> [u32; 2] {
    [warpid(), nwarpid()]
}

#[inline(always)]
pub(crate) fn processor() -> [u32; 2] {
    [smid(), nsmid()]
}

#[inline(always)]
pub(crate) fn grid_id() -> u64 {
    let id;
    // SAFETY: it reads a register. LLVM's intrinsic has only its low half.
    unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) id, options(pure, nomem, nostack)) };
    id
}

#[inline(always)]
pub(crate) fn active_mask() -> u32 {
    activemask()
}

#[inline(always)]
pub(crate) fn match_any(mask: u32, value: u32) -> u32 {
    match_any_32(mask, value)
}

#[inline(always)]
pub(crate) fn barrier() {
    bar_sync(0);
}

#[inline(always)]
pub(crate) fn barrier_any(predicate: bool) -> bool {
    bar_or(0, predicate)
}

#[inline(always)]
pub(crate) fn warp_barrier(mask: u32) {
    bar_warp(mask);
}

#[inline(always)]
pub(crate) fn ballot(mask: u32, predicate: bool) -> u32 {
    vote_ballot(mask, predicate)
}

/// Ballots and logic share one pipe, which this would fill. So a ballot is inverted on the idle pipe
/// for multiplications, as `-1 * x - 1`, with a -1 that `ptxas` cannot see through.
///
/// `ptxas` moves several bits to predicates in one instruction. Given a whole byte, it takes all seven
/// predicates, and can then fail to compile the kernel. So it is given each half apart.
#[inline(always)]
pub(crate) fn match_byte(byte: u8) -> u32 {
    let minus_one = lanemask_le() | lanemask_gt();
    let halves = [u32::from(byte), opaque(u32::from(byte) >> 4)];
    let agree = |bit: usize| {
        let own: u32;
        // SAFETY: it touches registers only. LLVM would make it a shift and a test.
        unsafe {
            asm!(
                "and.b32 {}, {}, {};", out(reg32) own, in(reg32) halves[bit / 4], in(reg32) 1u32 << (bit % 4),
                options(nomem, nostack),
            );
        }
        let mut lanes = vote_ballot(u32::MAX, own != 0);
        // SAFETY: it touches registers only.
        unsafe {
            asm!(
                "{{ .reg .pred p; setp.ne.u32 p, {own}, 0; @!p mad.lo.s32 {lanes}, {lanes}, {m}, {m}; }}",
                lanes = inout(reg32) lanes, own = in(reg32) own, m = in(reg32) minus_one,
                options(nomem, nostack),
            );
        }
        lanes
    };
    let first_five = and_3(and_3(agree(0), agree(1), agree(2)), agree(3), agree(4));
    and_3(first_five, agree(5), agree(6)) & agree(7)
}

#[inline(always)]
pub(crate) fn opaque(mut value: u32) -> u32 {
    // SAFETY: it does nothing.
    unsafe { asm!("// {}", inout(reg32) value, options(nomem, nostack)) };
    value
}

/// One instruction, where `ptxas` would make two.
#[inline(always)]
fn and_3(a: u32, b: u32, c: u32) -> u32 {
    let all;
    // SAFETY: it touches registers only.
    unsafe {
        asm!(
            "lop3.b32 {}, {}, {}, {}, 0x80;", out(reg32) all, in(reg32) a, in(reg32) b, in(reg32) c,
            options(pure, nomem, nostack),
        );
    }
    all
}

#[inline(always)]
pub(crate) fn shuffle(kind: Shuffle, mask: u32, value: u32, n: u32) -> u32 {
    // The last operand is the lane beyond which a source is out of range.
    match kind {
        Shuffle::Index => shfl_idx(mask, value, n, 31),
        Shuffle::Xor => shfl_bfly(mask, value, n, 31),
        Shuffle::Down => shfl_down(mask, value, n, 31),
        Shuffle::Up => shfl_up(mask, value, n, 0),
    }
}

#[inline(always)]
pub(crate) fn redux(kind: Redux, mask: u32, value: u32) -> u32 {
    match kind {
        Redux::Add => redux_add(value, mask),
        Redux::And => redux_and(value, mask),
        Redux::Or => redux_or(value, mask),
        Redux::Xor => redux_xor(value, mask),
        Redux::Min => redux_umin(value, mask),
        Redux::Max => redux_umax(value, mask),
        Redux::SignedMin => redux_min(value, mask),
        Redux::SignedMax => redux_max(value, mask),
    }
}

#[inline(always)]
pub(crate) fn fence(reach: Reach) {
    match reach {
        Reach::Block => membar_cta(),
        Reach::Device => membar_gl(),
        Reach::System => membar_sys(),
    }
}

/// The CPU checks indices that the caller has vouched for. The GPU takes the caller's word.
#[inline(always)]
pub(crate) fn check_index(_index: usize, _len: usize) {}

// Only the CPU has a checker.
#[inline(always)]
pub(crate) fn observe<T>(_address: *const T, _access: Access) {}
#[inline(always)]
pub(crate) fn observe_bytes(_address: usize, _bytes: usize, _access: Access) {}
#[inline(always)]
pub(crate) fn expose(_address: *const u8) {}

/// The cell keeps rustc from folding in the zeros that it starts with.
#[repr(transparent)]
pub(crate) struct Constant<T>(core::cell::UnsafeCell<T>);

// SAFETY: no kernel writes it.
unsafe impl<T: Sync> Sync for Constant<T> {}

impl<T: bytemuck::Zeroable> Constant<T> {
    pub(crate) const fn new() -> Self {
        // SAFETY: zeros are a valid `T`.
        unsafe { core::mem::zeroed() }
    }

    #[inline(always)]
    pub(crate) fn borrow(&self) -> &T {
        // SAFETY: the host writes it only while no kernel runs.
        unsafe { &*self.0.get() }
    }
}

/// The value of a `SharedArray` static. `warpwright-build` finds statics that start with this text,
/// and replaces each with shared storage of the size and alignment that follow.
#[repr(C)]
pub(crate) struct SharedStatic(core::cell::UnsafeCell<[u8; 16]>, usize, usize);

impl SharedStatic {
    pub(crate) const fn new(size: usize, align: usize) -> Self {
        Self(core::cell::UnsafeCell::new(*b"warpwright.share"), size, align)
    }
}

#[inline(always)]
pub(crate) fn shared_static(address: *mut SharedStatic, _size: usize, _align: usize) -> *mut u8 {
    // This folds away for a static, and stops a `SharedArray` that is only a local.
    assert!(is_shared(address.cast()));
    address.cast()
}

/// `warpwright-build` turns the marker call in each instance of this function into a shared global
/// of its own, and then lets the function inline.
#[inline(never)]
#[allow(clippy::extra_unused_type_parameters)]
pub(crate) fn shared_slot<Site: 'static, T: 'static>() -> *mut T {
    unsafe extern "C" {
        #[link_name = "warpwright.shared"]
        safe fn marker(size: usize, align: usize) -> *mut u8;
    }
    marker(size_of::<T>(), align_of::<T>()).cast()
}

#[inline(always)]
pub(crate) fn dynamic_shared() -> *mut u8 {
    // `warpwright-build` defines it.
    unsafe extern "C" {
        #[link_name = "warpwright.dynamic"]
        safe fn address() -> *mut u8;
    }
    address()
}

/// Raises the alignment of dynamic shared memory to the most there is, in all of this crate's kernels.
#[inline(always)]
pub(crate) fn raise_dynamic_alignment() {
    // `warpwright-build` defines it.
    unsafe extern "C" {
        #[link_name = "warpwright.align"]
        safe fn mark();
    }
    mark();
}

#[inline(always)]
pub(crate) fn shared_offset(address: *const u8) -> u64 {
    let offset;
    // SAFETY: it touches registers only.
    unsafe {
        asm!("cvta.to.shared.u64 {}, {};", out(reg64) offset, in(reg64) address, options(pure, nomem, nostack))
    };
    offset
}

/// The same address, which LLVM now knows to be in global memory.
#[inline(always)]
pub(crate) fn in_global_memory(address: *mut u8) -> *mut u8 {
    // `warpwright-build` defines it.
    unsafe extern "C" {
        #[link_name = "warpwright.global"]
        safe fn mark(address: *mut u8) -> *mut u8;
    }
    mark(address)
}

#[inline(always)]
pub(crate) fn dynamic_shared_bytes() -> u32 {
    dynamic_smem_size()
}

#[inline(always)]
pub(crate) fn total_shared_bytes() -> u32 {
    total_smem_size()
}

#[inline(always)]
pub(crate) unsafe fn load_streaming(ptr: *const u8) -> [u32; 4] {
    let (a, b, c, d);
    // SAFETY: the caller gives 16 aligned bytes that nothing writes.
    unsafe {
        access!(
            ptr, "ld", ".cs.v4.b32 {{{a}, {b}, {c}, {d}}}, [g];",
            a = out(reg32) a, b = out(reg32) b, c = out(reg32) c, d = out(reg32) d,
            options(pure, readonly, nostack),
        );
    }
    [a, b, c, d]
}

/// As plain stores, LLVM would take it apart to share some with a neighbouring branch.
#[inline(always)]
pub(crate) unsafe fn store_vector(ptr: *mut u8, [a, b, c, d]: [u32; 4]) {
    // SAFETY: the caller gives 16 aligned bytes of its own.
    unsafe {
        access!(
            ptr, "st", ".v4.b32 [g], {{{a}, {b}, {c}, {d}}};",
            a = in(reg32) a, b = in(reg32) b, c = in(reg32) c, d = in(reg32) d, options(nostack),
        );
    }
}

/// `bytes` is a constant: 4, 8 or 16.
#[inline(always)]
pub(crate) unsafe fn copy_async(to: *mut u8, from: *const u8, bytes: usize) {
    // `warpwright-build` defines these. Rust cannot name the address spaces that the intrinsics take.
    unsafe extern "C" {
        #[link_name = "warpwright.copy.ca.4"]
        fn copy_4(to: *mut u8, from: *const u8);
        #[link_name = "warpwright.copy.ca.8"]
        fn copy_8(to: *mut u8, from: *const u8);
        #[link_name = "warpwright.copy.cg.16"]
        fn copy_16(to: *mut u8, from: *const u8);
    }
    // SAFETY: the caller gives two valid, aligned ranges of this length, and the target is shared memory.
    unsafe {
        match bytes {
            _ if !is_global(from) => to.copy_from_nonoverlapping(from, bytes),
            4 => copy_4(to, from),
            8 => copy_8(to, from),
            _ => copy_16(to, from),
        }
    }
}

/// `core`'s atomic is right here, since it needs no ordering, and LLVM can see that it is shared.
#[inline(always)]
pub(crate) unsafe fn shared_add(ptr: *mut u32, value: u32) -> u32 {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    unsafe { AtomicU32::from_ptr(ptr) }.fetch_add(value, Relaxed)
}

#[inline(always)]
pub(crate) unsafe fn shared_max(ptr: *mut u32, value: u32) -> u32 {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    unsafe { AtomicU32::from_ptr(ptr) }.fetch_max(value, Relaxed)
}

#[inline(always)]
pub(crate) unsafe fn shared_raise(ptr: *mut u64, value: u64) {
    use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    let word = unsafe { AtomicU64::from_ptr(ptr) };
    // A 64-bit maximum in shared memory is a loop of exchanges, and most values need none.
    if word.load(Relaxed) < value {
        word.fetch_max(value, Relaxed);
    }
}

#[inline(always)]
pub(crate) unsafe fn shared_set_if_zero(ptr: *mut u32, value: u32) -> u32 {
    use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    // SAFETY: the caller gives a valid, aligned pointer, which other threads use only atomically.
    let word = unsafe { AtomicU32::from_ptr(ptr) };
    // Lanes that exchange one word take turns, and lanes that load it do not.
    match word.load(Relaxed) {
        0 => word.compare_exchange(0, value, Relaxed, Relaxed).err().unwrap_or(value),
        found => found,
    }
}

#[inline(always)]
pub(crate) fn wait_for_copies() {
    // SAFETY: it only waits.
    unsafe { asm!("cp.async.wait_all;", options(nostack)) }
}

#[inline(always)]
pub(crate) fn prefetch(ptr: *const u8) {
    // SAFETY: a prefetch changes no value, and never faults.
    unsafe { access!(ptr, "prefetch", ".L2 [g];", options(nostack)) }
}

macro_rules! conversions {
    ($($name:ident($from:ty: $from_class:ident) -> $to:ty: $to_class:ident = $cvt:literal;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(value: $from) -> $to {
            let result;
            // SAFETY: it touches registers only.
            unsafe {
                asm!(
                    concat!($cvt, " {}, {};"), out($to_class) result, in($from_class) value,
                    options(pure, nomem, nostack),
                );
            }
            result
        }
    )*};
}

conversions! {
    f16_to_f32(u16: reg16) -> f32: reg32 = "cvt.f32.f16";
    f32_to_f16(f32: reg32) -> u16: reg16 = "cvt.rn.f16.f32";
    f32_to_bf16(f32: reg32) -> u16: reg16 = "cvt.rn.bf16.f32";
}

macro_rules! pair_conversions {
    ($($name:ident = $cvt:literal;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(low: f32, high: f32) -> u32 {
            let pair;
            // SAFETY: it touches registers only.
            unsafe {
                asm!(
                    concat!($cvt, " {}, {}, {};"), out(reg32) pair, in(reg32) high, in(reg32) low,
                    options(pure, nomem, nostack),
                );
            }
            pair
        }
    )*};
}

pair_conversions! {
    f32_to_f16_pair = "cvt.rn.f16x2.f32";
    f32_to_bf16_pair = "cvt.rn.bf16x2.f32";
}

/// Never called: kernels are built with `-Cpanic=immediate-abort`, which makes each panic a `trap`.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: a trap ends the kernel.
    unsafe { asm!("trap;", options(noreturn)) }
}
