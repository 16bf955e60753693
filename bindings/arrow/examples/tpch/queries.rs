//! Queries 1, 3 and 6 of TPC-H, with the parameters that the published answers are for.

use crate::tables::Tables;
use warpwright::Backend;
use warpwright_arrow::{Join, Result, Table, col, count_rows, date};

/// A query, and its number.
pub type Query<B> = (i32, fn(&Tables<B>) -> Result<Table<B>>);

pub fn all<B: Backend>() -> [Query<B>; 3] {
    [(1, pricing_summary), (3, shipping_priority), (6, revenue_change)]
}

/// Q1: what was billed, shipped and returned.
fn pricing_summary<B: Backend>(Tables { lineitem, .. }: &Tables<B>) -> Result<Table<B>> {
    let [quantity, price, discount] = ["l_quantity", "l_extendedprice", "l_discount"].map(col);
    let discounted = &price * (1 - &discount);
    let aggregates = [
        ("sum_qty", quantity.sum()),
        ("sum_base_price", price.sum()),
        ("sum_disc_price", discounted.sum()),
        ("sum_charge", (&discounted * (1 + col("l_tax"))).sum()),
        ("avg_qty", quantity.mean()),
        ("avg_price", price.mean()),
        ("avg_disc", discount.mean()),
        ("count_order", count_rows()),
    ];
    lineitem
        .filter(col("l_shipdate").le(date(1998, 9, 2)))?
        .group_by(["l_returnflag", "l_linestatus"], aggregates)?
        .order_by([col("l_returnflag").ascending(), col("l_linestatus").ascending()], None)
}

/// Q3: the ten orders of the highest value that had not been shipped.
fn shipping_priority<B: Backend>(
    Tables { lineitem, orders, customer }: &Tables<B>,
) -> Result<Table<B>> {
    let (day, revenue) = (date(1995, 3, 15), col("l_extendedprice") * (1 - col("l_discount")));
    let customers = customer.filter(col("c_mktsegment").eq("BUILDING"))?;
    let orders = orders.filter(col("o_orderdate").lt(day.clone()))?.join(
        &customers,
        [("o_custkey", "c_custkey")],
        Join::Semi,
    )?;
    lineitem
        .filter(col("l_shipdate").gt(day))?
        .select(["l_orderkey", "l_extendedprice", "l_discount"])?
        .join(&orders, [("l_orderkey", "o_orderkey")], Join::Inner)?
        .group_by(["l_orderkey", "o_orderdate", "o_shippriority"], [("revenue", revenue.sum())])?
        .order_by([col("revenue").descending(), col("o_orderdate").ascending()], Some(10))?
        .select(["l_orderkey", "revenue", "o_orderdate", "o_shippriority"])
}

/// Q6: what dropping some discounts would have earned in a year.
fn revenue_change<B: Backend>(Tables { lineitem, .. }: &Tables<B>) -> Result<Table<B>> {
    let (shipped, discount) = (col("l_shipdate"), col("l_discount"));
    lineitem
        .filter(shipped.ge(date(1994, 1, 1)) & shipped.lt(date(1995, 1, 1)))?
        .filter(discount.between(0.05, 0.07) & col("l_quantity").lt(24))?
        .aggregate([("revenue", (col("l_extendedprice") * discount).sum())])
}
