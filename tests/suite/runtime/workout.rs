//! Calls each primitive of a family on many shapes and layouts, for tests of what the stand-in driver then sees.

use crate::support::*;
use warpwright::dynamic::ElementType::{F64, I32, I64, U8, U64};
use warpwright::dynamic::{
    Along, AnyView, Binary, Condition, Distribution, Edges, ElementType, Family, Operator,
    Prepared, QuantileMethod, Reduction, Scalar, Temperature, with_element,
};
use warpwright::random::Philox;
use warpwright::table::{Column, GroupBy, Join, Running, SortKey};
use warpwright::{Buffer, Is, Order, Sampling, Side, Top};

/// These lie on both sides of most changes of method. None is a shape that preloading rehearses.
const SHAPES: [[usize; 2]; 10] = [
    [1, 1],
    [9, 7],
    [40_000, 3],
    [64, 257],
    [700, 2049],
    [3, 9000],
    [1, 70_001],
    [20, 151_936],
    [1_100_003, 3],
    [1, 4_000_000],
];
const MOST_BYTES: usize = 8 * 4_000_000;

/// Runs a call, unless the primitive does not take such a type, count or offsets, or so long a row.
fn run<const N: usize>(call: warpwright::Result<Prepared<N>>) -> Result<()> {
    use Error::*;
    match call.and_then(Prepared::run) {
        Ok(_) | Err(WrongType { .. } | TakesNoCount { .. } | TakesNoOffsets { .. }) => Ok(()),
        Err(error) => Err(error.into()),
    }
}

/// Arrays of any type and shape, which all lie in one buffer.
struct Arrays(Buffer<u8>);

impl Arrays {
    fn get(&self, element_type: ElementType, shape: &[usize]) -> Result<AnyView<'_>> {
        let all = AnyView::from_bytes(&self.0, element_type, &[MOST_BYTES / element_type.size()])?;
        let len: usize = shape.iter().product();
        Ok(all.rearrange(|dims| dims.slice(0, ..len))?.reshape(shape)?)
    }

    /// A matrix that is dense, transposed, broadcast or counted.
    fn in_each_layout(
        &self,
        of: ElementType,
        [rows, width]: [usize; 2],
    ) -> Result<[AnyView<'_>; 4]> {
        Ok([
            self.get(of, &[rows, width])?,
            self.get(of, &[width, rows])?.rearrange(|dims| dims.permute(&[1, 0]))?,
            self.get(of, &[width])?.broadcast_to(&[rows, width])?,
            self.get(of, &[rows, width])?.with_count(&self.get(U64, &[])?)?,
        ])
    }
}

pub fn run_family(gpu: &Gpu, family: Family, element_type: ElementType) -> Result<()> {
    let arrays = Arrays(gpu.zeros(MOST_BYTES)?);
    for shape in SHAPES {
        for x in arrays.in_each_layout(element_type, shape)? {
            let offsets = Along::Offsets(arrays.get(I32, &[shape[0] + 1])?);
            let lengths = [shape[0] * shape[1], shape[1], shape[0], 300];
            let parts = [Along::All, Along::LastAxis, Along::Axis(0), offsets];
            for ((along, len), index) in parts.into_iter().zip(lengths).zip([I32, I64, I32, I64]) {
                Case { gpu, arrays: &arrays, x: x.clone(), along, len, index }.run(family)?;
            }
        }
    }
    Ok(())
}

struct Case<'a> {
    gpu: &'a Gpu,
    arrays: &'a Arrays,
    x: AnyView<'a>,
    along: Along<'a>,
    /// The length of a part.
    len: usize,
    index: ElementType,
}

