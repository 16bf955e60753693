//! A warp's tile of a segment that may start anywhere.

use bytemuck::Pod;
use core::hint::select_unpredictable;
use core::ops::Range;
use cuda_device::ext::{Region, Vector, shuffle_value};
use cuda_device::warp;

/// One lane's share of `32 * ROWS` adjacent vectors of a segment: lane `l` has vector `l` of each row.
///
/// The vectors count from the start of the segment, but a 16-byte access must be aligned in memory. So the warp
/// moves the aligned vectors that the tile overlaps, and each lane cuts its own from two of them. Only at the ends
/// of the segment does it move single elements, and it touches nothing outside.
///
/// ```
/// # use cuda_device::ext::{Executor, LaunchConfig, Region};
/// # use cuda_device::{DisjointSlice, kernel, launch_contract};
/// use warpwright_kernels::collective::WarpTile;
///
/// #[kernel]
/// #[launch_contract(domain = 1, block = (32, 1, 1), requires = (input.len() == 100, out.len() == 100))]
/// unsafe fn copy_the_middle(input: &[u16], out: DisjointSlice<u16>) {
///     // SAFETY: the contract keeps the segment in bounds, and the launch has one warp.
///     unsafe {
///         let tile = WarpTile::<_, 1>::load(Region::from(input), &(3..90), 0, 0);
///         tile.store(Region::from(out), &(3..90), 0);
///     }
/// }
///
/// let (input, mut out) = (vec![7; 100], vec![0; 100]);
/// unsafe { copy_the_middle(&Executor::new(), LaunchConfig::new(1, 32), &input, &mut out) }?;
/// assert_eq!(out, [vec![0; 3], vec![7; 87], vec![0; 10]].concat());
/// # Ok::<(), cuda_device::ext::LaunchError>(())
/// ```
pub struct WarpTile<T, const ROWS: usize> {
    /// This lane's vector in each row.
    pub rows: [Vector<T>; ROWS],
}

impl<T: Pod, const ROWS: usize> WarpTile<T, ROWS> {
    /// The number of elements in a tile, over all its lanes.
    pub const LEN: usize = ROWS * 32 * Vector::<T>::LANES;

    /// Loads the tile that lies `start` elements into a `segment` of `array`, with `padding` past the segment's end.
    ///
    /// # Safety
    /// The whole warp calls it, with the same arguments. The segment lies in the array, `start` is a multiple of
    /// [`LEN`](Self::LEN) within it, and no other warp writes the segment.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn load(array: Region<T>, segment: &Range<usize>, start: usize, padding: T) -> Self {
        let window = Window::new::<ROWS>(array, segment, start);
        let lane = window.lane;
        // All loads are under way before the first wait.
        // SAFETY: the window is of the segment, which no other warp writes.
        let read = |row| unsafe { window.read_whole(row) }.unwrap_or(Vector::from_fn(|_| padding));
        let mut rows: [_; ROWS] = core::array::from_fn(read);
        let mut extra = read(ROWS);
        if window.has_cut_vectors() {
            // SAFETY: as above, and the whole warp gets here.
            let [head, tail] = unsafe { window.read_cut(padding) };
            let patch =
                |row: usize, vector| choose(32 * row as u32 + lane == window.tail(), tail, vector);
            (rows, extra) = (core::array::from_fn(|row| patch(row, rows[row])), patch(ROWS, extra));
            rows[0] = choose(lane == 0 && window.inside.start != 0, head, rows[0]);
        }
        if window.shift != 0 {
            for row in 0..ROWS {
                // The vector after the last lane's is the first lane's in the next row.
                let below = if row + 1 < ROWS { rows[row + 1] } else { extra };
                let offered = choose(lane == 0, below, rows[row]);
                let next = shuffle_value(u32::MAX, offered, (lane + 1) % 32);
                rows[row] = rows[row].shifted_by_elements(next, window.shift);
            }
        }
        Self { rows }
    }

    /// Stores the tile `start` elements into a `segment` of `array`, as far as the segment reaches.
    ///
    /// # Safety
    /// As for [`load`](Self::load), and no other warp reads the segment either.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn store(self, array: Region<T>, segment: &Range<usize>, start: usize) {
        let first = segment.start + start;
        let window = Window::new::<ROWS>(array, &(first..segment.end.min(first + Self::LEN)), 0);
        let lane = window.lane;
        let (mut rows, mut extra) = (self.rows, Vector::ZERO);
        if window.shift != 0 {
            let realigned = |row: usize| {
                // The vector before the first lane's is the last lane's in the row before.
                let own = self.rows[row.min(ROWS - 1)];
                let offered = choose(lane == 31, self.rows[row.saturating_sub(1)], own);
                let previous = shuffle_value(u32::MAX, offered, (lane + 31) % 32);
                previous.shifted_by_elements(own, Vector::<T>::LANES as u32 - window.shift)
            };
            (rows, extra) = (core::array::from_fn(realigned), realigned(ROWS));
        }
        for (row, &vector) in rows.iter().enumerate() {
            // SAFETY: the window is of the segment, which is this warp's. Each lane writes its own vector.
            unsafe { window.write_whole(row, vector) };
        }
        if window.has_cut_vectors() {
            let in_row_of_tail = (0..ROWS)
                .fold(extra, |tail, row| choose(window.tail() / 32 == row as u32, rows[row], tail));
            let head = shuffle_value(u32::MAX, rows[0], 0);
            let tail = shuffle_value(u32::MAX, in_row_of_tail, window.tail() % 32);
            // SAFETY: the segment is this warp's, and each lane writes its own element.
            unsafe { window.write_cut([head, tail]) };
        }
    }
}

