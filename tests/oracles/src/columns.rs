//! Columns as lists of options, and SQL's operations on them, a row at a time.

use crate::{Exact, Random, Sample, keys_with_ties, numbers};
use std::cmp::Ordering;
use std::collections::BTreeMap;
use warpwright::dynamic::{ElementType, Kind, with_element};
use warpwright::table::Join;

/// The bits of each element of a column, or `None` for a null.
#[derive(Clone, Debug, PartialEq)]
pub struct Cells {
    pub element_type: ElementType,
    pub bits: Vec<Option<u64>>,
    pub is_in_total_order: bool,
}

pub fn bits_of<T: Sample>(value: T) -> u64 {
    let mut bytes = [0; 8];
    bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    u64::from_le_bytes(bytes)
}

pub fn from_bits<T: Sample>(bits: u64) -> T {
    bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
}

impl Cells {
    pub fn of<T: Sample>(values: impl IntoIterator<Item = Option<T>>) -> Self {
        let bits = values.into_iter().map(|value| value.map(bits_of)).collect();
        Self { element_type: T::TYPE, bits, is_in_total_order: false }
    }

    /// `len` draws from so many `distinct` values, among which are the special ones.
    pub fn keys(element_type: ElementType, seed: u64, len: usize, distinct: usize) -> Self {
        let (mut random, values) = (
            Random(seed),
            with_element!(element_type, |T| Self::of(
                keys_with_ties::<T>(1, distinct).into_iter().map(Some)
            )),
        );
        Self { bits: (0..len).map(|_| values.bits[random.below(distinct)]).collect(), ..values }
    }

    /// Any integers, or finite floats of many sizes.
    pub fn numbers(element_type: ElementType, seed: u64, len: usize) -> Self {
        with_element!(element_type, |T| Self::of(numbers::<T>(seed, len).into_iter().map(Some)))
    }

    /// The same, of which about one in `every` is null.
    pub fn with_nulls(mut self, seed: u64, every: usize) -> Self {
        let mut random = Random(seed);
        self.bits.iter_mut().for_each(|bits| *bits = bits.filter(|_| random.below(every) > 0));
        self
    }

    pub fn take(&self, rows: impl IntoIterator<Item = Option<usize>>) -> Self {
        Self { bits: rows.into_iter().map(|row| self.bits[row?]).collect(), ..*self }
    }

    pub fn get(&self, row: usize) -> Option<Exact> {
        self.bits[row]
            .map(|bits| with_element!(self.element_type, |T| from_bits::<T>(bits).exact()))
    }

    pub fn float(&self, row: usize) -> Option<f64> {
        self.bits[row]
            .map(|bits| with_element!(self.element_type, |T| from_bits::<T>(bits).to_f64()))
    }

    /// A number that is equal and ordered just as the row's key is.
    pub fn key(&self, row: usize) -> Option<i128> {
        let by_sign = |bits: u64, sign: u64| {
            if bits & sign == 0 { i128::from(bits) } else { -1 - i128::from(bits - sign) }
        };
        Some(match self.get(row)? {
            Exact::Integer(value) => value,
            _ if self.is_in_total_order => {
                by_sign(self.bits[row]?, 1 << (8 * self.element_type.size() - 1))
            }
            Exact::Float(value) if value.is_nan() => i128::MAX,
            Exact::Float(value) => by_sign((value + 0.0).to_bits(), 1 << 63),
        })
    }

    /// The bits of the least or the `greatest` of some rows. Of a NaN in our order, only that it is one counts.
    pub fn extreme(&self, rows: &[usize], greatest: bool) -> Option<u64> {
        let total = Self { is_in_total_order: true, ..self.take(rows.iter().copied().map(Some)) };
        let valid = || (0..rows.len()).filter(|&row| total.bits[row].is_some());
        let nan = valid()
            .find(|&row| !self.is_in_total_order && total.float(row).is_some_and(f64::is_nan));
        let best = if greatest {
            valid().max_by_key(|&row| total.key(row))
        } else {
            valid().min_by_key(|&row| total.key(row))
        };
        total.bits[nan.or(best)?]
    }

    /// The exact sum of some rows' integers.
    pub fn integer_sum(&self, rows: &[usize]) -> Option<i128> {
        assert_ne!(self.element_type.kind(), Kind::Float);
        rows.iter().filter_map(|&row| self.key(row)).reduce(|a, b| a + b)
    }

    /// The same cells, with one NaN for all, unless they are in total order.
    pub fn with_one_nan(&self) -> Vec<Option<u64>> {
        let is_nan = |row| !self.is_in_total_order && self.float(row).is_some_and(f64::is_nan);
        (0..self.bits.len())
            .map(|row| if is_nan(row) { Some(u64::MAX) } else { self.bits[row] })
            .collect()
    }
}

