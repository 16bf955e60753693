//! All that the rest of `ext` needs from the machine, beyond the language.
//!
//! A kernel's side of `ext` uses only this file and the language's public names. So to build it on another
//! implementation of the language, replace this file.

// These tell the checker of an access. They do nothing on a GPU.
pub(super) use crate::arch::{Access, check_index, observe, observe_bytes};

// These are single instructions, or hints to the compiler.
pub(super) use crate::arch::float::maximum_f32;
pub(super) use crate::arch::{
    barrier_any, copy_async, f16_to_f32, f32_to_bf16, f32_to_bf16_pair, f32_to_f16,
    f32_to_f16_pair, in_global_memory, load_streaming, match_byte, opaque, prefetch, shared_add,
    shared_max, shared_raise, shared_set_if_zero, store_vector,
};

// The language has the same shuffles, but only for four types.
pub(super) use crate::arch::Shuffle;
pub(super) use crate::warp::shuffle_words;

// The language gives the same memory, but as a raw pointer, through which the checker sees nothing.
pub(super) use crate::arch::dynamic_shared;

// This one needs the compiler's help, since a `static` cannot be generic.
pub(super) use crate::arch::shared_slot;