/// The aligned vectors that a tile overlaps: its rows, and one more vector if it is not aligned itself.
///
/// The ends of the segment can cut two of them: the first, or *head*, and the *tail*. Those are moved an element to
/// a lane, by the lower and the upper half of the warp.
struct Window<T> {
    array: Region<T>,
    /// The position of the first vector in the array. It wraps below zero where the array starts within that.
    origin: usize,
    /// How many elements the tile starts after the first vector does.
    shift: u32,
    /// The elements that lie in the segment, counted from the origin.
    inside: Range<u32>,
    lane: u32,
}

impl<T: Pod> Window<T> {
    const LANES: u32 = Vector::<T>::LANES as u32;

    #[inline(always)]
    fn new<const ROWS: usize>(array: Region<T>, segment: &Range<usize>, start: usize) -> Self {
        let first = segment.start + start;
        let shift = array.skip(first).misalignment();
        let most = (32 * ROWS as u32 + u32::from(shift != 0)) * Self::LANES;
        let end = (segment.end - first + shift as usize).min(most as usize) as u32;
        let inside = if start == 0 { shift } else { 0 }..end;
        Self {
            array,
            origin: first.wrapping_sub(shift as usize),
            shift,
            inside,
            lane: super::thread_afresh() % 32,
        }
    }

    #[inline(always)]
    fn has_cut_vectors(&self) -> bool {
        !(self.inside.start | self.inside.end).is_multiple_of(Self::LANES)
    }

    /// The number of the vector in which the segment ends.
    #[inline(always)]
    fn tail(&self) -> u32 {
        self.inside.end / Self::LANES
    }

    /// The elements from this lane's vector in `row` on, if all of that vector lies in the segment.
    #[inline(always)]
    fn whole(&self, row: usize) -> Option<Region<T>> {
        let (in_row, row_start) = (self.lane * Self::LANES, 32 * row as u32 * Self::LANES);
        let is_whole = (row > 0 || in_row >= self.inside.start)
            && row_start + in_row < self.tail() * Self::LANES;
        // With the row's start added last, all rows share one address, and each access has a constant offset.
        let position = self.origin.wrapping_add(in_row as usize).wrapping_add(row_start as usize);
        is_whole.then_some(self.array.skip(position))
    }

    /// The position in the array of this lane's element of a cut vector, if it has one in the segment.
    #[inline(always)]
    fn cut_element(&self) -> Option<usize> {
        let (is_of_head, in_vector) = (self.lane < 16, self.lane % 16);
        let offset = if is_of_head { 0 } else { self.tail() * Self::LANES } + in_vector;
        // A vector that is cut at both ends counts as the head.
        let is_cut = if is_of_head {
            self.inside.start != 0
        } else {
            self.tail() != 0 || self.inside.start == 0
        };
        let is_present = is_cut && in_vector < Self::LANES && self.inside.contains(&offset);
        is_present.then_some(self.origin.wrapping_add(offset as usize))
    }

    /// # Safety
    /// For this and the methods below: the elements inside are in the array, and no other warp conflicts.
    #[inline(always)]
    #[track_caller]
    unsafe fn read_whole(&self, row: usize) -> Option<Vector<T>> {
        // SAFETY: the vector is aligned, and all of it is inside.
        self.whole(row).map(|elements| unsafe { elements.read_vector() })
    }

    /// The head and the tail, in every lane.
    #[inline(always)]
    #[track_caller]
    unsafe fn read_cut(&self, padding: T) -> [Vector<T>; 2] {
        // SAFETY: the element is inside.
        let element =
            self.cut_element().map_or(padding, |position| unsafe { self.array.read(position) });
        // Each lane puts its element in place among zeros, and a reduction by OR merges those of a half.
        let words: [u32; 4] = bytemuck::cast(Vector::with_only(self.lane % 16, element));
        [self.lane < 16, self.lane >= 16].map(|is_of_half| {
            bytemuck::cast(
                words.map(|word| warp::redux_sync_or(u32::MAX, if is_of_half { word } else { 0 })),
            )
        })
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn write_whole(&self, row: usize, vector: Vector<T>) {
        if let Some(elements) = self.whole(row) {
            // SAFETY: the vector is aligned, and all of it is inside.
            unsafe { elements.write_vector(vector) };
        }
    }

    #[inline(always)]
    #[track_caller]
    unsafe fn write_cut(&self, [head, tail]: [Vector<T>; 2]) {
        if let Some(position) = self.cut_element() {
            let vector = choose(self.lane < 16, head, tail);
            // SAFETY: the element is inside, and is this lane's alone.
            unsafe {
                self.array.write(
                    position,
                    vector.shifted_by_elements(Vector::ZERO, self.lane % 16).get(0),
                )
            };
        }
    }
}

/// A choice between two vectors, word by word. An `if` would choose between their addresses, and so move both
/// from registers to local memory.
#[inline(always)]
fn choose<T: Pod>(condition: bool, if_true: Vector<T>, if_false: Vector<T>) -> Vector<T> {
    let [if_true, if_false]: [[u32; 4]; 2] = [bytemuck::cast(if_true), bytemuck::cast(if_false)];
    bytemuck::cast::<[u32; 4], _>(core::array::from_fn(|i| {
        select_unpredictable(condition, if_true[i], if_false[i])
    }))
}
