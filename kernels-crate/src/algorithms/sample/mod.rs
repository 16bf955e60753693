//! Draws a token from each row of logits, without sorting the row.
//!
//! A token's *score* is its logit after the mask and the penalties. Its *mass* is `exp((score - best) / temperature)`
//! in fixed point, so that masses have the same sum in any order. Top-k, top-p and min-p each keep a prefix of the
//! tokens in order of score, so what they keep is always the tokens above some *floor*.
//!
//! 1. [`history`] works out the scores of the tokens that each row has seen, if there are penalties.
//! 2. [`spans`] reads the logits once, with the whole grid. It leaves the best score and the mass of each span of
//!    512 tokens, and the best score of each group of 16, which is the group's *leader*.
//! 3. [`draw`] gives each row a block, which reads only the groups whose leaders reach a floor. It draws a token by
//!    mass, and then checks that top-p keeps it. If not, that token is the floor of the next draw.
//! 4. [`log_probs`] writes the likeliest tokens, if they are wanted.
//!
//! Every row takes these same steps, whatever the size of its batch.

pub mod draw;
pub mod history;
mod input;
pub mod log_probs;
mod row;
mod search;
mod select;
pub mod settings;
pub mod spans;

pub use input::{FloatType, Input};
pub use row::{Logits, MAX_VOCABULARY};

use cuda_device::ext::SliceMut;

/// The id that stands for no token. It is -1 in a signed type.
const NO_TOKEN: u64 = u64::MAX;

/// An output of token ids, of either width.
#[repr(C)]
pub struct TokenIds {
    /// The ids as 32-bit words.
    pub words: SliceMut<u32>,
    /// Whether each id has two words.
    pub are_wide: bool,
}

impl TokenIds {
    /// # Safety
    /// There is such a `place`, and no other thread uses it.
    #[inline(always)]
    unsafe fn write(&self, place: usize, id: u64) {
        let words = self.words.region();
        // SAFETY: the caller vouches for the place, and wide ids are aligned for their own type.
        unsafe {
            if self.are_wide {
                words.cast().write(place, id)
            } else {
                words.write(place, id as u32)
            }
        }
    }
}
