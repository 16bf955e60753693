//! Seeded cases of any type, length, offset, count and segments, against plain Rust.

use crate::primitives::sorts::{ranges, upload_offsets};
use crate::support::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestRng, TestRunner};
use warpwright::{Bins, Buffer, CountedView, Is, Order, Rows, Segments, Top, op};

pub fn register(suite: &mut Suite) {
    on_each_type!(suite, each_element: reductions, scans, selections, sorts, top_k_and_histograms, rows);
}

/// One input. Its elements come from the seed, so that a failure shrinks to a few numbers.
#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    /// Where the view starts in its buffer.
    offset: usize,
    len: usize,
    /// How many of the view's elements count, if the device is to say so.
    count: Option<usize>,
    /// The offsets of some segments, among the elements that count.
    bounds: Vec<usize>,
}

fn cases() -> impl Strategy<Value = Case> {
    let near_an_edge = (2..16u32, 0..3usize).prop_map(|(bits, step)| 2usize.pow(bits) + step - 1);
    // The longest have more tiles than the first level of a look-back.
    let len = prop_oneof![6 => 0..40usize, 6 => 0..3000usize, 6 => 0..40_000usize, 6 => near_an_edge, 1 => 270_000..280_000usize];
    let place = any::<prop::sample::Index>;
    let parts = (
        any::<u64>(),
        0..17usize,
        len,
        prop::option::of(place()),
        prop::collection::vec(place(), 1..9),
    );
    parts.prop_map(|(seed, offset, len, count, bounds)| {
        let count = count.map(|count| count.index(len + 1));
        let mut bounds: Vec<_> =
            bounds.iter().map(|bound| bound.index(count.unwrap_or(len) + 1)).collect();
        bounds.sort();
        Case { seed, offset, len, count, bounds }
    })
}

/// A [`Case`] on a device.
struct Placed<'a, T, B: Backend> {
    /// The elements that count.
    data: &'a [T],
    input: CountedView<'a, T, B>,
    /// The length of the whole view.
    capacity: usize,
    bounds: &'a [usize],
    segments: Segments<'a, B>,
}

/// Runs `property` on some cases, whose elements come from `elements(seed, len)`.
fn check<T: Sample, B: Backend>(
    device: &Device<B>,
    name: &str,
    elements: fn(u64, usize) -> Vec<T>,
    property: impl Fn(Placed<T, B>) -> Result<()>,
) -> Result<()> {
    let run = |case: &Case| {
        let all = elements(case.seed, case.offset + case.len);
        let (buffer, offsets) =
            (device.upload(&all)?, upload_offsets::<u32, B>(device, &case.bounds)?);
        let count: Option<Buffer<u64, B>> =
            case.count.map(|count| device.upload(&[count as u64])).transpose()?;
        let view = buffer.slice(case.offset..)?;
        let input = match &count {
            Some(count) => CountedView::new(&view, count)?,
            None => warpwright::Sequence::as_counted(&view),
        };
        let data = &all[case.offset..][..case.count.unwrap_or(case.len)];
        property(Placed {
            data,
            input,
            capacity: case.len,
            bounds: &case.bounds,
            segments: Segments::new(&offsets),
        })
    };
    // Each property and type has cases of its own.
    let seed = format!("{name:<16}{:<16}", T::NAME);
    let config = Config {
        cases: if is_sanitized() { 1 } else { 12 },
        failure_persistence: None,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::ChaCha, seed.as_bytes()));
    let outcome = runner.run(&cases(), |case| {
        run(&case).map_err(|error| TestCaseError::fail(format!("{error:#}")))
    });
    outcome.map_err(|failure| anyhow::anyhow!("{failure}"))
}

fn reductions<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, "reductions", numbers::<T>, |Placed { data, input, bounds, segments, .. }| {
        let wide = converted::<T, T::Sum>(data);
        assert_bits(&[device.sum(&input)?], &[tree_sum(&wide)], "sum");
        let greatest_of = |data: &[T]| data.iter().copied().reduce(greatest);
        assert_eq!(device.max(&input)?, greatest_of(data));
        let lowest = data.iter().copied().reduce(least);
        assert_eq!(
            device.argmin(&input)?,
            data.iter().position(|&element| Some(element) == lowest)
        );

        let sums: Vec<_> = ranges(bounds).map(|range| tree_sum(&wide[range])).collect();
        assert_bits(
            &device.download(&device.reduce(&input, op::WideSum.within(segments))?)?,
            &sums,
            "sums",
        );
        let maxima: Vec<_> =
            ranges(bounds).map(|range| greatest_of(&data[range]).unwrap_or(T::LOWEST)).collect();
        assert_bits(
            &device.download(&device.reduce(&input, op::Max.within(segments))?)?,
            &maxima,
            "maxima",
        );
        Ok(())
    })
}

