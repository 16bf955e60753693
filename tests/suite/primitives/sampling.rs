//! The sampler, against one that sorts.

use crate::runtime::graphs::capture;
use crate::support::*;
use std::collections::{BTreeMap, BTreeSet};
use warpwright::dynamic::{Along, AnyView, ElementType};
use warpwright::random::{Normal, Philox};
use warpwright::{Axis, CountedView, Fault, Float, Rows, Sampled, Sampling, Segments};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_float: every_setting_at_any_width);
    on_both!(suite:
        the_kept_set_is_exact,
        draws_follow_the_distribution,
        a_tiny_top_p_keeps_the_best,
        penalties_have_the_right_sign_and_do_not_repeat,
        top_k_cuts_through_ties,
        a_token_does_not_depend_on_its_batch_or_layout,
        batches_of_columns_draw_the_tokens_of_rows,
        wide_rows_have_several_spans_in_a_pile,
        a_row_with_no_token_is_reported,
        extreme_settings,
        bad_calls_and_bad_data,
        the_dynamic_front_agrees,
    );
    on_cpu!(suite: no_order_of_blocks_changes_a_token);
    on_gpu!(suite: a_real_batch_has_the_tokens_of_the_cpu);
    alone_on_gpu!(suite: a_graph_sees_new_offsets_and_counts, large_batch_of_logits);
}

const NONE: i64 = -1;
const MASKED: f32 = f32::NEG_INFINITY;
type Found = Sampled<Vec<i64>, Vec<f32>>;

fn normal(seed: u64, len: usize, scale: f32) -> Vec<f32> {
    (0..len as u64).map(|i| scale * Philox::new(seed).get::<Normal, f32>(i)).collect()
}

/// Runs a batch with every setting on the device.
fn serve<'a, T: Float, B: Backend>(
    device: &Device<B>,
    logits: &(impl warpwright::Sequence<T, B> + ?Sized),
    (rows, width): (impl Into<Segments<'a, B>>, usize),
    requests: &[Request],
    listed: usize,
) -> Result<Found> {
    macro_rules! columns {
        ($($field:ident),*) => {$(
            let $field = device.upload(&requests.iter().map(|row| row.$field).collect::<Vec<_>>())?;
        )*};
    }
    columns!(
        temperature,
        top_k,
        top_p,
        min_p,
        repetition,
        presence,
        frequency,
        prompt_len,
        seed,
        offset
    );
    let (mut mask, mut history, mut ends) = (Vec::new(), Vec::new(), vec![0]);
    for request in requests {
        let mut words = vec![u32::MAX; width.div_ceil(32)];
        request.masked.iter().for_each(|token| words[token / 32] &= !(1 << (token % 32)));
        mask.extend(words);
        history.extend(&request.history);
        ends.push(history.len() as u32);
    }
    let (mask, history, ends) =
        (device.upload(&mask)?, device.upload::<i64>(&history)?, device.upload(&ends)?);
    let how = Sampling::with_seed(&seed)
        .offset(&offset)
        .mask(&mask)
        .history(&history, Segments::new(&ends))
        .prompt_len(&prompt_len)
        .repetition_penalty(&repetition)
        .presence_penalty(&presence)
        .frequency_penalty(&frequency)
        .temperature(&temperature)
        .top_k(&top_k)
        .top_p(&top_p)
        .min_p(&min_p);
    let found = device.sample_with_log_probs::<i64, T>(logits, rows, how, listed)?;
    Ok(Sampled {
        tokens: device.download(&found.tokens)?,
        log_probs: device.download(&found.log_probs)?,
        top_tokens: device.download(&found.top_tokens)?,
        top_log_probs: device.download(&found.top_log_probs)?,
    })
}

