#![doc = include_str!("../../../docs/arrow.md")]

mod decimal;
mod dictionary;
mod error;
mod expr;
mod literal;
mod operations;
mod resolve;
mod series;
mod steps;
mod table;
mod transfer;

pub use error::{Error, Result};
pub use expr::{Aggregate, Binary, Expr, SortKey, col, count_rows, lit};
pub use literal::{Literal, date};
pub use series::Series;
pub use steps::Named;
pub use table::Table;
pub use warpwright::table::{Join, Running};
