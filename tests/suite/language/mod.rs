//! The kernel language, the collectives, the CPU executor and its checker.

pub mod basics;
pub mod checker;
pub mod collectives;
pub mod diagnostics;
pub mod executor;
pub mod indices;
pub mod modules;
pub mod orders;
pub mod packed;

pub fn register(suite: &mut crate::support::Suite) {
    basics::register(suite);
    checker::register(suite);
    collectives::register(suite);
    diagnostics::register(suite);
    executor::register(suite);
    indices::register(suite);
    modules::register(suite);
    orders::register(suite);
    packed::register(suite);
}
