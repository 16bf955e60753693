//! The enqueue-only forms inside the caller's CUDA graph.

use crate::support::*;
use warpwright::Order;
use warpwright::cudarc::driver::CudaGraph;
use warpwright::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use warpwright_lessons::storage;

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite:
        replays_see_changed_input,
        a_graph_keeps_its_scratch,
        a_graph_keeps_a_dropped_buffer,
        cudarc_slices_and_no_warm_up,
        the_host_waits_for_a_replay,
        blocking_forms_are_refused,
        unguarded_memory_is_refused,
        other_streams_are_ordered_with_replays,
        setting_a_constant_spares_a_capture,
        large_scratch_and_no_warm_up,
    );
}

const LEN: usize = 1 << 20;

/// Captures in the strictest mode, in which a careless call on any thread ruins the graph.
pub fn capture(gpu: &Gpu, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    gpu.stream().begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    let outcome = work();
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = gpu.stream().end_capture(flags);
    outcome?;
    Ok(graph?.expect("a graph was captured"))
}

fn replays_see_changed_input(gpu: &Gpu) -> Result<()> {
    let per_thread = Gpu::on_stream(gpu.stream().context().per_thread_stream())?;
    for gpu in [gpu, &per_thread] {
        let (mut input, mut squares) = (gpu.zeros::<f32>(LEN)?, gpu.zeros(LEN)?);
        let (mut sums, mut index) = (gpu.zeros(2)?, gpu.zeros::<u32>(1)?);
        gpu.sum(&input)?;
        let graph = capture(gpu, || {
            gpu.square_into(&input, &mut squares)?;
            gpu.sum_into(&input, &mut sums.slice_mut(..1)?)?;
            gpu.sum_into(&squares, &mut sums.slice_mut(1..)?)?;
            Ok(gpu.argmax_into(&input, &mut index)?)
        })?;
        for seed in 0..3 {
            gpu.upload_into(&numbers(seed, LEN), &mut input)?;
            graph.launch()?;
            assert_bits(&gpu.download(&sums)?, &[gpu.sum(&input)?, gpu.dot(&input, &input)?], seed);
            assert_eq!(Some(gpu.download(&index)?[0] as usize), gpu.argmax(&input)?);
        }
    }
    Ok(())
}

fn a_graph_keeps_its_scratch(gpu: &Gpu) -> Result<()> {
    let (other, mut input, mut sum) = (another_stream(gpu)?, gpu.zeros::<u32>(LEN)?, gpu.zeros(1)?);
    let (ones, mut other_sums) = (gpu.fill(1u32, 32 * LEN)?, gpu.zeros(20)?);
    wait_until_nothing_is_cached(gpu)?;
    gpu.sum(&input)?;
    let warm = gpu.cached_memory().scratch_bytes;
    let graph = capture(gpu, || (0..3).try_for_each(|_| Ok(gpu.sum_into(&input, &mut sum)?)))?;
    assert_eq!(gpu.cached_memory().scratch_bytes, warm);

    for value in 1..4 {
        gpu.sum(&ones)?;
        gpu.release_cached_memory()?;
        assert_eq!(gpu.cached_memory().scratch_bytes, warm);
        gpu.fill_into(value, &mut input)?;
        for turn in 0..20 {
            graph.launch()?;
            other.sum_into(&ones.slice(..LEN)?, &mut other_sums.slice_mut(turn..=turn)?)?;
        }
        assert_eq!(gpu.download(&sum)?, [u64::from(value) * LEN as u64]);
        assert_eq!(gpu.download(&other_sums)?, [LEN as u64; 20]);
    }
    drop(graph);
    wait_until_nothing_is_cached(gpu)
}

