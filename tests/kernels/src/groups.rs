//! Kernels in which threads work together: matches, groups, and atomics of each scope.

use cuda_device::atomic::{AtomicOrdering::Relaxed, *};
use cuda_device::cooperative_groups::*;
use cuda_device::ext::WarpTileExt;
use cuda_device::{DisjointSlice, SharedArray, kernel, launch_contract, warp};

/// Each operation on the threads' own numbers.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1))]
pub fn group_operations(mut out: DisjointSlice<[u32; 16]>) {
    static mut SCRATCH: SharedArray<u32, 2> = SharedArray::UNINIT;
    let block = this_thread_block();
    let (t, tile) = (block.thread_rank(), block.tiled_partition::<8>());
    // SAFETY: only these use the scratch, one after the other.
    let in_block = unsafe {
        [
            block_scan::<_, Sum, 2>(&block, t, &raw mut SCRATCH),
            block_reduce::<_, Max, 2>(&block, t, &raw mut SCRATCH),
        ]
    };
    // However the lanes are grouped, their first has a number that is odd too.
    let is_grouped_with_odd = t % 2 == 1 && {
        let odd = coalesced_threads();
        odd.shfl(t, 0) % 2 == 1 && odd.raw_mask() & warp::lanemask_eq() != 0
    };
    let results = [
        in_block[0],
        in_block[1],
        is_grouped_with_odd.into(),
        warp_scan::<_, Sum, 8>(&tile, t),
        warp_reduce::<_, BitOr, 8>(&tile, t),
        tile.shfl_xor(t, 3),
        tile.shfl_down(t, 3),
        tile.ballot(t % 2 == 0),
        tile.meta_group_rank(),
        warp::match_any_sync(u32::MAX, t % 4),
        warp::match_any_i64_sync(u32::MAX, u64::from(t % 2) << 40),
        warp::match_all_sync(u32::MAX, t / 40),
        warp::match_all_i64_sync(u32::MAX, u64::from(t / 40) << 40),
        warp::reduce_max_f64(t.into()) as u32,
        warp::reduce_min_f32(t as f32) as u32,
        (warp::warpid() < warp::nwarpid()).into(),
    ];
    *out.get_mut_indexed().unwrap().0 = results;
}

/// The matches and the elections of groups, on the threads' own numbers.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1))]
pub fn group_matches(mut out: DisjointSlice<[u32; 8]>) {
    let (t, tile) = (this_thread_block().thread_rank(), this_thread_block().tiled_partition::<8>());
    // However the lanes are grouped, each is its own only match.
    let matches_itself = t % 3 == 0 && {
        let some = coalesced_threads();
        some.match_any(t) == 1 << some.thread_rank()
    };
    let half = 0xffff << (t & 16);
    let (leader, is_elected) = warp::elect_sync(half);
    *out.get_mut_indexed().unwrap().0 = [
        tile.match_any(t % 2),
        tile.match_any_i64(u64::from(t % 4) << 40),
        tile.match_all(t / 12),
        tile.match_all_i64(u64::from(t / 12) << 40),
        tile.shfl_xor_f32(t as f32, 1) as u32,
        matches_itself.into(),
        warp::ballot_sync(half, is_elected) >> leader,
        warp::is_elected_sync(half).into(),
    ];
}

/// Every thread adds to each total.
#[kernel]
#[launch_contract(domain = 1, block = (64, 1, 1))]
pub fn scoped_atomics(
    of_block: &[BlockAtomicU32],
    of_system: &[SystemAtomicI64],
    single: &[DeviceAtomicF32],
    double: &[SystemAtomicF64],
) {
    of_block[cuda_device::blockIdx_x() as usize].fetch_add(1, AtomicOrdering::AcqRel);
    of_system[0].fetch_sub(3, AtomicOrdering::SeqCst);
    single[0].fetch_add(0.5, Relaxed);
    double[0].fetch_sub(0.25, Relaxed);
    single[1].store(single[2].load(Relaxed), Relaxed);
    double[1].swap(7.0, Relaxed);
}