/// Serves rows that are not aligned, and checks each result against the oracle.
fn check<T: Float + Sample, B: Backend>(
    device: &Device<B>,
    logits: &[f32],
    requests: &[Request],
    listed: usize,
) -> Result<Found> {
    let width = logits.len() / requests.len();
    let rounded: Vec<T> = [0.0].iter().chain(logits).map(|&logit| T::of(logit.into())).collect();
    let buffer = device.upload(&rounded)?;
    let rows = (Rows::new(requests.len(), width), width);
    let found = serve(device, &buffer.slice(1..)?, rows, requests, listed)?;
    for (row, request) in requests.iter().enumerate() {
        let logits = rounded[1 + row * width..][..width].iter().map(|logit| logit.to_f64() as f32);
        let (logits, case) = (logits.collect::<Vec<_>>(), format!("row {row} of width {width}"));
        let (ranked, kept, token) =
            (request.ranked(&logits), request.kept(&logits), found.tokens[row]);
        assert!(
            kept.iter().any(|kept| kept.0 as i64 == token) || kept.is_empty() && token == NONE,
            "{case} drew {token}"
        );
        let assert_near = |found: f32, expected: Option<&(usize, f64)>| match expected {
            Some(&(_, expected)) => assert!(
                (f64::from(found) - expected).abs() <= 1e-5 * expected.abs() + 1e-12 * width as f64,
                "{case}: {found} is not {expected}"
            ),
            None => assert_eq!(found, MASKED, "{case}"),
        };
        assert_near(found.log_probs[row], ranked.iter().find(|ranked| ranked.0 as i64 == token));
        for place in 0..listed {
            let expected = ranked.get(place).map_or(NONE, |ranked| ranked.0 as i64);
            assert_eq!(found.top_tokens[row * listed + place], expected, "{case}, place {place}");
            assert_near(found.top_log_probs[row * listed + place], ranked.get(place));
        }
    }
    Ok(found)
}

/// Requests that mix all settings.
fn mixed_requests(rows: usize, width: usize) -> Vec<Request> {
    let mut random = Random(width as u64);
    let request = |row: usize| Request {
        temperature: [0.8, 0.0, 1.5, 0.3][row % 4],
        top_k: [0, 7, 600][row % 3],
        top_p: [0.9, 1.0, 0.3, 1.0, 0.02][row % 5],
        min_p: [0.0, 0.0, 0.05, 0.0, 0.0, 0.0, 0.4][row % 7],
        repetition: 1.3,
        presence: 0.5,
        frequency: [0.25, -0.5][row % 2],
        history: (0..[40, 0, 1500][row % 3]).map(|_| random.below(width + 2) as i64 - 1).collect(),
        prompt_len: 10 * row as u32,
        masked: (0..width).filter(|_| random.below(4) < row % 4).collect(),
        seed: random.next(),
        offset: random.next(),
    };
    (0..rows).map(request).collect()
}

fn every_setting_at_any_width<T: Float + Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    for width in thinned([1, 15, 32, 513, 5003]) {
        check::<T, B>(device, &normal(1, 7 * width, 3.0), &mixed_requests(7, width), 5)?;
    }
    Ok(())
}

/// How often each token comes up in many draws from one row, with settings on the host.
fn tally<B: Backend>(
    device: &Device<B>,
    logits: &[f32],
    request: &Request,
    draws: usize,
) -> Result<BTreeMap<usize, usize>> {
    let how = Sampling::with_seed(request.seed)
        .temperature(request.temperature)
        .top_k(request.top_k)
        .top_p(request.top_p)
        .min_p(request.min_p);
    let repeated = Axis::new(&[draws, logits.len()], 1)?.with_strides([0, 1, 0]);
    let mut counts = BTreeMap::new();
    for token in
        device.download(&device.sample::<u32, f32>(&device.upload(logits)?, repeated, how)?)?
    {
        *counts.entry(token as usize).or_default() += 1;
    }
    Ok(counts)
}

/// The settings, in the order in which they apply.
fn cuts(temperature: f32, top_k: u32, top_p: f32, min_p: f32) -> Request {
    Request { temperature, top_k, top_p, min_p, ..Request::default() }
}

