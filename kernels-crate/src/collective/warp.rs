//! Collectives of one warp. Shuffles pass values from register to register, so these functions need
//! no shared memory and no barrier.

use super::{Combine, Monoid, Prefix, Scanned};
use bytemuck::Pod;
use cuda_device::ext::{shuffle_down_value, shuffle_up_value, shuffle_value, shuffle_xor_value};
use cuda_device::warp;

/// Combines the values of the first `lanes` lanes, in lane order. Exactly those lanes must call it.
/// Lane 0 gets the total, and the other lanes get partial results.
///
/// At each step, a lane combines its total with that of a higher lane. The distance between the two
/// lanes doubles from step to step.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn sum_lanes(mut out: DisjointSlice<u32>) {
///     *out.get_mut(thread::index_1d()).unwrap() = warp::reduce(thread::threadIdx_x(), 32, |a, b| a + b);
/// }
///
/// let mut sums = vec![0; 32];
/// sum_lanes(&Executor::new().checked(), LaunchConfig::new(1, 32), &mut sums)?;
/// assert_eq!(sums[0], (0..32).sum());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn reduce<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    let mask = mask(lanes);
    for step in 0..5 {
        let distance = 1 << step;
        if distance < lanes {
            let neighbour = shuffle_down_value(mask, value, distance);
            // If `lanes` is a power of two, the check is not needed: a lane that reads past the end
            // never contributes to lane 0's total.
            if lanes.is_power_of_two() || warp::lane_id() + distance < lanes {
                value = combine(value, neighbour);
            }
        }
    }
    value
}

/// Reduces each team of `lanes` adjacent lanes, and leaves its total in its first lane. `lanes` is rounded up to a power
/// of two, and the whole warp must call it. The steps stay a loop, so `combine` is compiled only once.
#[inline(always)]
#[track_caller]
pub(crate) fn reduce_teams<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    let mut distance = 1;
    while distance < lanes {
        value = combine(value, shuffle_down_value(u32::MAX, value, distance));
        distance *= 2;
    }
    value
}

/// Reduces each group of `lanes` adjacent lanes, and gives every lane its group's total. `lanes` is
/// a power of two, and the whole warp must call it.
///
/// This is a butterfly reduction: at step `i`, a lane exchanges totals with the lane whose number
/// differs from its own in bit `i`.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn sum_fours(mut out: DisjointSlice<u32>) {
///     *out.get_mut(thread::index_1d()).unwrap() = warp::all_reduce(thread::threadIdx_x(), 4, |a, b| a + b);
/// }
///
/// let mut sums = vec![0; 32];
/// sum_fours(&Executor::new().checked(), LaunchConfig::new(1, 32), &mut sums)?;
/// assert_eq!(sums[..8], [6, 6, 6, 6, 22, 22, 22, 22]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn all_reduce<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..5 {
        if 1 << step < lanes {
            value = exchange([value, value], 1 << step, &combine);
        }
    }
    value
}

/// Reduces several rows of 32 values to one total, in row-major order and as a balanced tree. Each
/// lane passes its own value from each row, and gets the total. The whole warp must call it. The
/// number of rows is a constant power of two, up to 32, and `rows` is overwritten.
///
/// Reducing each row separately would take five shuffles a row. Instead, at each step two lanes
/// divide their rows between them. A lane then holds half as many totals, and each total covers
/// twice as many values.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn sum_two_rows(input: &[u32], mut out: DisjointSlice<u32>) {
///     let lane = thread::threadIdx_x() as usize;
///     let mut rows = [input[lane], input[32 + lane]];
///     *out.get_mut(thread::index_1d()).unwrap() = warp::reduce_rows(&mut rows, |a, b| a + b);
/// }
///
/// let input: Vec<u32> = (0..64).collect();
/// let mut sums = vec![0; 32];
/// sum_two_rows(&Executor::new().checked(), LaunchConfig::new(1, 32), &input, &mut sums)?;
/// assert_eq!(sums, [2016; 32]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn reduce_rows<T: Pod>(rows: &mut [T], combine: impl Fn(T, T) -> T) -> T {
    assert!(rows.len().is_power_of_two() && rows.len() <= 32);
    for step in 0..5 {
        let pairs = rows.len() >> (step + 1);
        for pair in 0..pairs {
            rows[pair] = exchange([rows[2 * pair], rows[2 * pair + 1]], 1 << step, &combine);
        }
        if pairs == 0 {
            rows[0] = exchange([rows[0], rows[0]], 1 << step, &combine);
        }
    }
    // Each lane now holds the total of row `lane % rows.len()`, so it remains to combine the rows.
    all_reduce(rows[0], rows.len() as u32, combine)
}

/// [`reduce_rows`] of four rows, for each team of `lanes` adjacent lanes. `lanes` is a power of two, and at least 4.
#[inline(always)]
#[track_caller]
pub(crate) fn reduce_four_rows<T: Pod>(
    [a, b, c, d]: [T; 4],
    lanes: u32,
    combine: impl Fn(T, T) -> T,
) -> T {
    let halves = [exchange([a, b], 1, &combine), exchange([c, d], 1, &combine)];
    let mut total = exchange(halves, 2, &combine);
    // Each lane now has a part of row `lane % 4`. The longer distances finish the rows, and then 1 and 2 join them.
    for &distance in &[4, 8, 16, 1, 2] {
        if distance < lanes {
            total = exchange([total, total], distance, &combine);
        }
    }
    total
}