/// The exact sum of some floats, rounded once: to an `f32` if it `is_single`. It is long addition, a bit at a time.
pub fn exact_sum(terms: &[f64], is_single: bool) -> f64 {
    if terms.iter().any(|term| !term.is_finite()) {
        return terms.iter().filter(|term| !term.is_finite()).sum();
    }
    // Column `i` is worth 2^(i - 1074).
    let mut columns = [0i64; 2200];
    for term in terms {
        let (exponent, fraction) =
            ((term.abs().to_bits() >> 52) as usize, term.to_bits() & ((1 << 52) - 1));
        let significand = fraction | u64::from(exponent > 0) << 52;
        (0..53).for_each(|bit| {
            columns[exponent.max(1) - 1 + bit] +=
                (significand >> bit & 1) as i64 * term.signum() as i64
        });
    }
    let digits = |sign: i64| {
        let mut carry = 0;
        let digits = columns.map(|column| {
            let sum = carry + sign * column;
            carry = sum >> 1;
            sum & 1 == 1
        });
        (carry == 0).then_some((sign as f64, digits))
    };
    let (sign, digits) = digits(1).or_else(|| digits(-1)).expect("the sum has a sign");
    let least = digits.iter().rposition(|&digit| digit).unwrap_or(0).saturating_sub(100);
    let leading =
        digits[least..].iter().rev().fold(0u128, |bits, &digit| bits << 1 | u128::from(digit));
    let leading = leading | u128::from(digits[..least].contains(&true));
    let rounded = if is_single { f64::from(leading as f32) } else { leading as f64 };
    let factor = if least < 1074 { 0.5 } else { 2.0 };
    let sum = sign * (0..least.abs_diff(1074)).fold(rounded, |value, _| value * factor);
    if is_single { f64::from(sum as f32) } else { sum }
}

fn key_of(keys: &[Cells], row: usize) -> Vec<Option<i128>> {
    keys.iter().map(|key| key.key(row)).collect()
}

/// The `rows` of each distinct key, in the order of their first.
pub fn groups_of(keys: &[Cells], rows: impl IntoIterator<Item = usize>) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<_, Vec<usize>>::new();
    rows.into_iter().for_each(|row| groups.entry(key_of(keys, row)).or_default().push(row));
    let mut groups: Vec<_> = groups.into_values().collect();
    groups.sort();
    groups
}

/// The left and the right row of each pair of a join.
pub fn pairs_of(left: &[Cells], right: &[Cells], kind: Join) -> Vec<[Option<u32>; 2]> {
    let groups = groups_of(right, 0..right[0].bits.len())
        .into_iter()
        .map(|rows| (key_of(right, rows[0]), rows));
    let by_key: BTreeMap<_, _> = groups.filter(|(key, _)| !key.contains(&None)).collect();
    let (mut pairs, mut is_matched) = (Vec::new(), vec![false; right[0].bits.len()]);
    for row in 0..left[0].bits.len() {
        let matches = by_key.get(&key_of(left, row)).map_or(&[][..], Vec::as_slice);
        matches.iter().for_each(|&other| is_matched[other] = true);
        match (kind, matches.is_empty()) {
            (Join::Semi, false) | (Join::Anti | Join::Left | Join::Full, true) => {
                pairs.push([Some(row as u32), None])
            }
            (Join::Semi | Join::Anti, _) => {}
            _ => pairs.extend(matches.iter().map(|&other| [Some(row as u32), Some(other as u32)])),
        }
    }
    let unmatched = (0..is_matched.len()).filter(|&row| kind == Join::Full && !is_matched[row]);
    pairs.into_iter().chain(unmatched.map(|row| [None, Some(row as u32)])).collect()
}

/// How one column orders rows.
#[derive(Clone, Copy, Debug)]
pub struct Direction {
    pub descends: bool,
    pub has_nulls_first: bool,
}

/// The rows, stably sorted by some keys.
pub fn rows_in_order(keys: &[(Cells, Direction)]) -> Vec<Option<u32>> {
    let mut rows: Vec<_> = (0..keys[0].0.bits.len()).collect();
    for (cells, direction) in keys.iter().rev() {
        let keys: Vec<_> = (0..rows.len()).map(|row| cells.key(row)).collect();
        rows.sort_by(|&a, &b| match (keys[a], keys[b]) {
            (Some(a), Some(b)) if direction.descends => b.cmp(&a),
            (Some(a), Some(b)) => a.cmp(&b),
            (None, None) => Ordering::Equal,
            (a, _) if a.is_none() == direction.has_nulls_first => Ordering::Less,
            _ => Ordering::Greater,
        });
    }
    rows.into_iter().map(|row| Some(row as u32)).collect()
}