/// Each kept token is likely enough to come up, and so would be the best of those that are not kept.
fn the_kept_set_is_exact<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut falling = vec![-30.0; 600];
    (0..8).for_each(|rank| falling[(599 + rank * 173) % 600] = -0.1 * rank as f32);
    let level = [0.0, -0.0, MASKED, -0.0, 0.0];
    for (logits, request, kept) in thinned([
        (&falling[..], cuts(1.0, 3, 1.0, 0.0), 3),
        (&falling, cuts(1.0, 0, 0.5, 0.0), 4),
        // Top-p takes its share of what top-k kept, and min-p comes too late to change that share.
        (&falling, cuts(1.0, 4, 0.5, 0.0), 2),
        (&falling, cuts(1.0, 0, 0.5, 0.7), 4),
        // The temperature comes before min-p.
        (&falling, cuts(0.5, 0, 1.0, 0.6), 3),
        // Two of four equal tokens have exactly half of the mass.
        (&level, cuts(1.0, 0, 0.5, 0.0), 2),
        (&level, cuts(1.0, 0, 0.5f32.next_up(), 0.0), 3),
        (&level, cuts(1.0, 0, 1.0, 1.0), 4),
    ]) {
        let expected: BTreeSet<_> = request.kept(logits).into_iter().map(|kept| kept.0).collect();
        assert_eq!(expected.len(), kept, "{request:?}");
        let found: BTreeSet<_> = tally(device, logits, &request, 48)?.into_keys().collect();
        assert_eq!(found, expected, "{request:?}");
    }
    Ok(())
}

fn draws_follow_the_distribution<B: Backend>(device: &Device<B>) -> Result<()> {
    let is_quick = is_sanitized() || std::env::var_os("WARPWRIGHT_TEST_CHECKED").is_some();
    let draws = if is_quick {
        100
    } else if is_gpu::<B>() {
        200_000
    } else {
        300
    };
    let logits = normal(2, 1100, 2.5);
    for request in [cuts(1.0, 0, 1.0, 0.0), cuts(1.2, 0, 0.5, 0.0), cuts(2.0, 40, 0.8, 0.15)] {
        // Pearson's test. Tokens are pooled in order of rank, until a pool expects ten draws.
        let mut counts = tally(device, &logits, &request, draws)?;
        let (mut statistic, mut pools, mut found, mut expected) = (0.0, 0.0, 0.0, 0.0);
        for (token, chance) in request.kept(&logits).into_iter().rev() {
            found += counts.remove(&token).unwrap_or(0) as f64;
            expected += chance * draws as f64;
            if expected >= 10.0 {
                statistic += (found - expected).powi(2) / expected;
                (pools, found, expected) = (pools + 1.0, 0.0, 0.0);
            }
        }
        assert!(counts.is_empty(), "{request:?} does not keep {counts:?}");
        let bound = pools + 4.5 * f64::sqrt(2.0 * pools);
        assert!(pools >= 3.0 && statistic < bound, "{request:?}: {statistic} in {pools} pools");
    }
    Ok(())
}

fn a_tiny_top_p_keeps_the_best<B: Backend>(device: &Device<B>) -> Result<()> {
    for top_p in [1e-9, 1e-30, 0.0] {
        let counts =
            tally(device, &[0.2f32, 0.7, 0.1].map(f32::ln), &cuts(1.0, 0, top_p, 0.0), 16)?;
        assert_eq!(counts, BTreeMap::from([(1, 16)]));
    }
    Ok(())
}

fn penalties_have_the_right_sign_and_do_not_repeat<B: Backend>(device: &Device<B>) -> Result<()> {
    // The last token is in no history, so the other scores can be read off against its logit of 0.
    let (logits, history) = (device.upload(&[-2f32, 4.0, 0.0])?, device.upload(&[0, 0, 1, -1, 3])?);
    let scores = |how: Sampling<B>| -> Result<[f32; 2]> {
        let found = device.sample_with_log_probs::<u32, f32>(&logits, Segments::whole(), how, 3)?;
        let (tokens, logs) =
            (device.download(&found.top_tokens)?, device.download(&found.top_log_probs)?);
        let of = |token| logs[tokens.iter().position(|&listed| listed == token).unwrap()];
        Ok([0, 1].map(|token| ((of(token) - of(2)) * 1e3).round() / 1e3))
    };
    let how = Sampling::greedy().history::<i32>(&history, Rows::new(1, 5));
    assert_eq!(scores(how)?, [-2.0, 4.0]);
    assert_eq!(scores(how.repetition_penalty(2.0))?, [-4.0, 2.0]);
    assert_eq!(scores(how.presence_penalty(0.5))?, [-2.5, 3.5]);
    assert_eq!(scores(how.frequency_penalty(0.5))?, [-3.0, 3.5]);
    let all = how.repetition_penalty(2.0).presence_penalty(0.25).frequency_penalty(0.5);
    assert_eq!(scores(all)?, [-5.25, 1.25]);
    assert_eq!(scores(all.prompt_len(2))?, [-4.0, 1.25]);
    Ok(())
}