fn scans<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, "scans", numbers::<T>, |Placed { data, input, bounds, segments, .. }| {
        let wide = converted::<T, T::Sum>(data);
        let sums = tree_scan(&wide);
        assert_bits(
            &device.download(&device.inclusive_scan(&input, op::WideSum)?)?,
            &sums,
            "inclusive",
        );
        let shifted = [&[T::zeroed()], &converted(&sums)[..]].concat();
        assert_bits(
            &device.download(&device.exclusive_scan(&input, op::Sum)?)?,
            &shifted[..data.len()],
            "exclusive",
        );

        let mut each = vec![T::zeroed(); data.len()];
        for range in ranges(bounds) {
            each[range.clone()].copy_from_slice(&converted(&tree_scan(&wide[range])));
        }
        assert_bits(
            &device.download(&device.inclusive_scan(&input, op::Sum.within(segments))?)?,
            &each,
            "segments",
        );
        Ok(())
    })
}

fn selections<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, "selections", keys_with_ties::<T>, |Placed { data, input, .. }| {
        let pivot = data.get(data.len() / 2).copied().unwrap_or(T::zeroed());
        let places: Vec<_> =
            (0..data.len() as u32).filter(|&i| data[i as usize] <= pivot).collect();
        let kept: Vec<_> = places.iter().map(|&i| data[i as usize]).collect();
        assert_bits(&device.download(&device.select(&input, Is::AtMost(pivot))?)?, &kept, "kept");
        assert_eq!(
            device.download(&device.indices_where::<u32, _>(&input, Is::AtMost(pivot))?)?,
            places
        );

        let mut firsts = data.to_vec();
        firsts.dedup_by(|a, b| a == b || a.is_nan() && b.is_nan());
        assert_bits(&device.download(&device.unique_adjacent(&input)?)?, &firsts, "runs");
        Ok(())
    })
}

fn sorts<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    let sorted =
        |keys: &[T], order| Vec::from_iter(order_of(keys, order).iter().map(|&i| keys[i as usize]));
    check(
        device,
        "sorts",
        keys_with_ties::<T>,
        |Placed { data, input, bounds, segments, .. }| {
            let found = device.download(&device.sort(&input, Order::Descending)?)?;
            assert_bits(&found, &sorted(data, Order::Descending), "flat");
            let found =
                device.download(&device.sort(&input, Order::Ascending.within(segments))?)?;
            for range in ranges(bounds) {
                assert_bits(
                    &found[range.clone()],
                    &sorted(&data[range.clone()], Order::Ascending),
                    range,
                );
            }
            Ok(())
        },
    )
}

fn top_k_and_histograms<T: Sample, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, "top-k", keys_with_ties::<T>, |Placed { data, input, bounds, .. }| {
        let k = bounds[0].min(300);
        let (_, indices) = device.top_k::<u32, _, _>(&input, Top::largest(k))?;
        assert_eq!(device.download(&indices)?, order_of(data, Order::Descending)[..k]);

        let mut edges: Vec<_> = data.iter().copied().filter(|key| !key.is_nan()).take(9).collect();
        edges.extend([T::zeroed(), T::HIGHEST]);
        edges.sort_by(|a, b| a.partial_cmp(b).unwrap());
        let found = device.histogram(&input, Bins::edges(&device.upload(&edges)?))?;
        assert_eq!(device.download(&found)?, counts(data, &edges));
        Ok(())
    })
}

/// The rows cover the whole view, so a count cuts the last ones short.
fn rows<T: Sample<Sum: Sample>, B: Backend>(device: &Device<B>) -> Result<()> {
    check(device, "rows", numbers::<T>, |Placed { data, input, capacity, bounds, .. }| {
        let width = (1..=bounds[0].max(1)).rfind(|width| capacity % width == 0).unwrap_or(1);
        let (rows, wide) = (Rows::new(capacity / width, width), converted::<T, T::Sum>(data));
        let mut sums: Vec<_> = wide.chunks(width).map(tree_sum).collect();
        sums.resize(rows.count, tree_sum(&[]));
        assert_bits(
            &device.download(&device.reduce(&input, op::WideSum.within(rows))?)?,
            &sums,
            rows,
        );
        let scans: Vec<_> = wide.chunks(width).flat_map(tree_scan).collect();
        assert_bits(
            &device.download(&device.inclusive_scan(&input, op::WideSum.within(rows))?)?,
            &scans,
            rows,
        );
        Ok(())
    })
}
