//! Draws each row's token, by rejection.
//!
//! Top-p keeps a token if the tokens ahead of it have less than a share `p` of the mass. That is cheap to check for one
//! token, so the block draws first and checks afterwards. A token that fails is behind all that are kept, so the next
//! draw is only among those ahead of it. Kept tokens keep their proportions, and about `1 + ln(1 / p)` draws are made.

use super::row::{Key, Logits, Row, Weigher};
use super::search::{Search, THREADS};
use super::spans::Summary;
use super::{NO_TOKEN, TokenIds};
use crate::algorithms::random::philox;
use crate::array::Fault;
use crate::collective::{Scanned, thread_afresh};
use crate::element::Real;
use crate::math;
use crate::tuning::sample::{ROW_BLOCKS, SPAN};
use cuda_device::ext::{LaunchConfig, handle};
use cuda_device::{kernel, launch_bounds, launch_contract, thread};

/// The third word of the generator's counter. No [`Distribution`](crate::random::Distribution) has this one.
const SEQUENCE: u32 = 3;

/// The launch of [`draw_tokens`], and of [`top_log_probs`](super::log_probs::top_log_probs): a block for each row.
pub fn config(rows: usize) -> LaunchConfig {
    LaunchConfig::new(rows, THREADS)
}

/// Writes a token for each row.
///
/// # Safety
/// The summary is that of these logits, the launch is the [`config`] of their rows, and `out` has an id for each.
#[kernel]
#[handle]
#[launch_bounds(THREADS, ROW_BLOCKS)]
#[launch_contract(domain = 1, block = (THREADS, 1, 1))]
pub unsafe fn draw_tokens(logits: Logits, summary: Summary, out: TokenIds) {
    let row = logits.row(thread::blockIdx_x() as usize);
    let has_good_settings = logits.settings.are_good(row.number);
    // SAFETY: the summary is the right one, and every branch below is taken by the whole block.
    let mut search = unsafe { Search::new(row, &summary) };
    let best = search.best_span();

    // A bad penalty can leave a row with no token, so the settings come first. A row beyond the count has none to check.
    let token = if !has_good_settings && row.len > 0 {
        logits.layout.status().report(Fault::BadSetting);
        NO_TOKEN
    } else if !best.score().is_finite() {
        NO_TOKEN
    } else if row.temperature() == 0.0 {
        let token = best.token() * SPAN as u32 + thread_afresh();
        search.highest(Key::new(row.score(token), token)).token().into()
    } else {
        draw_kept(&mut search, best).token().into()
    };
    if thread_afresh() == 0 {
        // SAFETY: each row has a place, and one thread writes it.
        unsafe { out.write(row.number, token) };
    }
}

/// Draws from the tokens that top-k, top-p and min-p keep. `best` has the row's best score, which is finite.
#[inline(always)]
fn draw_kept(search: &mut Search, best: Key) -> Key {
    let (row, settings) = (search.row, &search.row.logits.settings);
    let weigher = Weigher::new(best.score(), row.temperature());

    // Top-k sets the first floor.
    let (mut floor, mass) = match row.top_k() {
        Some(k) => {
            let floor = search.floor_of_top(k, best);
            (floor, search.weigh_from(floor, weigher))
        }
        None => (Key::ALL_POSSIBLE, search.weigh_all(weigher)),
    };
    let mut piles = Masses::new(search, mass);

    // Top-p takes its share of what top-k kept. The best token has no mass ahead of it, so it is always kept.
    let top_p = settings.top_p.get(row.number);
    let most_ahead = ((piles.scanned.total as f64 * f64::from(top_p)) as u64).max(1);

    // Min-p sets a floor too. The first round only raises the floor to that, if it is higher.
    let min_p_floor = min_p_floor(row, best);
    let mut round = 0;
    loop {
        if floor < min_p_floor {
            floor = min_p_floor;
        } else {
            let drawn = draw_from(search, floor, weigher, piles, roll_dice(row, round));
            if top_p == 1.0 {
                return drawn;
            }
            (floor, round) = (Key(drawn.0 + 1), round + 1);
        }
        let mass = search.weigh_from(floor, weigher);
        piles = Masses::new(search, mass);
        if round > 0 && piles.scanned.total < most_ahead {
            // Top-p keeps the token that was drawn, which lies just under the floor.
            return Key(floor.0 - 1);
        }
    }
}

/// The floor of the tokens that are at least `min_p` times as likely as the `best`.
#[inline(always)]
fn min_p_floor(row: Row, best: Key) -> Key {
    let min_p = row.logits.settings.min_p.get(row.number);
    Key::floor_at(match min_p >= f32::MIN_POSITIVE {
        true => row.temperature().fused(math::ln(min_p), best.score()),
        false => f32::NEG_INFINITY,
    })
}

/// The random bits of one of a row's draws.
#[inline(always)]
fn roll_dice(row: Row, round: u32) -> [u64; 2] {
    let (settings, number) = (&row.logits.settings, row.number);
    let [low, high] = bytemuck::cast(settings.offset.get(number));
    bytemuck::cast(philox([low, high, SEQUENCE, round], bytemuck::cast(settings.seed_of(number))))
}

/// Draws a token that reaches `floor`, in proportion to its mass. One die picks one of the `piles`, and the other a
/// token in that pile. The piles have the masses from that floor, and not all are empty.
#[inline(always)]
fn draw_from(
    search: &mut Search,
    floor: Key,
    weigher: Weigher,
    piles: Masses,
    dice: [u64; 2],
) -> Key {
    let (row, thread) = (search.row, thread_afresh());
    // SAFETY: the piles have some mass, so the die lands in just one.
    let pile = unsafe { search.broadcast(piles.landing(dice[0]).map(|_| thread.into())) } as u32;

    // Each thread takes one token from each span of the pile.
    let own_tokens = || (pile * SPAN as u32 + thread..row.len).step_by(THREADS * SPAN);
    let mass_of = |key: Key| if key >= floor { weigher.mass(key.score()) } else { 0 };
    let (mut last, mut own_mass) = (Key(0), 0);
    for token in own_tokens() {
        last = Key::new(row.score(token), token);
        own_mass += mass_of(last);
    }
    let mut drawn = None;
    if let Some(mut depth) = Masses::new(search, own_mass).landing(dice[1]) {
        // The die has landed on this thread's last token, unless it is on an earlier one.
        for token in own_tokens().take_while(|&token| token != last.token()) {
            let key = Key::new(row.score(token), token);
            if depth < mass_of(key) {
                last = key;
                break;
            }
            depth -= mass_of(key);
        }
        drawn = Some(last.0);
    }
    // SAFETY: a pile has mass only if one of its tokens has, so the die lands in just one thread.
    Key(unsafe { search.broadcast(drawn) })
}

/// A mass in each thread, laid end to end.
#[derive(Clone, Copy)]
struct Masses {
    own: u64,
    scanned: Scanned<u64>,
}

impl Masses {
    #[inline(always)]
    fn new(search: &mut Search, own: u64) -> Self {
        Self { own, scanned: search.scan(own) }
    }

    /// How far into this thread's mass a die of 64 random bits lands, if it lands there.
    #[inline(always)]
    fn landing(self, die: u64) -> Option<u64> {
        let goal = ((u128::from(die) * u128::from(self.scanned.total)) >> 64) as u64;
        Some(goal.wrapping_sub(self.scanned.before)).filter(|&depth| depth < self.own)
    }
}