/// A list has the floor that a top-k of its length has, so these check that floor exactly.
fn top_k_cuts_through_ties<B: Backend>(device: &Device<B>) -> Result<()> {
    let width = 9001;
    let noise = normal(3, width, 1.0);
    let rows: [&dyn Fn(usize) -> f32; 6] = [
        &|_| 2.5,
        &|token| noise[token].round(),
        &|token| -1e-3 * token as f32,
        &|token| 1e-3 * token as f32,
        &|token| 1000.0 + noise[token],
        &|token| if token % 400 == 7 { noise[token] } else { MASKED },
    ];
    let logits: Vec<f32> = rows.iter().flat_map(|row| (0..width).map(row)).collect();
    for (k, listed) in thinned([(1, 1), (50, 50), (513, 512), (4000, 0)]) {
        check::<f32, B>(device, &logits, &vec![cuts(5.0, k, 1.0, 0.0); 6], listed)?;
    }
    // A `k` beyond the longest list. With all tokens level, top-p keeps exactly its share of those.
    let counts = tally(device, &logits[..width], &cuts(1.0, 4096, 1.0 / 1024.0, 0.0), 24)?;
    assert!(counts.into_keys().eq(0..4));
    Ok(())
}

fn a_token_does_not_depend_on_its_batch_or_layout<B: Backend>(device: &Device<B>) -> Result<()> {
    let (rows, width) = (6, 1301);
    let (logits, requests) = (normal(4, rows * width, 1.0), mixed_requests(rows, width));
    let together = check::<f32, B>(device, &logits, &requests, 2)?;
    for (row, logits) in logits.chunks(width).enumerate() {
        let alone = check::<f32, B>(device, logits, &requests[row..=row], 0)?;
        assert_eq!(
            (alone.tokens[0], alone.log_probs[0]),
            (together.tokens[row], together.log_probs[row])
        );
    }

    let padded: Vec<_> =
        logits.chunks(width).flat_map(|row| [row, &[f32::NAN; 6]].concat()).collect();
    let columns: Vec<_> = (0..rows * width).map(|i| logits[i % rows * width + i / rows]).collect();
    for (logits, axis) in [
        (padded, Axis::new(&[rows, width], 1)?.with_strides([width as isize + 6, 1, 0])),
        (columns, Axis::new(&[width, rows], 0)?),
    ] {
        let found = serve(device, &device.upload(&logits)?, (axis, width), &requests, 2)?;
        assert_eq!(
            (&found.tokens, &found.top_log_probs),
            (&together.tokens, &together.top_log_probs)
        );
    }

    // One seed stands for a seed in each row. Another offset changes the tokens, and a list does not.
    let (logits, rows) = (device.upload(&logits)?, Rows::new(rows, width));
    let seeds = device.upload(&[0, 1, 2, 3, 4, 5].map(|row: u64| 9 + (row << 32)))?;
    let draw = |how: Sampling<B>| device.download(&device.sample::<u32, f32>(&logits, rows, how)?);
    let how = Sampling::with_seed(9).top_p(0.7);
    assert_eq!(draw(how)?, draw(Sampling::with_seed(&seeds).top_p(0.7))?);
    assert_eq!(
        draw(how)?,
        device
            .download(&device.sample_with_log_probs::<u32, f32>(&logits, rows, how, 1)?.tokens)?
    );
    assert_ne!(draw(how)?, draw(how.offset(1))?);
    assert_ne!(draw(how)?, draw(how.offset(1 << 32))?);
    Ok(())
}

fn wide_rows_have_several_spans_in_a_pile<B: Backend>(device: &Device<B>) -> Result<()> {
    let mut logits = vec![MASKED; 512 * 514 + 3];
    let likely = [700, 700 + 512 * 512, 512 * 514 + 2];
    likely.iter().for_each(|&token| logits[token] = 1.0);
    logits[512 * 513] = 0.9;
    check::<bf16, B>(device, &logits, &[cuts(0.0, 0, 1.0, 0.0)], 5)?;
    assert!(tally(device, &logits, &cuts(1.0, 0, 0.7, 0.0), 10)?.into_keys().eq(likely));
    Ok(())
}

