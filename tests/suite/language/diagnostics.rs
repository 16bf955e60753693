//! Printing, assertions, float methods, constant memory and inline PTX.

use crate::support::*;
use std::process::Command;
use warpwright::LaunchError;
use warpwright_lessons::storage;
use warpwright_test_kernels::diagnostics;

const CHILD: &str = "WARPWRIGHT_TEST_PRINTS";

pub fn register(suite: &mut Suite) {
    on_both!(suite: float_methods, constants_reach_loaded_kernels_too, printing_and_asserting, launches_have_numbers);
    on_gpu!(suite: inline_ptx);
    on_cpu!(suite: inline_ptx_needs_a_gpu);
}

fn float_methods<B: Backend>(device: &Device<B>) -> Result<()> {
    let (input, mut out) = (Vec::from_iter((1..=32).map(|i| i as f32 * 0.37)), device.zeros(32)?);
    diagnostics::float_methods(
        device,
        LaunchConfig::new(1, 32),
        &device.upload(&input)?,
        &mut out,
    )?;
    for (found, x) in device.download(&out)?.into_iter().zip(input) {
        let expected = diagnostics::methods(x);
        assert_eq!(found[..3], expected[..3]);
        assert!(
            found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= 5e-7 * b.abs()),
            "{found:?}"
        );
    }
    Ok(())
}

fn constants_reach_loaded_kernels_too<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut out = device.zeros(40)?;
    for weights in [1000, 2000].map(storage::own_table) {
        storage::set_weights(device, &weights)?;
        storage::mix_constants(device, LaunchConfig::new(1, 256), 1, &mut out)?;
        assert_eq!(
            device.download(&out)?,
            Vec::from_iter((0..40).map(|i| storage::mix(&weights, i)))
        );
    }
    Ok(())
}

/// It runs itself again, to read what it prints, and since a failed assertion costs a process its GPU.
fn printing_and_asserting<B: Backend>(device: &Device<B>) -> Result<()> {
    let one = LaunchConfig::new(1, 1);
    diagnostics::assert_positive(device, one, 1)?;
    if std::env::var_os(CHILD).is_some() {
        diagnostics::print_values(device, one, -7, 99.5)?;
        device.synchronize()?;
        diagnostics::assert_positive(device, one, 0)?;
        return Ok(device.synchronize()?);
    }
    if is_sanitized() {
        return Ok(());
    }
    let place = if is_gpu::<B>() { "gpu" } else { "cpu" };
    let name = format!("{place}::language::diagnostics::printing_and_asserting");
    let output =
        Command::new(std::env::current_exe()?).args(["--exact", &name]).env(CHILD, "1").output()?;
    let text = String::from_utf8([output.stdout, output.stderr].concat())?;
    assert!(!output.status.success() && text.contains("values: -7 00ff 99.50% {A}\n"), "{text}");
    assert!(text.contains("more: 7 1.0E+02\n"), "{text}");
    assert!(
        text.contains("diagnostics.rs:") && text.contains("the value is not positive"),
        "{text}"
    );
    Ok(())
}

fn launches_have_numbers<B: Backend>(device: &Device<B>) -> Result<()> {
    let (mut first, mut second) = (device.zeros(2)?, device.zeros(2)?);
    for out in [&mut first, &mut second] {
        diagnostics::identify(device, LaunchConfig::new(2, 1), false, out)?;
    }
    let (first, second) = (device.download(&first)?, device.download(&second)?);
    assert!(
        first[0] == first[1] && second[0] == second[1] && first != second,
        "{first:?} {second:?}"
    );
    Ok(())
}

fn inline_ptx(gpu: &Gpu) -> Result<()> {
    let mut data = gpu.iota(1u32, 32)?;
    diagnostics::inline_ptx(gpu, LaunchConfig::new(1, 32), &mut data)?;
    assert_eq!(
        gpu.download(&data)?,
        Vec::from_iter((0..32u32).map(|i| (i + 1).reverse_bits() + i + 100))
    );
    Ok(())
}

fn inline_ptx_needs_a_gpu(cpu: &Cpu) -> Result<()> {
    let launch = diagnostics::inline_ptx(cpu, LaunchConfig::new(1, 32), &mut cpu.zeros(1)?);
    assert!(
        assert_error!(launch, Error::Launch(LaunchError::Panicked { .. }))
            .contains("only on a GPU")
    );
    Ok(())
}
