//! The C function of each operation. The modules match those of the shared crate.

mod aggregates;
mod compactions;
mod histogram;
mod indexing;
mod matmul;
mod orders;
mod random;
mod sample;
