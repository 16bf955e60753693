//! The enqueue-only forms inside the caller's CUDA graph.

use crate::support::*;
use warpwright::cudarc::driver::CudaGraph;
use warpwright::cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};

pub fn register(suite: &mut Suite) {
    alone_on_gpu!(suite:
        replays_see_changed_input,
        a_graph_keeps_its_scratch,
        a_graph_keeps_a_dropped_buffer,
        cudarc_slices_and_no_warm_up,
        the_host_waits_for_a_replay,
        blocking_forms_are_refused,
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
    let stream = gpu.stream();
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
