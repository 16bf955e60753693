//! Sampling tokens, as a language model's server does. Only their ids come back to the host.

use anyhow::{Result, ensure};
use warpwright::random::{Normal, Philox};
use warpwright::{Backend, Device, Rows, Sampling};

const TOP_P: f32 = 0.9;

pub fn run<B: Backend>(device: &Device<B>, (batch, vocabulary): (usize, usize)) -> Result<()> {
    let logits = device.random::<Normal, f32>(Philox::new(1), batch * vocabulary)?;
    // Each request has its own settings. A temperature of 0 takes the best token.
    let temperature: Vec<_> = (0..batch).map(|row| [0.7, 1.0, 0.0][row % 3]).collect();
    let top_k: Vec<_> = (0..batch).map(|row| [50, 1, 200, 20, 5][row % 5]).collect();
    let (temperatures, top_ks) = (device.upload(&temperature)?, device.upload(&top_k)?);
    let seeds = device.iota(1000u64, batch)?;

    let how = Sampling::with_seed(&seeds).temperature(&temperatures).top_k(&top_ks).top_p(TOP_P);
    let sample = || device.sample::<u32, _>(&logits, Rows::new(batch, vocabulary), how);

    println!("{batch} rows of {vocabulary} logits");
    let on_host = device.download(&logits)?;
    let plainly = |(row, logits)| kept_plainly(logits, temperature[row], top_k[row]);
    let (tokens, kept) = crate::race(
        || Ok(device.download(&sample()?)?),
        || on_host.chunks(vocabulary).enumerate().map(plainly).collect::<Vec<_>>(),
    )?;
    for (row, (token, kept)) in tokens.iter().zip(kept).enumerate() {
        ensure!(kept.contains(token), "row {row} drew {token}, and not one of {kept:?}");
    }
    println!("the first tokens are {:?}", &tokens[..8]);
    Ok(())
}

/// The tokens that one row can draw.
fn kept_plainly(logits: &[f32], temperature: f32, top_k: u32) -> Vec<u32> {
    let logit = |token: &u32| f64::from(logits[*token as usize]);
    let likelier = |a: &u32, b: &u32| logit(b).total_cmp(&logit(a)).then(a.cmp(b));
    let k = if temperature == 0.0 { 1 } else { top_k as usize };
    let mut tokens: Vec<u32> = (0..logits.len() as u32).collect();
    tokens.select_nth_unstable_by(k - 1, likelier);
    tokens.truncate(k);
    tokens.sort_by(likelier);

    // Drop the least likely token for as long as the rest have their share.
    let best = logit(&tokens[0]);
    let mass = |token: &u32| ((logit(token) - best) / f64::from(temperature)).exp();
    let share = f64::from(TOP_P) * tokens.iter().map(mass).sum::<f64>();
    while tokens.len() > 1 && tokens[..tokens.len() - 1].iter().map(mass).sum::<f64>() >= share {
        tokens.pop();
    }
    tokens
}