fn a_row_with_no_token_is_reported<B: Backend>(device: &Device<B>) -> Result<()> {
    let (nan, infinity) = (f32::NAN, f32::INFINITY);
    let logits = [
        [1.0, 50.0],
        [MASKED; 2],
        [1.0, 2.0],
        [nan, 1.0],
        [1.0, -nan],
        [1.0, infinity],
        [nan, 1.0],
    ];
    let logits = device.upload(logits.as_flattened())?;
    for request in [cuts(0.0, 0, 1.0, 0.0), cuts(1.0, 1, 0.5, 0.1)] {
        let mut requests = vec![request; 7];
        (requests[2].masked, requests[6].masked) = (vec![0, 1], vec![0]);
        let found = serve(device, &logits, (Rows::new(7, 2), 2), &requests, 1)?;
        assert_eq!(found.tokens, [1, NONE, NONE, NONE, NONE, NONE, 1]);
        assert_eq!(found.top_tokens, found.tokens);
        assert_eq!(found.log_probs[1..], [MASKED, MASKED, MASKED, MASKED, MASKED, 0.0]);
    }

    let (count, how) = (device.upload(&[1u64])?, Sampling::greedy());
    let counted = CountedView::new(&logits, &count)?;
    let tokens = device.sample::<u32, f32>(&counted, Rows::new(2, 7), how)?;
    assert_eq!(device.download(&tokens)?, [0, u32::MAX]);
    let nothing = device.zeros::<f32>(0)?;
    assert_eq!(
        device.download(&device.sample::<i32, _>(&nothing, Rows::new(2, 0), how)?)?,
        [-1, -1]
    );
    assert!(device.sample::<i32, _>(&nothing, Rows::new(0, 9), how)?.is_empty());
    Ok(())
}

fn extreme_settings<B: Backend>(device: &Device<B>) -> Result<()> {
    let logits = [f32::MIN, 3.0, MASKED, 3f32.next_up(), -1e30];
    let drawn = |request| {
        tally(device, &logits, &request, 24).map(|counts| Vec::from_iter(counts.into_keys()))
    };
    assert_eq!(drawn(cuts(1e-44, 0, 1.0, 0.0))?, [3]);
    assert_eq!(drawn(cuts(f32::MAX, u32::MAX, 1.0, 1e-44))?, [0, 1, 3, 4]);
    // The winner's log-probability does not cancel to 0.
    let found = check::<f32, B>(device, &[20.0, 0.0], &[Request::default()], 2)?;
    assert!((found.top_log_probs[0] / -2.061e-9 - 1.0).abs() < 1e-3);
    Ok(())
}

fn bad_calls_and_bad_data<B: Backend>(device: &Device<B>) -> Result<()> {
    let (logits, rows, how) = (device.zeros::<f32>(6)?, Rows::new(2, 3), Sampling::with_seed(1));
    let (words, floats) = (device.upload(&[2u32, 0, 1])?, device.upload(&[1.0, -1f32])?);
    let mut tokens = device.upload(&[7u32, 7])?;
    let mut call = |how: Sampling<B>| device.sample_into(&logits, rows, how, &mut tokens);
    for (name, bad) in [
        ("`temperature` is -0.1,", how.temperature(-0.1)),
        ("`temperature` is inf", how.temperature(f32::INFINITY)),
        ("`top_p` is 1.1,", how.top_p(1.1)),
        ("`min_p` is NaN", how.min_p(f32::NAN)),
        ("`repetition_penalty` is 0", how.repetition_penalty(0.0)),
        ("`presence_penalty`", how.presence_penalty(MASKED)),
        ("`frequency_penalty`", how.frequency_penalty(f32::NAN)),
    ] {
        assert!(assert_error!(call(bad), Error::BadValue { .. }).contains(name), "{name}");
    }
    for bad in [how.top_k(&words), how.mask(&words), how.history(&words, Rows::new(3, 1))] {
        assert_error!(call(bad), Error::LengthMismatch { .. });
    }
    assert_error!(call(how.history(&words, Rows::new(2, 2))), Error::RowsMismatch { .. });
    assert_eq!(device.download(&tokens)?, [7, 7]);
    assert_error!(
        device.sample_into(&logits, Rows::new(3, 2), how, &mut tokens),
        Error::LengthMismatch { .. }
    );
    assert_error!(
        device.sample::<u32, _>(&logits, Segments::new(&words), how),
        Error::TakesNoOffsets { .. }
    );
    assert_error!(
        device.sample_with_log_probs::<u32, _>(&logits, rows, how, 513),
        Error::TooMany { .. }
    );
    let too_wide = Axis::new(&[1, (1 << 22) + 1], 1)?.with_strides([0, 0, 0]);
    assert_error!(device.sample::<u32, _>(&logits, too_wide, how), Error::TooMany { .. });

    let wait = |how: Sampling<B>| device.download(&device.sample::<u32, _>(&logits, rows, how)?);
    for bad in [how.temperature(&floats), how.top_p(&floats), how.repetition_penalty(&floats)] {
        assert_error!(wait(bad), Error::BadData(Fault::BadSetting));
    }
    // This penalty makes a score NaN, which on its own would only leave the row with no token.
    let (nans, seen) = (device.fill(f32::NAN, 2)?, device.upload(&[0u32, 1])?);
    let bad = how.history(&seen, Rows::new(2, 1)).presence_penalty(&nans);
    assert_error!(wait(bad), Error::BadData(Fault::BadSetting));
    assert_error!(
        wait(how.history(&words, Segments::new(&words))),
        Error::BadData(Fault::BadOffsets)
    );
    assert_eq!(wait(Sampling::greedy())?, [0, 0]);
    Ok(())
}

