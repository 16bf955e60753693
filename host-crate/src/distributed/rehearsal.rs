//! The kernels that only calls across ranks have, for [`preload`](crate::Device::preload).
//!
//! A rehearsal has no other ranks, so it cannot make those calls. It picks their instances here.

use super::scan::scans_as_f32;
use crate::op::Operator;
use crate::{Backend, Element};
use warpwright_kernels::algorithms::pieces;

/// Picks the kernel that finishes a scan of `T`s.
pub(crate) fn scan<T: Element, O: Operator<T>, B: Backend>(operator: O) {
    fn pick<U: Element, O: Operator<U>, B: Backend>(_: O) {
        let _picked = pieces::add_earlier_subtrees::<O::Aggregate, O::Operand, B>();
    }
    if const { scans_as_f32::<T, O>() } {
        pick::<f32, _, B>(operator.on::<f32>());
    } else {
        pick::<O::Output, _, B>(operator.on::<O::Output>());
    }
}

/// Picks the kernel with which sorts and quantiles of `K`s find the key at a position.
pub(crate) fn selection<K: Element, B: Backend>() {
    let _picked = pieces::count_up_to::<K::Bits, B>();
}
