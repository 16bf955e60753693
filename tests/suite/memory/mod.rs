//! Buffers, views, counts on the device, and the pipeline.

pub mod buffers;
pub mod counts;
pub mod kinds;
pub mod managed;
pub mod pipeline;

pub fn register(suite: &mut crate::support::Suite) {
    buffers::register(suite);
    counts::register(suite);
    kinds::register(suite);
    managed::register(suite);
    pipeline::register(suite);
}