fn the_dynamic_front_agrees<B: Backend>(device: &Device<B>) -> Result<()> {
    let (logits, how) = (device.upload(&normal(5, 240, 1.0))?, Sampling::with_seed(3).top_k(9));
    let expected = device.sample_with_log_probs::<i32, _>(&logits, Rows::new(6, 40), how, 2)?;
    let (front, view) = (device.dynamic(), || AnyView::new(&logits, &[2, 3, 40]));
    let [tokens] = front.sample(view()?, Along::LastAxis, how, ElementType::I32)?.run()?;
    let [_, _, top, _] =
        front.sample_with_log_probs(view()?, Along::LastAxis, how, 2, ElementType::I32)?.run()?;
    assert_eq!((tokens.shape(), top.shape()), (&[2, 3][..], &[2, 3, 2][..]));
    assert_eq!(
        device.download(&tokens.view().typed::<i32>()?)?,
        device.download(&expected.tokens)?
    );
    assert_eq!(
        device.download(&top.view().typed::<i32>()?)?,
        device.download(&expected.top_tokens)?
    );
    assert_error!(
        front.sample(view()?, Along::All, how, ElementType::F32),
        Error::WrongType { .. }
    );
    Ok(())
}

fn no_order_of_blocks_changes_a_token(cpu: &Cpu) -> Result<()> {
    let (logits, requests) = (normal(6, 3 * 2000, 1.0), mixed_requests(3, 2000));
    let expected = check::<f32, _>(cpu, &logits, &requests, 3)?;
    let found = check::<f32, _>(&seeded(1), &logits, &requests, 3)?;
    assert_eq!((found.tokens, found.log_probs), (expected.tokens, expected.log_probs));
    Ok(())
}

/// The GPU's batch is large enough for a warp to take several spans, and the CPU's is not.
fn a_real_batch_has_the_tokens_of_the_cpu(gpu: &Gpu) -> Result<()> {
    let (rows, width, copies) = (7, 151_936, if is_sanitized() { 1 } else { 20 });
    let (logits, requests) = (normal(7, rows * width, 3.0), mixed_requests(rows, width));
    let expected = check::<f32, _>(&Cpu::new(), &logits, &requests, 20)?;
    let batch = (Rows::new(copies * rows, width), width);
    let found = serve(
        gpu,
        &gpu.upload(&logits.repeat(copies))?,
        batch,
        &vec![requests; copies].concat(),
        20,
    )?;
    assert_eq!(found.tokens, expected.tokens.repeat(copies));
    assert_eq!(found.top_tokens, expected.top_tokens.repeat(copies));
    assert_bits(&found.top_log_probs, &expected.top_log_probs.repeat(copies), "the lists");
    Ok(())
}

