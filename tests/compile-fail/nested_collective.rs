use warpwright_kernels::collective::Scratch;
use warpwright_kernels::collective::block::scan_warps;

fn nested(scratch: &mut Scratch<u32>) {
    let inner = |b| scan_warps::<u32, 64>(scratch, b, 0, |a, b| a + b).total;
    scan_warps::<u32, 64>(scratch, 1, 0, |a, b| a + inner(b));
}

fn main() {}
