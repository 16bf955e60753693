//! The columns of `tpchgen`'s tables that the queries read.

use anyhow::Result;
use arrow::array::{Array, AsArray, DictionaryArray, RecordBatch};
use arrow::datatypes::UInt8Type;
use arrow::error::ArrowError;
use rayon::prelude::*;
use std::sync::Arc;
use tpchgen::generators::{CustomerGenerator, LineItemGenerator, OrderGenerator};
use tpchgen_arrow::{CustomerArrow, LineItemArrow, OrderArrow};
use warpwright::{Backend, Device};
use warpwright_arrow::Table;

pub struct Tables<B: Backend> {
    pub lineitem: Table<B>,
    pub orders: Table<B>,
    pub customer: Table<B>,
}

impl<B: Backend> Tables<B> {
    /// At a `scale` of 1, `lineitem` has six million rows.
    pub fn generate(device: &Device<B>, scale: f64) -> Result<Self> {
        let of_lineitem = [
            "l_orderkey",
            "l_quantity",
            "l_extendedprice",
            "l_discount",
            "l_tax",
            "l_returnflag",
            "l_linestatus",
            "l_shipdate",
        ];
        let of_orders = ["o_orderkey", "o_custkey", "o_orderdate", "o_shippriority"];
        Ok(Self {
            lineitem: upload(device, &of_lineitem, |part| {
                LineItemArrow::new(LineItemGenerator::new(scale, part, PARTS))
            })?,
            orders: upload(device, &of_orders, |part| {
                OrderArrow::new(OrderGenerator::new(scale, part, PARTS))
            })?,
            customer: upload(device, &["c_custkey", "c_mktsegment"], |part| {
                CustomerArrow::new(CustomerGenerator::new(scale, part, PARTS))
            })?,
        })
    }
}

/// Each table is generated in so many parts, side by side.
const PARTS: i32 = 32;

fn upload<B: Backend, Batches>(
    device: &Device<B>,
    names: &[&str],
    part: impl Fn(i32) -> Batches + Sync,
) -> Result<Table<B>>
where
    Batches: Iterator<Item = Result<RecordBatch, ArrowError>>,
{
    let batches = (1..=PARTS)
        .into_par_iter()
        .flat_map_iter(|number| part(number).map(|batch| encoded(&batch?, names)));
    let batches: Vec<_> = batches.collect::<Result<_, _>>()?;
    let first =
        batches.first().ok_or_else(|| anyhow::anyhow!("the scale is too small for any row"))?;
    Ok(Table::from_batches(device, first.schema_ref(), &batches)?)
}

/// Some columns of a batch, with its strings in dictionaries.
fn encoded(batch: &RecordBatch, names: &[&str]) -> Result<RecordBatch, ArrowError> {
    RecordBatch::try_from_iter(names.iter().map(|&name| match batch[name].as_string_view_opt() {
        Some(strings) => {
            (name, Arc::new(DictionaryArray::<UInt8Type>::from_iter(strings)) as Arc<dyn Array>)
        }
        None => (name, batch[name].clone()),
    }))
}