impl Case<'_> {
    /// The stand-in runs no kernel, so only calls that have room get further than their first count.
    fn tables(&self) -> Result<()> {
        let bytes = self.arrays.0.slice(..self.len)?;
        if !self.x.is_dense() {
            return Ok(());
        }
        let (tables, codes) = (self.gpu.tables().with_room(self.len), Column::new(&bytes));
        let column = codes.cast(self.x.element_type()).null_unless(codes.cast(self.index).gt(1));
        let keys = [column.clone(), codes.clone()];
        for by in [GroupBy::keys(&keys), GroupBy::keys([&codes]), GroupBy::ids(&codes, self.len)] {
            tables.group_by(by, &[column.mean(), column.min()])?;
        }
        tables.join(&keys, &keys, Join::Left)?;
        tables.order_by(&keys.clone().map(SortKey::descending), Some(3))?;
        Ok(tables.running(&column, Running::Min).map(drop)?)
    }

    fn run(&self, family: Family) -> Result<()> {
        let Self { gpu, arrays, len, index, .. } = *self;
        let (front, x, along) = (gpu.dynamic(), || self.x.clone(), || self.along.clone());
        let (element_type, shape, order) =
            (self.x.element_type(), self.x.shape(), Order::Descending);
        let zero: Scalar =
            with_element!(element_type, |T| <T as bytemuck::Zeroable>::zeroed().into());
        match family {
            Family::Expression => {
                // An array that has a count cannot be an operand.
                let Ok(squares) = x().binary(Binary::Multiply, &x()) else { return Ok(()) };
                run(front.evaluate(squares.cast(F64)?))?;
                run(front.select(squares, Condition::Is(Is::Less(zero))))
            }
            Family::Map => run(front.add(x(), x()))
                .and(run(front.square(x())))
                .and(run(front.adjacent_difference(x()))),
            Family::Reduce => {
                use Reduction::*;
                let reductions = [
                    Operator::WideSum.into(),
                    Operator::Max.into(),
                    Variance(1.0),
                    ArgMax(index),
                    Any,
                ];
                reductions.into_iter().try_for_each(|how| run(front.reduce(x(), how, along())))?;
                run(front.dot(x(), x(), along()))
            }
            Family::Scan => run(front.exclusive_scan(x(), Operator::WideSum, along())),
            Family::Select => {
                for flags in &arrays.in_each_layout(U8, [shape[0], shape[1]])?[..3] {
                    run(front.select(x(), Condition::Flags(flags.clone())))?;
                }
                run(front.partition(x(), Condition::Is(Is::Less(zero))))?;
                let is_negative = || Condition::Is(Is::Less(zero));
                run(front.partition_in_three(x(), is_negative(), is_negative()))?;
                run(front.find_first(x(), is_negative()))?;
                run(front.nonzero(x(), index))
            }
            Family::Runs => {
                run(front.run_length_encode(x(), index))?;
                run(front.reduce_by_key(x(), arrays.get(element_type, shape)?, Operator::Min))
            }
            Family::Sort => {
                run(front.sort(x(), order, along()))?;
                run(front.sort_with_indices(x(), order, along(), index))?;
                run(front.sort_pairs(x(), arrays.get(element_type, shape)?, order, along()))
            }
            Family::Unique => run(front.unique(x())).and(run(front.unique_counts(x(), index))),
            Family::TopK => {
                if let Ok(values) = self.x.typed::<f32>() {
                    let count = arrays.get(U64, &[1])?.typed::<u64>()?;
                    let counted = warpwright::CountedView::new(&values, &count)?;
                    gpu.top_k::<i32, _, _>(&counted, Top::smallest(1))?;
                }
                // Ragged segments each have `k` results, however many there are.
                let most = if matches!(self.along, Along::Offsets(_)) {
                    1 + 20_000 / shape[0]
                } else {
                    len
                };
                [1, 5, 50, 10_000]
                    .into_iter()
                    .try_for_each(|k| run(front.top_k(x(), k.min(most), order, along(), index)))
            }
            Family::Search => run(front.search_sorted(x(), x(), Side::Right, along(), index)),
            Family::Index => {
                let (rows, each) = (arrays.get(index, &shape[..1])?, arrays.get(index, shape)?);
                run(front.gather(x(), each.clone()))?;
                run(front.scatter(x(), each.clone(), shape))?;
                run(front.take(x(), rows.clone(), 0))?;
                run(front.take_along_axis(x(), each.clone(), 1))?;
                run(front.put(x(), rows.clone(), shape, 0))?;
                run(front.put_along_axis(x(), each, shape, 1))?;
                run(front.add_at(x(), None, rows, shape, 0))
            }
            Family::Histogram => {
                let most = 2 + 20_000_000 / (shape[0] * shape[1]);
                for count in [3, 13_000.min(most)] {
                    let even = Edges::Even { count, low: 0u8.into(), high: 100u8.into() };
                    run(front.histogram(x(), even, along()))?;
                    run(front.histogram_and_edges(
                        x(),
                        count,
                        [0.0, 100.0].map(Into::into),
                        along(),
                    ))?;
                    let listed = Edges::Listed(arrays.get(element_type, &[count + 1])?);
                    run(front.histogram(x(), listed, along()))?;
                }
                Ok(())
            }
            Family::Softmax => {
                run(front.softmax(x(), Temperature::One(0.7), along()))?;
                run(front.wide_log_softmax(x(), Temperature::One(1.0), along()))
            }
            Family::Quantile => {
                run(front.quantile(x(), &[0.1, 0.5], QuantileMethod::Lower, along()))
            }
            Family::Sample => {
                let (history, how) =
                    (arrays.get(I32, &[3])?.typed::<i32>()?, Sampling::with_seed(1));
                let how = match self.along {
                    Along::All => how.history(&history, warpwright::Rows::new(1, 3)),
                    _ => how.top_p(0.9),
                };
                run(front.sample(x(), along(), how, index))?;
                run(front.sample_with_log_probs(x(), along(), how, 5, index))
            }
            Family::Matmul => [1, 20, 300].into_iter().try_for_each(|columns: usize| {
                let columns = columns.min(4_000_000 / shape[0].max(shape[1]));
                let others = arrays.in_each_layout(element_type, [shape[1], columns])?;
                others.into_iter().try_for_each(|other| run(front.matmul(x(), other)))
            }),
            Family::Random => {
                [Distribution::Bits, Distribution::Normal].into_iter().try_for_each(|how| {
                    run(front.random(Philox::new(1).into(), how, element_type, shape))
                })
            }
            Family::Merge => run(front.merge(x(), x(), order)).and(run(front.merge_pairs(
                (x(), x()),
                (x(), x()),
                order,
            ))),
            Family::ByKey => {
                let values = arrays.get(element_type, shape)?;
                run(front.unique_by_key(x(), values.clone()))?;
                run(front.exclusive_scan_by_key(x(), values, Operator::WideSum))
            }
            Family::Expansion => {
                let numbers = || arrays.get(index, shape);
                run(front.repeat(x(), numbers()?, len))?;
                run(front.gather_ranges(x(), numbers()?, numbers()?, len))?;
                run(front.copy_ranges(x(), [numbers()?, numbers()?, numbers()?], len))
            }
            Family::Table => self.tables(),
            _ => anyhow::bail!("there is no workout for {family:?}"),
        }
    }
}
