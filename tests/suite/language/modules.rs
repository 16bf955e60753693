//! `#[cuda_module]`, generic kernels with no list, and each kind of parameter.

use crate::support::stand_in::driver;
use crate::support::*;
use cuda_device::swizzle::{Swizzle, conflict_degree};
use warpwright::LaunchError;
use warpwright_test_kernels::modules::{ByFour, Ramp, affine, kernels, negation};

pub fn register(suite: &mut Suite) {
    on_both!(suite: constants_and_imports, types_and_constants, closures, any_struct, pointers, unrolled_loops, inner_modules);
    on_cpu!(suite: the_cpu_needs_no_instances, raw_addresses, the_cpu_checks_unchecked_indices);
    on_stand_in!(suite: loading_compiles_each_instance, a_missing_instance_gives_its_line);
}

fn warp() -> LaunchConfig {
    LaunchConfig::new(1, 32)
}

fn constants_and_imports<B: Backend>(device: &Device<B>) -> Result<()> {
    let (module, mut data) = (kernels::load(device)?, device.upload(&[3, 0, 1])?);
    module.set_codes(device, &[10, 20, 30, 40])?;
    // SAFETY: the launch has one dimension.
    unsafe { module.look_up(device, warp(), &mut data)? };
    assert_eq!(device.download(&data)?, [120, 30, 60]);

    let mut data = device.upload(&[2])?;
    module.set_codes_blocking(device, &[1, 2, 3, 4])?;
    // SAFETY: the launch has one dimension.
    unsafe { module.look_up(device, warp(), &mut data)? };
    assert_eq!(device.download(&data)?, [9]);
    Ok(())
}

fn types_and_constants<B: Backend>(device: &Device<B>) -> Result<()> {
    let (module, mut narrow, mut wide) =
        (kernels::load(device)?, device.upload(&[5, 1])?, device.upload(&[1 << 40])?);
    let prepared = module.prepare_shift::<i32, -3>(warp())?;
    module.shift::<i32, -3>(device, &prepared, &mut narrow)?;
    kernels::shift::<i64, 3, _>(device, warp(), &mut wide)?;
    assert_eq!(
        (device.download(&narrow)?, device.download(&wide)?),
        (vec![2, -2], vec![(1 << 40) + 3])
    );
    assert_error!(
        module.prepare_shift::<i32, -3>(LaunchConfig::new(1, 33)),
        Error::Launch(LaunchError::Shape { .. })
    );
    Ok(())
}

fn closures<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut data = device.upload(&[1.0, -4.0])?;
    // SAFETY: the closure captures only numbers, and one compiler built both sides.
    unsafe { kernels::load(device)?.map(device, warp(), affine(2.5, true), &mut data)? };
    assert_eq!(device.download(&data)?, [3.5, -9.0]);
    Ok(())
}

fn any_struct<B: Backend>(device: &Device<B>) -> Result<()> {
    let (ramp, mut out) = (Ramp { falls: true, first: 1 << 100, step: 40_000 }, device.zeros(2)?);
    // SAFETY: the struct holds only numbers, and one compiler built both sides.
    unsafe { kernels::load(device)?.write_ramp_unchecked(device, warp(), ramp, &mut out)? };
    assert_eq!(device.download(&out)?, [1 << 100, (1 << 100) - 40_000]);
    Ok(())
}

fn pointers<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (device.iota(0u16, 100)?, device.zeros(100)?);
    // SAFETY: both have 100 elements.
    unsafe { kernels::reverse(device, warp(), &input, &mut out, 100)? };
    assert_eq!(device.download(&out)?, Vec::from_iter((0..100).rev()));
    Ok(())
}

