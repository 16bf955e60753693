//! The cases that the Python package has no function for, or none that takes its arrays where they lie. The harness
//! calls them as it would any user's kernel.

use warpwright::dlpack::Arguments;
use warpwright::dynamic::ElementType;
use warpwright::table::{Column, GroupBy, Join, SortKey};
use warpwright::{Backend, CountedView, Device, Element, Result, ViewMut};
use warpwright_lessons::operators::{Add, Rising};

fn user_sum<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    device.reduce_with_into::<f32, _>(&arguments.input(0)?, Add, &mut arguments.output(0)?)
}

fn scatter<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    let (values, indices) = (arguments.input::<f32>(0)?, arguments.input::<i64>(1)?);
    device.scatter_into(&values, &indices, &mut arguments.output(0)?)
}

fn counted_gather<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    let (indices, count) = (arguments.input::<i64>(1)?, arguments.input(2)?);
    let counted = CountedView::new(&indices, &count)?;
    device.gather_into(&arguments.input::<f32>(0)?, &counted, &mut arguments.output(0)?)
}

fn sort_by<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    device.sort_by_into::<u32, _>(&arguments.input(0)?, Rising::new(), &mut arguments.output(0)?)
}

/// Copies a stored column to the front of an output.
fn copy_out<T: Element, B: Backend>(
    device: &Device<B>,
    column: &Column<B>,
    mut out: ViewMut<T, B>,
) -> Result<()> {
    let values = column.values()?;
    device.copy_into(&values, &mut out.slice_mut(..values.len())?)
}

/// The ids are `u32`s, in an array of `i32`s. A group with no rows gets 0.
fn group_sum<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    fn of_type<T: Element, B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
        let (ids, values, out) = (
            arguments.input::<i32>(0)?.reinterpret::<u32>()?,
            arguments.input::<T>(1)?,
            arguments.output::<T>(0)?,
        );
        let groups = device
            .tables()
            .group_by(GroupBy::ids(Column::new(&ids), out.len()), &[Column::new(&values).sum()])?;
        copy_out(device, &groups.results[0], out)
    }
    match arguments.any_input(1)?.element_type() {
        ElementType::F32 => of_type::<f32, B>(device, arguments),
        ElementType::F64 => of_type::<f64, B>(device, arguments),
        _ => of_type::<i64, B>(device, arguments),
    }
}

fn group_by_key<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    let (keys, values) = (arguments.input::<i64>(0)?, arguments.input::<f32>(1)?);
    let groups = device
        .tables()
        .group_by(GroupBy::keys([Column::new(&keys)]), &[Column::new(&values).sum()])?;
    copy_out::<i64, B>(device, &groups.keys[0], arguments.output(0)?)?;
    copy_out::<f32, B>(device, &groups.results[0], arguments.output(1)?)
}

fn join<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    let (left, right) = (arguments.input::<i64>(0)?, arguments.input::<i64>(1)?);
    let pairs = device.tables().join(&[Column::new(&left)], &[Column::new(&right)], Join::Inner)?;
    let mut sides = [&pairs.left].into_iter().chain(&pairs.right).enumerate();
    sides.try_for_each(|(side, rows)| copy_out::<u32, B>(device, rows, arguments.output(side)?))
}

fn order_by<B: Backend>(device: &Device<B>, arguments: &Arguments<B>) -> Result<()> {
    let (codes, values) = (arguments.input::<i32>(0)?, arguments.input::<f32>(1)?);
    let keys = [SortKey::ascending(Column::new(&codes)), SortKey::descending(Column::new(&values))];
    copy_out::<u32, B>(device, &device.tables().order_by(&keys, None)?, arguments.output(0)?)
}

warpwright::export!(user_sum, scatter, counted_gather, sort_by, group_sum, group_by_key, join, order_by; with warpwright_lessons::with_kernels);
