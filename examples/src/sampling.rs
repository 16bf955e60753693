//! Sampling tokens, as a language model's server does. Only their ids come back to the host.
//!
//! A scan of floats can dip, and then rise again at a token of probability zero. So probabilities become
//! whole weights first. Their scan is exact, and rises only at tokens that can be drawn.

use anyhow::{Result, ensure};
use warpwright::random::{Normal, Philox, Uniform};
use warpwright::{Backend, Buffer, Device, Rows, Side, Softmax, Top, op};

/// The weight of a probability of 1.
const CERTAIN: f32 = (1u64 << 40) as f32;

/// One request's settings.
#[derive(Clone, Copy)]
struct Settings {
    temperature: f32,
    /// Only this many of the likeliest tokens can be drawn.
    top_k: usize,
    /// Of those, only the fewest that have this share of their probability.
    top_p: f64,
}

fn sample<B: Backend>(
    device: &Device<B>,
    logits: &Buffer<f32, B>,
    settings: &[Settings],
    generator: Philox,
) -> Result<Vec<u32>> {
    let rows = Rows::new(settings.len(), logits.len() / settings.len());
    let best = Rows::new(rows.count, settings.iter().map(|row| row.top_k).max().unwrap_or(1));
    let column =
        |of: &dyn Fn(usize) -> u32| device.upload(&(0..rows.count).map(of).collect::<Vec<_>>());
    let (starts, kth) =
        (column(&|row| (row * best.width) as u32)?, column(&|row| settings[row].top_k as u32 - 1)?);
    let temperatures =
        device.upload(&settings.iter().map(|row| row.temperature).collect::<Vec<_>>())?;
    let top_p = device.upload(&settings.iter().map(|row| row.top_p).collect::<Vec<_>>())?;

    let (top, tokens) = device.top_k::<u32, _, _>(logits, Top::largest(best.width).within(rows))?;
    let probabilities = device.softmax(&top, Softmax::with_temperatures(best, &temperatures))?;
    let weights = device
        .cast::<u64, _>(&device.multiply(&probabilities, &device.fill(CERTAIN, top.len())?)?)?;
    let running = device.inclusive_scan(&weights, op::Sum.within(best))?;

    // In each row, where the running weight reaches a share of what it is at some place.
    let reach = |place: &Buffer<u32, B>, share: &Buffer<f64, B>, side: Side| {
        let total = device.cast(&device.gather(&running, &device.add(&starts, place)?)?)?;
        let goal = device.cast::<u64, _>(&device.multiply(&total, share)?)?;
        device.search_sorted::<u32, _, _>(&running, &goal, side.within(best))
    };
    let last = reach(&kth, &top_p, Side::Left)?;
    let dice = device.cast(&device.random::<Uniform, f32>(generator, rows.count)?)?;
    let drawn = reach(&last, &dice, Side::Right)?;
    Ok(device.download(&device.gather(&tokens, &device.add(&starts, &drawn)?)?)?)
}

/// The tokens of one row that `die` could draw: one, or where rounding could decide, its neighbours too.
fn sample_plainly(logits: &[f32], settings: Settings, die: f64) -> Vec<u32> {
    let mut tokens: Vec<u32> = (0..logits.len() as u32).collect();
    let likelier =
        |a: &u32, b: &u32| logits[*b as usize].total_cmp(&logits[*a as usize]).then(a.cmp(b));
    tokens.select_nth_unstable_by(settings.top_k - 1, likelier);
    tokens.truncate(settings.top_k);
    tokens.sort_by(likelier);

    let logit = |token: &u32| f64::from(logits[*token as usize]) / f64::from(settings.temperature);
    let weights = tokens.iter().map(|token| (logit(token) - logit(&tokens[0])).exp());
    let running: Vec<f64> = weights
        .scan(0.0, |sum, weight| Some(std::mem::replace(sum, *sum + weight) + weight))
        .collect();
    let reach = |place: usize, share: f64| {
        running.partition_point(|&sum| sum < running[place] * share.min(1.0))
    };
    let draw = |error: f64| reach(reach(settings.top_k - 1, settings.top_p + error), die + error);
    tokens[draw(-1e-6)..=draw(1e-6)].to_vec()
}

pub fn run<B: Backend>(device: &Device<B>, (batch, vocabulary): (usize, usize)) -> Result<()> {
    let mut host =
        device.download(&device.random::<Normal, f32>(Philox::new(1), batch * vocabulary)?)?;
    // A grammar has masked all but three tokens of every fourth row.
    host.chunks_mut(vocabulary).step_by(4).for_each(|row| row[3..].fill(f32::NEG_INFINITY));
    let (logits, generator) = (device.upload(&host)?, Philox::new(2));
    let settings = |row: usize| Settings {
        temperature: [0.7, 1.0, 0.05][row % 3],
        top_k: [50, 1, 200, 20, 5][row % 5],
        top_p: [1.0, 0.9, 0.5, 0.95, 1.0, 0.1, 0.8][row % 7],
    };
    let settings: Vec<_> = (0..batch).map(settings).collect();

    println!("{batch} rows of {vocabulary} logits");
    let plainly = |(row, logits)| {
        sample_plainly(logits, settings[row], generator.get::<Uniform, f32>(row as u64).into())
    };
    let (tokens, allowed) = crate::race(
        || sample(device, &logits, &settings, generator),
        || host.chunks(vocabulary).enumerate().map(plainly).collect::<Vec<_>>(),
    )?;
    for (row, (token, allowed)) in tokens.iter().zip(allowed).enumerate() {
        ensure!(allowed.contains(token), "row {row} drew {token}, and not one of {allowed:?}");
    }
    println!("the first tokens are {:?}", &tokens[..8]);
    Ok(())
}
