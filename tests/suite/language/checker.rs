//! The checker: each finding, with its thread and line, and the profile.

use crate::support::*;
use cuda_device::ext::Memory;
use warpwright::{FindingKind, LaunchError, profile};
use warpwright_lessons::{banks, coalescing};
use warpwright_test_kernels::faults;

macro_rules! faults {
    ($suite:ident: $($kernel:ident => $kind:pat, $thread:pat,)*) => {$({
        fn launch<B: Backend>(device: &Device<B>) -> Result<()> {
            let (input, mut out) = (device.iota(0, 64)?, device.zeros(64)?);
            // SAFETY: the checker stops at the fault, and a GPU runs this only on request.
            unsafe { faults::$kernel(device, LaunchConfig::new(1, 64), &input, &mut out)? };
            Ok(device.synchronize()?)
        }
        let name = concat!(module_path!(), "::", stringify!($kernel));
        $suite.faulty(name, launch);
        $suite.cpu(name, |cpu| {
            let error = launch(&cpu.clone().checked()).expect_err("it has a fault").downcast()?;
            let Error::Launch(LaunchError::Finding { finding, .. }) = error else { panic!("{error}") };
            assert!(matches!((finding.kind, finding.thread[0]), ($kind, $thread)), "{error}");
            let line = SOURCE.lines().nth(finding.site.line() as usize - 1).unwrap();
            assert!(line.contains(concat!("// ", stringify!($kernel))), "{error}");
            Ok(())
        });
    })*};
}

const SOURCE: &str = include_str!("../../kernels/src/faults.rs");

pub fn register(suite: &mut Suite) {
    faults!(suite:
        race => FindingKind::Race, 32,
        race_within_a_warp => FindingKind::Race, 0,
        write_after_read => FindingKind::Race, 32,
        copy_not_waited_for => FindingKind::Race, 0,
        uninitialised => FindingKind::Uninitialised, 63,
        out_of_bounds => FindingKind::OutOfBounds { index: 1063, len: 64 }, 63,
        divergent_barrier => FindingKind::DivergentBarrier, 0,
        lane_not_in_mask => FindingKind::WrongMask { mask: 0xffff }, 16,
        source_not_in_mask => FindingKind::WrongMask { mask: 0xffff }, 0,
    );
    on_cpu!(suite: strides_cost_sectors, columns_cost_bank_passes);
}

fn strides_cost_sectors(cpu: &Cpu) -> Result<()> {
    let (input, mut out) = (cpu.zeros(4096)?, cpu.zeros(4096)?);
    for (stride, cost) in [(1, 1.0), (2, 2.0), (32, 8.0)] {
        let (outcome, profile) = profile(|| {
            coalescing::read_with_stride(cpu, LaunchConfig::new(16, 256), &input, stride, &mut out)
        });
        outcome?;
        assert_eq!(profile.worst(Memory::Global), cost, "{profile}");
    }
    Ok(())
}

fn columns_cost_bank_passes(cpu: &Cpu) -> Result<()> {
    let (input, mut out) = (cpu.zeros(1024)?, cpu.zeros(1024)?);
    for (pitch, cost) in [(32, 32.0), (33, 1.0)] {
        let (outcome, profile) = profile(|| {
            banks::transpose_tiles(cpu, LaunchConfig::new(1, 256), &input, pitch, &mut out)
        });
        outcome?;
        assert_eq!(profile.worst(Memory::Shared), cost, "{profile}");
    }
    Ok(())
}