/// The driver reports the end of a graph from a thread of its own, a little later.
pub fn wait_until_nothing_is_cached(gpu: &Gpu) -> Result<()> {
    for _ in 0..1000 {
        gpu.release_cached_memory()?;
        if gpu.cached_memory() == Default::default() {
            return Ok(());
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    anyhow::bail!("{:?} is still held", gpu.cached_memory())
}

fn a_graph_keeps_a_dropped_buffer(gpu: &Gpu) -> Result<()> {
    let (input, unrelated, mut sum) = (gpu.fill(2u32, LEN)?, gpu.fill(0u8, LEN)?, gpu.zeros(1)?);
    let graph = capture(gpu, || {
        gpu.sum_into(&input, &mut sum)?;
        drop((input, unrelated));
        Ok(())
    })?;
    let _successors = [gpu.fill(0u32, LEN)?, gpu.fill(0u32, LEN)?];
    graph.launch()?;
    let refusal = sum.into_cuda_slice().unwrap_err();
    assert!(matches!(refusal.error, Error::HeldByGraph));
    assert_eq!(gpu.download(&refusal.buffer)?, [2 * LEN as u64]);
    Ok(())
}

/// cudarc tracks these slices with events, on which a capture must not wait.
fn cudarc_slices_and_no_warm_up(gpu: &Gpu) -> Result<()> {
    // SAFETY: the slices outlive the graph, and all work is on one stream.
    let (gpu, stream) = (&unsafe { gpu.clone().trusting_replays() }, gpu.stream());
    let (mut input, mut least) =
        (stream.clone_htod(&vec![5i16; LEN])?, stream.alloc_zeros::<i16>(1)?);
    gpu.release_cached_memory()?;
    let graph = capture(gpu, || Ok(gpu.min_into(&input.slice(1..), &mut least)?))?;
    for value in [3, -7] {
        stream.memcpy_htod(&[value], &mut input.slice_mut(999..1000))?;
        graph.launch()?;
        assert_eq!(stream.clone_dtoh(&least)?, [value]);
    }
    Ok(stream.context().check_err()?)
}

fn the_host_waits_for_a_replay(gpu: &Gpu) -> Result<()> {
    // SAFETY: no slice of a buffer is alive at a launch, and all work is on one stream.
    let gpu = &unsafe { gpu.clone().trusting_replays() };
    let (mut input, mut sum) = (gpu.pinned::<u32>(LEN)?, gpu.mapped(1)?);
    let mut resident = gpu.zeros(LEN)?;
    let graph = capture(gpu, || {
        gpu.copy_into(&input, &mut resident)?;
        Ok(gpu.sum_into(&resident, &mut sum)?)
    })?;
    for value in 1..4 {
        input.as_mut_slice()?.fill(value);
        delay(gpu)?;
        graph.launch()?;
        if value == 2 {
            input.as_mut_slice()?.fill(0);
        }
        assert_eq!(sum.as_slice()?, [u64::from(value) * LEN as u64]);
    }
    Ok(())
}

fn blocking_forms_are_refused(gpu: &Gpu) -> Result<()> {
    let (input, mut out) = (gpu.fill(3u32, 4)?, gpu.zeros(4)?);
    let graph = capture(gpu, || {
        assert_error!(gpu.sum(&input), Error::Capturing);
        assert_error!(gpu.square(&input), Error::Capturing);
        assert_error!(gpu.download(&input), Error::Capturing);
        assert_error!(gpu.upload_into(&[1; 4], &mut out), Error::Capturing);
        assert_error!(gpu.pipeline().sum(&input), Error::Capturing);
        assert_error!(gpu.synchronize(), Error::Capturing);
        Ok(gpu.square_into(&input, &mut out)?)
    })?;
    graph.launch()?;
    assert_eq!(gpu.download(&out)?, [9; 4]);
    Ok(())
}

/// A replay could use the slice after its drop, or write the host's memory under `as_slice`.
fn unguarded_memory_is_refused(gpu: &Gpu) -> Result<()> {
    let (slice, mut out) = (gpu.stream().alloc_zeros::<u32>(4)?, gpu.zeros(4)?);
    let (pinned, mut mapped) = (gpu.pinned::<u32>(4)?, gpu.mapped::<u32>(4)?);
    let graph = capture(gpu, || {
        let message =
            assert_error!(gpu.square_into(&slice, &mut out), Error::UntrustedCapture { .. });
        assert!(
            message.contains("a cudarc slice") && message.contains("trusting_replays"),
            "{message}"
        );
        assert_error!(gpu.copy_into(&pinned, &mut out), Error::UntrustedCapture { .. });
        assert_error!(gpu.fill_into(1, &mut mapped), Error::UntrustedCapture { .. });
        Ok(gpu.fill_into(7, &mut out)?)
    })?;
    graph.launch()?;
    assert_eq!((gpu.download(&out)?, mapped.as_slice()?), (vec![7; 4], &[0; 4][..]));
    Ok(())
}

fn other_streams_are_ordered_with_replays(gpu: &Gpu) -> Result<()> {
    let (other, mut input, mut out) = (another_stream(gpu)?, gpu.fill(2u32, LEN)?, gpu.zeros(LEN)?);
    let graph = capture(gpu, || Ok(gpu.square_into(&input, &mut out)?))?;
    delay(gpu)?;
    graph.launch()?;
    assert_eq!(other.min(&out)?, Some(4));

    delay(&other)?;
    other.fill_into(3, &mut input)?;
    graph.launch()?;
    assert_eq!(gpu.min(&out)?, Some(9));

    // A second capture cannot be joined, and must not stop the other stream.
    capture(gpu, || {
        other.fill_into(4, &mut input)?;
        Ok(gpu.fill_into(0, &mut out)?)
    })?;
    assert_eq!(other.min(&input)?, Some(4));
    Ok(())
}

fn setting_a_constant_spares_a_capture(gpu: &Gpu) -> Result<()> {
    let (other, mut out) = (another_stream(gpu)?, gpu.zeros(1)?);
    let (config, mixed) = (LaunchConfig::new(1, 256), |weight| [storage::mix(&[weight; 32], 0)]);
    let graph = capture(gpu, || {
        storage::mix_constants(gpu, config, 0, &mut out)?;
        Ok(storage::set_weights(&other, &[3; 32])?)
    })?;
    // The new value must wait for a replay, and then for a launch, that come before it.
    delay(gpu)?;
    graph.launch()?;
    storage::set_weights(&other, &[5; 32])?;
    assert_eq!(gpu.download(&out)?, mixed(3));
    delay(gpu)?;
    storage::mix_constants(gpu, config, 0, &mut out)?;
    storage::set_weights(&other, &[7; 32])?;
    assert_eq!(gpu.download(&out)?, mixed(5));
    Ok(())
}

/// Such scratch comes from the stream-ordered allocator, whose work must stay out of the graph.
fn large_scratch_and_no_warm_up(gpu: &Gpu) -> Result<()> {
    let mut keys = gpu.zeros::<u32>(LEN)?;
    gpu.release_cached_memory()?;
    let graph = capture(gpu, || Ok(gpu.sort_in_place(&mut keys, Order::Descending)?))?;
    for first in [0, 9] {
        gpu.iota_into(first, &mut keys)?;
        graph.launch()?;
        gpu.release_cached_memory()?;
        assert!(gpu.download(&keys)?.into_iter().rev().eq(first..first + LEN as u32));
    }
    Ok(())
}
