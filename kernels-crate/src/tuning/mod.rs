//! The numbers that were chosen for speed, and what each of them trades.
//!
//! They were measured on sm_90. A multiprocessor there has 65,536 registers, room for 2,048 threads, and 228 KiB
//! of shared memory. Asking for more blocks on one leaves each thread fewer registers, so each count of blocks
//! here is the most that spills none. What depends on the card, such as its number of multiprocessors, is an
//! argument of a kernel's `config`, which may be a whole [`Card`](card::Card).
//!
//! No number changes the bits of a result, unless it is marked **fixes bits**.

pub mod card;
pub mod custom;
pub mod expression;
pub mod histogram;
pub mod indexing;
pub mod map;
pub mod matmul;
pub mod merge;
pub mod quantile;
pub mod random;
pub mod reduce;
pub mod runs;
pub mod sample;
pub mod scan;
pub mod search;
pub mod select;
pub mod softmax;
pub mod sort;
pub mod strided;
pub mod tables;
pub mod tasks;
pub mod top_k;
pub mod transpose;
