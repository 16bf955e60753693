//! A module for each family of primitives: its typed methods, and its one plan.
//!
//! A plan allocates the scratch and makes the launches. It is not generic. It takes [descriptions](crate::array) of
//! its arrays and handles to instances of its kernels, so it is compiled once, in this crate.
//!
//! A typed method only describes its arguments and picks the instances. The plan trusts it to pick those for the
//! types of its arrays, which is why plans are `unsafe`.

mod by_key;
pub(crate) mod expansion;
pub mod expression;
pub mod histogram;
pub mod indexing;
pub(crate) mod map;
pub mod map_with;
pub(crate) mod matmul;
mod matrix;
mod merge;
pub mod op;
pub(crate) mod permute;
pub mod quantile;
pub mod random;
mod rearrange;
pub(crate) mod reduce;
mod runs;
pub mod sample;
mod scan;
mod schedule;
pub mod search;
pub mod select;
pub mod softmax;
pub mod sort;
mod statistics;
pub mod top_k;
