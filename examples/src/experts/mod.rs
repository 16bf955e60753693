//! A layer of a mixture of experts: [`routing`], around experts that each only scale the features of a token.

mod routing;

use anyhow::{Result, ensure};
use routing::{CHOICES, EXPERTS, route};
use warpwright::random::{Normal, Philox};
use warpwright::{Axis, Backend, Device, Rows, bf16};

fn layer_plainly(tokens: &[bf16], logits: &[f32], scales: &[bf16], width: usize) -> Vec<f32> {
    let mut combined = vec![0.0; tokens.len()];
    let inputs = tokens.chunks(width).zip(logits.chunks(EXPERTS));
    for ((token, logits), combined) in inputs.zip(combined.chunks_mut(width)) {
        let mut experts: Vec<_> = (0..EXPERTS).collect();
        experts.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
        let chosen = &experts[..CHOICES];
        let total: f32 = chosen.iter().map(|&expert| logits[expert].exp()).sum();
        for &expert in chosen {
            let (gate, scales) = (logits[expert].exp() / total, &scales[expert * width..]);
            for ((sum, &feature), &scale) in combined.iter_mut().zip(token).zip(scales) {
                *sum += gate * (feature * scale).to_f32();
            }
        }
    }
    combined
}

pub fn run<B: Backend>(device: &Device<B>, (count, width): (usize, usize)) -> Result<()> {
    let tokens = device.random::<Normal, bf16>(Philox::new(1), count * width)?;
    let logits = device.random::<Normal, f32>(Philox::new(2), count * EXPERTS)?;
    let scales = device.random::<Normal, bf16>(Philox::new(3), EXPERTS * width)?;
    let by_expert = Axis::new(&[EXPERTS, width], 0)?;
    let on_host = (device.download(&tokens)?, device.download(&logits)?, device.download(&scales)?);

    println!("{count} tokens of {width} features, each for {CHOICES} of {EXPERTS} experts");
    let layer = || {
        let tokens = (&tokens, Rows::new(count, width));
        let combined = route(device, tokens, &logits, |rows, experts| {
            device.multiply(&rows, &device.take(&scales, experts, by_expert)?)
        })?;
        device.synchronize()?;
        Ok(combined)
    };
    let (found, expected) =
        crate::race(layer, || layer_plainly(&on_host.0, &on_host.1, &on_host.2, width))?;

    for (i, (found, expected)) in device.download(&found)?.into_iter().zip(expected).enumerate() {
        // The result is rounded to the 8 bits of a `bf16`, and the gates differ in their last bits.
        let is_close = (found.to_f32() - expected).abs() <= expected.abs() / 256.0 + 1e-4;
        ensure!(is_close, "element {i} is {found}, and not {expected}");
    }
    println!("All {} features agree", count * width);
    Ok(())
}
