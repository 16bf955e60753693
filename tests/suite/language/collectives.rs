//! The collectives, with an operator that does not commute.

use crate::support::*;
use cuda_device::atomic::DeviceAtomicU64;
use cuda_device::ext::{Region, shared};
use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
use warpwright_kernels::collective::Scratch;
use warpwright_test_kernels::collectives::*;

pub fn register(suite: &mut Suite) {
    on_both!(suite:
        a_block_with_a_short_warp,
        a_grid_of_many_levels,
        scans_with_a_short_warp,
        look_backs_share_one_scratch,
        a_look_back_outlives_its_tags,
    );
    on_cpu!(suite: the_look_back_under_many_seeds, the_tree_under_many_seeds, the_checker_knows_whether_a_look_back_orders_memory);
}

/// Odd factors, so that no function wipes out the earlier ones.
fn functions(len: usize) -> Vec<Affine> {
    any_bits::<u64>(1, len).into_iter().map(|bits| [bits as u32 | 1, (bits >> 32) as u32]).collect()
}

fn a_block_with_a_short_warp<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(1)?;
    compose_48(device, LaunchConfig::new(1, 48), &device.upload(&[[1, 1]; 48])?, &mut out)?;
    assert_eq!(device.download(&out)?, [[1, 48]]);
    compose_48(device, LaunchConfig::new(1, 48), &device.upload(&functions(48))?, &mut out)?;
    assert_eq!(device.download(&out)?, [functions(48).into_iter().fold([1, 0], compose)]);
    Ok(())
}

fn a_grid_of_many_levels<B: Backend>(device: &Device<B>) -> Result<()> {
    for blocks in thinned(around(&[6561, 243, 81]).into_iter().chain(1..=30)) {
        check_tree(device, blocks)?;
    }
    Ok(())
}

fn the_tree_under_many_seeds(_: &Cpu) -> Result<()> {
    (0..200).try_for_each(|seed| check_tree(&seeded(seed), 1 + seed as usize % 40))
}

fn check_tree<B: Backend>(device: &Device<B>, blocks: usize) -> Result<()> {
    let (input, mut out) = (functions(3 * blocks), device.zeros(1)?);
    let mut scratch = device.zeros(NarrowTree::scratch_len(blocks))?;
    let config = LaunchConfig::new(blocks, 3);
    // SAFETY: the scratch is zeros, for this many blocks.
    unsafe { compose_grid(device, config, &device.upload(&input)?, &mut scratch, &mut out) }?;
    assert_eq!(device.download(&out)?, [input.into_iter().fold([1, 0], compose)], "{blocks}");
    assert!(device.download(&scratch)?.iter().all(|&word| word == 0), "{blocks} left scratch");
    Ok(())
}

/// The composition of the functions before each one.
fn earlier(functions: &[Affine]) -> Vec<Affine> {
    functions
        .iter()
        .scan([1, 0], |so_far, &next| Some(std::mem::replace(so_far, compose(*so_far, next))))
        .collect()
}

fn scans_with_a_short_warp<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (functions(49), device.zeros(48)?);
    scan_48(device, LaunchConfig::new(1, 48), &device.upload(&input[..48])?, &mut out)?;
    let earlier = earlier(&input);
    assert!(device.download(&out)?.into_iter().eq((0..48).map(|i| [
        earlier[i + 1],
        earlier[i],
        earlier[48]
    ])));
    Ok(())
}

fn check_look_back<B: Backend>(
    device: &Device<B>,
    tiles: usize,
    scratch: &mut warpwright::Buffer<u64, B>,
) -> Result<()> {
    // Each launch has other functions, so that a stale entry gives a wrong result.
    let (input, mut out) = (functions(2 * tiles).split_off(tiles), device.zeros(tiles)?);
    // SAFETY: there is a block for each function, and only this kernel uses the scratch.
    unsafe {
        compose_earlier(
            device,
            LaunchConfig::new(tiles, 96),
            &device.upload(&input)?,
            scratch,
            &mut out,
        )
    }?;
    assert!(device.download(&out)? == earlier(&input), "{tiles} tiles on {device:?}");
    Ok(())
}

fn look_backs_share_one_scratch<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut scratch = device.zeros(SmallLookBack::scratch_len(2049, 0))?;
    let sizes = [around(&[2048, 1024 + 32, 1024, 64, 32]), vec![1, 2, 1100]].concat();
    thinned(sizes).into_iter().try_for_each(|tiles| check_look_back(device, tiles, &mut scratch))
}

fn a_look_back_outlives_its_tags<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut scratch = device.zeros::<u64>(SmallLookBack::scratch_len(8, 0))?;
    check_look_back(device, 8, &mut scratch)?;
    // Skip to just before the count of launches wraps, with one launch to go for each word.
    let launches = scratch.len() as u64;
    device.upload_into(&[(u64::from(u32::MAX) - launches) << 32], &mut scratch.slice_mut(..1)?)?;
    // A lone tile draws no ticket, so it takes two tiles to count a launch.
    (0..launches).try_for_each(|_| check_look_back(device, 2, &mut scratch))?;
    let words = device.download(&scratch)?;
    assert!(
        words[0] == 0 && words.iter().all(|word| word >> 32 != 1),
        "the first tag has survived"
    );
    check_look_back(device, 7, &mut scratch)
}

fn the_look_back_under_many_seeds(cpu: &Cpu) -> Result<()> {
    let mut scratch = cpu.zeros(SmallLookBack::scratch_len(1100, 0))?;
    for seed in 0..120 {
        let tiles = if seed % 20 == 0 { 1030 + seed / 2 } else { 2 + seed };
        check_look_back(&seeded(seed as u64), tiles, &mut scratch)?;
    }
    Ok(())
}

fn the_checker_knows_whether_a_look_back_orders_memory(_: &Cpu) -> Result<()> {
    /// Each tile moves its element one place down, over that of the tile before it.
    #[kernel]
    #[launch_contract(domain = 1, block = (96, 1, 1))]
    unsafe fn shift_down(
        orders_memory: bool,
        scratch: &[DeviceAtomicU64],
        data: DisjointSlice<u32>,
    ) {
        let (data, is_worker) = (Region::from(data), thread::threadIdx_x() == 50);
        // SAFETY: there is a block for each element, and a look-back's scratch. The checker stops at any race.
        unsafe {
            let look_back =
                SmallLookBack::join(scratch, data.len(), 0, || ()).ordering_memory(orders_memory);
            let element = if is_worker { data.read(look_back.tile()) } else { 0 };
            thread::sync_threads();
            look_back.publish([1, 0]);
            look_back.prefix(&mut Scratch::new(shared![Affine; 32]), [1, 0], compose);
            if is_worker && look_back.tile() > 0 {
                data.write(look_back.tile() - 1, element);
            }
        }
    }
    Cpu::check(|cpu| {
        let launch = |orders_memory| {
            let (mut data, mut scratch) =
                (cpu.iota(0, 70)?, cpu.zeros(SmallLookBack::scratch_len(70, 0))?);
            // SAFETY: there is a block for each element, and the scratch is new.
            unsafe {
                shift_down(cpu, LaunchConfig::new(70, 96), orders_memory, &mut scratch, &mut data)?
            };
            cpu.download(&data)
        };
        assert!(launch(true)?[..69].iter().copied().eq(1..70));
        assert!(assert_error!(launch(false), Error::Launch(_)).contains("races on global memory"));
        Ok(())
    })
}