fn unrolled_loops<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut total) =
        (device.upload(&[1, 2, 3, 4, 5, 6, 7, 9, 11, 0, 13])?, device.zeros(1)?);
    for (len, expected) in [0, 1, 1, 4, 4, 9, 9, 16, 25, 36, 36, 36].into_iter().enumerate() {
        // SAFETY: there is one thread, and the input has `len` elements.
        unsafe {
            kernels::sum_odd::<ByFour, _>(device, LaunchConfig::new(1, 1), &input, len, &mut total)?
        };
        assert_eq!(device.download(&total)?, [expected], "{len}");
    }
    Ok(())
}

fn inner_modules<B: Backend>(device: &Device<B>) -> Result<()> {
    let (module, mut data) = (
        kernels::inner::LoadedModule::from_parent(&kernels::load(device)?)?,
        device.iota(0, 1024)?,
    );
    module.transpose_swizzled(
        device,
        LaunchConfig::new(1, 1024).with_shared_bytes(4096),
        &mut data,
    )?;
    assert_eq!(device.download(&data)?, Vec::from_iter((0..1024).map(|i| i % 32 * 32 + i / 32)));

    let column = std::array::from_fn(|row| 32 * row + 7);
    assert_eq!(
        [column, column.map(Swizzle::<5, 0, 5>::apply)].map(|offsets| conflict_degree(&offsets, 4)),
        [32, 1]
    );
    Ok(())
}

fn the_cpu_needs_no_instances(cpu: &Cpu) -> Result<()> {
    let (table, mut data) = (vec![7i16, 8, 9], [-3, -1]);
    kernels::shift::<i16, 3, _>(cpu, warp(), &mut data)?;
    // SAFETY: the CPU can read the table, and nothing writes it.
    unsafe { kernels::map(cpu, warp(), |i| table[i as usize], &mut data)? };
    assert_eq!(data, [7, 9]);
    Ok(())
}

fn raw_addresses(cpu: &Cpu) -> Result<()> {
    let (input, mut out) = ([1u16, 2, 3], [0u16; 3]);
    // SAFETY: both have three elements, and the launch is over when it returns.
    unsafe { kernels::reverse(cpu, warp(), input.as_ptr(), out.as_mut_ptr(), 3)? };
    assert_eq!(out, [3, 2, 1]);
    Ok(())
}

fn the_cpu_checks_unchecked_indices(cpu: &Cpu) -> Result<()> {
    // SAFETY: there is one thread, and the CPU stops at the bad index.
    let launch =
        unsafe { kernels::sum_odd::<ByFour, _>(cpu, LaunchConfig::new(1, 1), &[1], 2, &mut [0]) };
    assert!(assert_error!(launch, Error::Launch(_)).contains("out of bounds"));
    Ok(())
}

fn loading_compiles_each_instance() -> Result<()> {
    assert_error!(kernels::load(&Gpu::new(0)?), Error::MissingPtx { .. });
    kernels::load(&with_test_kernels(Gpu::new(0)?))?;
    let mut entries = Vec::from_iter(driver().entries());
    entries.sort();
    let generic = ["map_f32_affine", "shift_i32_minus_3", "shift_i64_3", "sum_odd_ByFour"];
    let mut expected =
        [generic, ["look_up", "reverse", "transpose_swizzled", "write_ramp"]].concat();
    expected.sort();
    assert_eq!(entries, expected);
    Ok(())
}

fn a_missing_instance_gives_its_line() -> Result<()> {
    let gpu = with_test_kernels(Gpu::new(0)?);
    let launch = kernels::shift::<i32, 3, _>(&gpu, warp(), &mut gpu.zeros(1)?);
    let message = assert_error!(launch, Error::MissingInstance { .. });
    assert!(
        message.ends_with("cuda_device::ext::instance!(crate::modules::kernels::shift::<i32, 3>);"),
        "{message}"
    );

    // SAFETY: the closure captures nothing.
    let launch = unsafe { kernels::map(&gpu, warp(), negation(), &mut gpu.zeros(1)?) };
    let message = assert_error!(launch, Error::MissingInstance { .. });
    assert!(
        message.ends_with("kernels::map::<f32, returned_by!(crate::modules::negation)>);"),
        "{message}"
    );
    Ok(())
}