/// Takes one step of a butterfly, between two lanes that are `distance` apart. The lower lane gets
/// the total of both lanes' `first` values, and the upper lane gets the total of their `second`
/// values.
#[inline(always)]
#[track_caller]
fn exchange<T: Pod>([first, second]: [T; 2], distance: u32, combine: impl Fn(T, T) -> T) -> T {
    let is_upper = warp::lane_id() & distance != 0;
    let (kept, given) = if is_upper { (second, first) } else { (first, second) };
    let received = shuffle_xor_value(u32::MAX, given, distance);
    let (earlier, later) = if is_upper { (received, kept) } else { (kept, received) };
    combine(earlier, later)
}

/// Scans the warp in the order of a balanced tree. Returns this lane's [`Prefix`], and the total of
/// the warp's values. The whole warp must call it.
///
/// `member` is the lane's number. To scan smaller groups of lanes separately, pass only the low
/// bits of that number.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::{Monoid, warp};
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn running_sums(mut out: DisjointSlice<f32>) {
///     let sum = Monoid { identity: 0.0, combine: |a: f32, b: f32| a + b, is_exact: false };
///     let (prefix, _total) = warp::prefix(0.5, thread::threadIdx_x(), sum);
///     *out.get_mut(thread::index_1d()).unwrap() = prefix.apply(0.5);
/// }
///
/// let mut sums = vec![0.0; 32];
/// running_sums(&Executor::new().checked(), LaunchConfig::new(1, 32), &mut sums)?;
/// assert_eq!(sums[..4], [0.5, 1.0, 1.5, 2.0]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn prefix<T: Pod, F: Combine<T>>(
    value: T,
    member: u32,
    monoid: Monoid<T, F>,
) -> (Prefix<T, F, 5>, T) {
    Prefix::climb(monoid, member, value, |level, total| {
        shuffle_xor_value(u32::MAX, total, 1 << level)
    })
}

/// Returns the total of the values up to and including this lane's. Exactly the first `lanes` lanes
/// must call it.
///
/// This is the Kogge-Stone scan: each step doubles the number of values that a lane's total covers.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn running_sums(mut out: DisjointSlice<u32>) {
///     *out.get_mut(thread::index_1d()).unwrap() = warp::inclusive_scan(thread::threadIdx_x(), 32, |a, b| a + b);
/// }
///
/// let mut sums = vec![0; 32];
/// running_sums(&Executor::new().checked(), LaunchConfig::new(1, 32), &mut sums)?;
/// assert_eq!(sums[..5], [0, 1, 3, 6, 10]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn inclusive_scan<T: Pod>(mut value: T, lanes: u32, combine: impl Fn(T, T) -> T) -> T {
    for step in 0..5 {
        let earlier = shuffle_up_value(mask(lanes), value, 1 << step);
        if warp::lane_id() >= 1 << step {
            value = combine(earlier, value);
        }
    }
    value
}

/// Returns the total of the earlier lanes' values, and the total of all lanes' values. Exactly the
/// first `lanes` lanes must call it.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1))]
/// fn offsets(mut out: DisjointSlice<[u32; 2]>) {
///     let scanned = warp::exclusive_scan(3, 32, 0, |a, b| a + b);
///     *out.get_mut(thread::index_1d()).unwrap() = [scanned.before, scanned.total];
/// }
///
/// let mut found = vec![[0; 2]; 32];
/// offsets(&Executor::new().checked(), LaunchConfig::new(1, 32), &mut found)?;
/// assert_eq!(found[..3], [[0, 96], [3, 96], [6, 96]]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn exclusive_scan<T: Pod>(
    value: T,
    lanes: u32,
    identity: T,
    combine: impl Fn(T, T) -> T,
) -> Scanned<T> {
    let inclusive = inclusive_scan(value, lanes, combine);
    let earlier = shuffle_up_value(mask(lanes), inclusive, 1);
    let before = if warp::lane_id() == 0 { identity } else { earlier };
    Scanned { before, total: shuffle_value(mask(lanes), inclusive, lanes - 1) }
}

/// Returns this warp's number within its block, which must consist of whole warps.
///
/// The shuffle proves to `ptxas` that the number is the same in all lanes. Values derived from it
/// can then live in uniform registers, and a branch on it is known not to diverge.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract, thread};
/// use warpwright_kernels::collective::warp;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (64, 1, 1))]
/// fn warp_numbers(mut out: DisjointSlice<u32>) {
///     *out.get_mut(thread::index_1d()).unwrap() = warp::number();
/// }
///
/// let mut numbers = vec![9; 64];
/// warp_numbers(&Executor::new().checked(), LaunchConfig::new(1, 64), &mut numbers)?;
/// assert_eq!(numbers[30..34], [0, 0, 1, 1]);
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
#[inline(always)]
#[track_caller]
pub fn number() -> u32 {
    warp::shuffle(warp::warp_id(), 0) % 32
}

/// This warp's [`number`] among all warps of a grid whose blocks have this many `threads`.
#[inline(always)]
#[track_caller]
pub(crate) fn number_in_grid(threads: usize) -> usize {
    cuda_device::thread::blockIdx_x() as usize * (threads / 32) + number() as usize
}

/// The member mask of the first `lanes` lanes.
#[inline(always)]
#[track_caller]
fn mask(lanes: u32) -> u32 {
    assert!((1..=32).contains(&lanes), "a warp has from 1 to 32 lanes");
    u32::MAX >> (32 - lanes)
}
