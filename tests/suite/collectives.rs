//! The collectives, with an operator that does not commute.

use crate::support::*;
use warpwright_test_kernels::collectives::{Affine, NarrowTree, compose, compose_48, compose_grid};

pub fn register(suite: &mut Suite) {
    on_both!(suite: a_block_with_a_short_warp, a_grid_of_many_levels);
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
        let (input, mut out) = (functions(3 * blocks), device.zeros(1)?);
        let mut scratch = device.zeros(NarrowTree::scratch_len(blocks))?;
        let config = LaunchConfig::new(blocks, 3);
        // SAFETY: the scratch is zeros, for this many blocks.
        unsafe { compose_grid(device, config, &device.upload(&input)?, &mut scratch, &mut out) }?;
        assert_eq!(device.download(&out)?, [input.into_iter().fold([1, 0], compose)], "{blocks}");
        assert!(device.download(&scratch)?.iter().all(|&word| word == 0), "{blocks} left scratch");
    }
    Ok(())
}
