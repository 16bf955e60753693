//! The primitives, a module for each family, and the promises that they all share.

pub mod axes;
pub mod float_order;
pub mod golden;
pub mod histograms;
pub mod large;
pub mod large_rows;
pub mod large_sorts;
pub mod maps;
pub mod matrices;
pub mod operators;
pub mod permutations;
pub mod products;
pub mod properties;
pub mod quantiles;
pub mod random;
pub mod reductions;
pub mod runs;
pub mod sampling;
pub mod scans;
pub mod searches;
pub mod segments;
pub mod selections;
pub mod softmax;
pub mod sorts;
pub mod top_k;

pub fn register(suite: &mut crate::support::Suite) {
    axes::register(suite);
    float_order::register(suite);
    golden::register(suite);
    histograms::register(suite);
    large::register(suite);
    large_rows::register(suite);
    large_sorts::register(suite);
    maps::register(suite);
    matrices::register(suite);
    operators::register(suite);
    permutations::register(suite);
    products::register(suite);
    properties::register(suite);
    quantiles::register(suite);
    random::register(suite);
    reductions::register(suite);
    runs::register(suite);
    sampling::register(suite);
    scans::register(suite);
    searches::register(suite);
    segments::register(suite);
    selections::register(suite);
    softmax::register(suite);
    sorts::register(suite);
    top_k::register(suite);
}
