//! The sampler: that each setting reaches it, and that it draws what the Rust library draws.

use crate::{assert_fails, elements, on_each_device, scrambled};
use candle_core::{D, DType, Device, Result, Tensor};
use warpwright::{Cpu, Rows};
use warpwright_candle::{Primitives, Sampling, synchronize};

fn greedy() -> Sampling {
    Sampling::with_seed(0).temperature(0.0)
}

#[test]
fn draws_the_tokens_of_the_rust_library() -> Result<()> {
    let logits = (scrambled(&[4, 32_000], 1000)? / 100.0)?;
    let (cpu, flat) = (Cpu::new(), logits.flatten_all()?.to_vec1::<f32>()?);
    let how = warpwright::Sampling::with_seed(7u64).offset(3u64).temperature(0.75f32).top_p(0.5f32);
    let expected = cpu.sample::<u32, _>(&flat, Rows::new(4, 32_000), how).unwrap();
    let expected = cpu.download(&expected).unwrap();

    let how = Sampling::with_seed(7).offset(3).temperature(0.75).top_p(0.5);
    on_each_device(|device| {
        let logits = logits.to_device(device)?;
        assert_eq!(logits.sample(D::Minus1, &how)?.to_vec1::<u32>()?, expected);
        let in_the_middle = logits.reshape((2, 2, 32_000))?.transpose(1, 2)?.contiguous()?;
        let tokens = in_the_middle.sample(1, &how)?;
        assert_eq!(tokens.to_vec2::<u32>()?, [&expected[..2], &expected[2..]]);

        let seeds = Tensor::new(&[7 + (2i64 << 32), 7], device)?;
        let swapped = Tensor::stack(&[logits.get(2)?, logits.get(0)?], 0)?;
        let each = Sampling::with_seed(&seeds).offset(3).temperature(0.75).top_p(0.5);
        assert_eq!(swapped.sample(1, &each)?.to_vec1::<u32>()?, [expected[2], expected[0]]);
        Ok(())
    })
}

#[test]
fn cuts_keep_only_the_best_tokens() -> Result<()> {
    on_each_device(|device| {
        let logits = Tensor::new(&[0.4f32, 0.3, 0.2, 0.1], device)?.log()?.broadcast_left(200)?;
        let worst = |how: Sampling| logits.sample(1, &how)?.max(0)?.to_scalar::<u32>();
        let how = || Sampling::with_seed(1);
        assert_eq!(worst(how())?, 3);
        assert_eq!(worst(how().top_k(3))?, 2);
        assert_eq!(worst(how().top_p(0.6))?, 1);
        assert_eq!(worst(how().min_p(0.4))?, 2);
        assert_eq!(worst(how().top_k(&Tensor::ones(200, DType::U32, device)?))?, 0);
        Ok(())
    })
}

#[test]
fn penalties_follow_the_history() -> Result<()> {
    on_each_device(|device| {
        let logits = Tensor::new(&[4f32, 3.0], device)?.broadcast_left(2)?;
        let best = |how: Sampling| logits.sample(1, &how)?.to_vec1::<u32>();
        let history = Tensor::new(&[[0u32, 0], [0, u32::MAX]], device)?;
        let how = || greedy().history(&history);
        assert_eq!(best(how().frequency_penalty(0.6))?, [1, 0]);
        assert_eq!(best(how().presence_penalty(0.6))?, [0, 0]);
        assert_eq!(best(how().presence_penalty(1.5).prompt_len(1))?, [1, 0]);
        assert_eq!(best(how().repetition_penalty(&Tensor::new(&[1.2f32, 2.0], device)?))?, [0, 1]);
        let offsets = Tensor::new(&[0u32, 0, 1], device)?;
        let ragged = greedy().ragged_history(&history.get(0)?, &offsets);
        assert_eq!(best(ragged.presence_penalty(2.0))?, [0, 1]);
        Ok(())
    })
}

#[test]
fn masks_are_flags_or_bits() -> Result<()> {
    on_each_device(|device| {
        let logits = Tensor::new(&[[3f32, 1.0], [2.0, 2.0], [1.0, 3.0]], device)?;
        let best = |mask: Tensor| logits.sample(0, &greedy().mask(&mask))?.to_vec1::<u32>();
        assert_eq!(best(Tensor::new(&[[0u8], [2], [1]], device)?)?, [1, 2]);
        assert_eq!(best(Tensor::new(&[[0b100u32], [0]], device)?)?, [2, u32::MAX]);
        Ok(())
    })
}

#[test]
fn log_probabilities() -> Result<()> {
    on_each_device(|device| {
        let logits = Tensor::new(&[[0.1f32, 0.7, 0.2]], device)?.log()?;
        let sampled = logits.sample_with_log_probs(1, &greedy(), 2)?;
        assert_eq!(sampled.tokens.to_vec1::<u32>()?, [1]);
        assert_eq!(sampled.top_tokens.to_vec2::<u32>()?, [[1, 2]]);
        let found = [elements(&sampled.log_probs)?, elements(&sampled.top_log_probs)?].concat();
        let percents: Vec<_> = found.iter().map(|log| (100.0 * log.exp()).round()).collect();
        assert_eq!(percents, [70.0, 70.0, 20.0]);
        Ok(())
    })
}

#[test]
fn bad_settings_are_errors() -> Result<()> {
    on_each_device(|device| {
        let logits = Tensor::new(&[[1f32, 2.0]], device)?;
        assert_fails(logits.sample(1, &greedy().top_p(2.0)), "top_p");
        assert_fails(logits.to_dtype(DType::U32)?.sample(1, &greedy()), "must have a float");
        // A GPU finds a bad value in a tensor only when the work runs.
        let how = greedy().top_p(&Tensor::new(&[2f32], device)?);
        assert_fails(logits.sample(1, &how).and_then(|_| synchronize(device)), "setting");
        if device.is_cuda() {
            let how = greedy().top_p(&Tensor::new(&[1f32], &Device::Cpu)?);
            assert_fails(logits.sample(1, &how), "device mismatch");
        }
        Ok(())
    })
}