fn a_graph_sees_new_offsets_and_counts(gpu: &Gpu) -> Result<()> {
    let (rows, logits) = (Rows::new(8, 3000), gpu.upload(&normal(8, 8 * 3000, 1.0))?);
    let (mut offsets, mut count, mut tokens) =
        (gpu.zeros::<u64>(8)?, gpu.zeros(1)?, gpu.zeros::<i32>(8)?);
    let history = gpu.iota(0u32, 8 * 300)?;
    let how = Sampling::with_seed(5)
        .top_p(0.9)
        .history(&history, Rows::new(8, 300))
        .presence_penalty(1.0);
    let graph = capture(gpu, || {
        Ok(gpu.sample_into(
            &CountedView::new(&logits, &count)?,
            rows,
            how.offset(&offsets),
            &mut tokens,
        )?)
    })?;
    for (step, live) in [(0, 8), (1, 8), (2, 3)] {
        gpu.upload_into(&[step; 8], &mut offsets)?;
        gpu.upload_into(&[live as u64 * 3000], &mut count)?;
        graph.launch()?;
        let found = gpu.download(&tokens)?;
        let mut expected =
            gpu.download(&gpu.sample::<i32, _>(&logits, rows, how.offset(step))?)?;
        expected[live..].fill(-1);
        assert_eq!(found, expected);
    }
    Ok(())
}

/// More than 2^32 logits, in which each row has one likely token.
fn large_batch_of_logits(gpu: &Gpu) -> Result<()> {
    let rows = Rows::new(33_000, 131_073);
    let mut logits = gpu.zeros::<f16>(rows.count * rows.width)?;
    let likely = [0, 16_385, 32_768, 32_999].map(|row| (row, row * 7 % rows.width));
    for (row, token) in likely {
        let place = row * rows.width + token;
        gpu.upload_into(&[f16::from_f32(40.0)], &mut logits.slice_mut(place..=place)?)?;
    }
    let tokens =
        gpu.download(&gpu.sample::<u64, _>(&logits, rows, Sampling::with_seed(1).top_p(0.5))?)?;
    assert!(likely.iter().all(|&(row, token)| tokens[row] == token as u64));
    let level = (0..rows.count).filter(|row| likely.iter().all(|likely| likely.0 != *row));
    assert!(level.map(|row| tokens[row]).all(|token| token <= 65_536));
    Ok(())
}

/// So many logits are copied to rows in two batches, and each setting must follow its row into the second.
fn batches_of_columns_draw_the_tokens_of_rows<B: Backend>(device: &Device<B>) -> Result<()> {
    let (rows, width) = (11, if is_sanitized() { 2000 } else { 191_000 });
    let by_columns = device.upload(&numbers::<f32>(8, rows * width))?;
    let by_rows = device.transpose(&by_columns, Rows::new(width, rows))?;
    let (columns, as_rows) = (Axis::new(&[width, rows], 0)?, Rows::new(rows, width));
    let best =
        device.download(&device.sample::<i64, _>(&by_rows, as_rows, Sampling::greedy())?)?;
    let request = |row: usize| Request {
        temperature: 0.5 + row as f32,
        top_k: 20 + row as u32,
        presence: 1000.0 * (row % 2) as f32,
        history: vec![best[row]; row],
        prompt_len: row as u32 % 3,
        masked: if row % 4 == 2 { vec![best[row] as usize] } else { vec![] },
        seed: row as u64,
        offset: 7 * row as u64,
        ..Request::default()
    };
    let requests = Vec::from_iter((0..rows).map(request));
    let found = serve(device, &by_columns, (columns, width), &requests, 2)?;
    let expected = serve(device, &by_rows, (as_rows, width), &requests, 2)?;
    assert_eq!((found.tokens, found.top_tokens), (expected.tokens, expected.top_tokens));
    assert_bits(&found.log_probs, &expected.log_probs, "drawn");
    assert_bits(&found.top_log_probs, &expected.top_log_probs, "listed");

    // Rows that share a seed draw by their numbers in the whole batch.
    let how = Sampling::with_seed(5).temperature(1e6).top_k(100);
    let found = device.download(&device.sample::<i64, _>(&by_columns, columns, how)?)?;
    assert_eq!(found, device.download(&device.sample::<i64, _>(&by_rows, as_rows, how)?)?);
    Ok(())
}
