//! Which threads take which span.
//!
//! A *team* holds one span in its registers. It is a warp, or for a short segment only some of its lanes. All teams
//! of one launch have the same size. Rows have one length, so one size suits them all. Ragged segments are first
//! [listed by length](crate::algorithms::schedule), and each [`LengthClass`] then has a launch of its own. So no
//! team ever holds more than a span, however the lengths are distributed.

use super::normaliser::{InverseTemperature, is_usable_temperature};
use crate::algorithms::schedule::{Limits, ListPlace, are_offsets_good};
use crate::array::{Fault, Layout, Segments, Shape};
use crate::element::{Real, convert};
use crate::tuning::softmax::{
    JOINED_LEVELS, LEAD_BYTES, MOST_SPANS, RAGGED_TEAMS, SHORT_LOADS, SPAN, THREADS,
};
use cuda_device::ext::{LaunchConfig, Slice};
use cuda_device::{thread, warp};

/// The segments that one launch takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum LengthClass {
    /// Rows that fit in a block, or the ragged segments that are on no list.
    Short,
    /// The ragged segments on the first list, which take part of a warp each.
    PartOfWarp,
    /// The ragged segments on the second list, which take a warp each.
    WholeWarp,
    /// Segments whose spans meet through global memory.
    Long,
}

impl LengthClass {
    /// The classes that the segments of `shape` can fall into.
    pub fn all_in(shape: Shape) -> &'static [Self] {
        match shape.is_ragged() {
            true if shape.along > SPAN => {
                &[Self::Short, Self::PartOfWarp, Self::WholeWarp, Self::Long]
            }
            true => &[Self::Short, Self::PartOfWarp, Self::WholeWarp],
            false if shape.along > MOST_SPANS * SPAN => &[Self::Long],
            false => &[Self::Short],
        }
    }

    /// The number of the schedule's list that holds this class, if a list of medium segments does.
    fn list(self) -> Option<usize> {
        match self {
            Self::PartOfWarp => Some(0),
            Self::WholeWarp => Some(1),
            Self::Short | Self::Long => None,
        }
    }
}

/// The longest ragged segment of each class, for elements of `size` bytes.
pub fn limits(size: usize) -> Limits {
    let [short, medium] = RAGGED_TEAMS.map(|lanes| lanes * held_by_lane(size));
    Limits { short, medium: [medium, SPAN] }
}

/// The elements that a lane holds in a team of less than a warp.
fn held_by_lane(size: usize) -> usize {
    SHORT_LOADS * 16 / size
}

/// The teams of one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Teams {
    limits: Limits,
    /// The list of the class, which short segments and rows do not use.
    list: ListPlace,
    /// How many elements ahead of its own a team asks the cache for.
    pub(super) lead: usize,
    /// The lanes in a team: a power of two.
    pub(super) lanes: u32,
    /// The spans in each row. It is 1 for ragged segments.
    pub(super) spans_in_row: u32,
    class: LengthClass,
    /// Whether no lane has more than [`SHORT_LOADS`] vectors of a span.
    pub are_short: bool,
}

impl Teams {
    /// The teams for one `class` of the segments of `shape`, whose elements have `size` bytes, on a device with
    /// this many `processors`.
    pub fn new(shape: Shape, class: LengthClass, size: usize, processors: usize) -> Self {
        let limits = limits(size);
        let longest = match class {
            _ if !shape.is_ragged() => shape.along,
            LengthClass::Short => limits.short,
            LengthClass::PartOfWarp => limits.medium[0],
            LengthClass::WholeWarp | LengthClass::Long => SPAN,
        };
        // What lies ahead of a ragged segment of one span may well belong to another launch.
        let is_scattered = shape.is_ragged() && class != LengthClass::Long;
        Self {
            limits,
            list: match class.list() {
                Some(list) => ListPlace::new(limits, shape, list),
                None => ListPlace::of_tiles(limits, shape),
            },
            lead: if is_scattered { 0 } else { processors * LEAD_BYTES / size },
            lanes: longest.div_ceil(held_by_lane(size)).min(32).next_power_of_two() as u32,
            spans_in_row: longest.div_ceil(SPAN) as u32,
            class,
            are_short: longest <= 32 * held_by_lane(size),
        }
    }

    /// The launch that has a team for each span that the class can have.
    pub fn config(&self, shape: Shape) -> LaunchConfig {
        let spans = match self.class.list() {
            Some(list) => self.limits.most_listed(shape, list),
            None if self.class == LengthClass::Long => self.normalisers(shape, 0),
            None if self.spans_in_row > 1 => {
                return LaunchConfig::new(shape.outer, 32 * self.spans_in_row as usize);
            }
            None => shape.outer,
        };
        LaunchConfig::covering(spans * self.lanes as usize, THREADS)
    }

    /// The slots for the normalisers of long segments, at this `height` above the spans in their trees.
    ///
    /// The nodes of rows lie side by side. The host cannot count those of ragged segments, so each of them takes
    /// the slot of its first span.
    pub fn normalisers(&self, shape: Shape, height: u32) -> usize {
        match shape.is_ragged() {
            true => self.limits.most_tiles(shape, SPAN),
            false => shape.outer * nodes_above(self.spans_in_row as usize, height),
        }
    }

    /// The launch of a join that writes this many `normalisers`: a warp for each.
    pub fn join_config(normalisers: usize) -> LaunchConfig {
        LaunchConfig::covering(32 * normalisers, THREADS)
    }
}

/// How many nodes a tree over this many `spans` has at `height`.
#[inline(always)]
fn nodes_above(spans: usize, height: u32) -> usize {
    (spans + ((1 << height) - 1)) >> height
}

/// What every kernel of a softmax is told.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Problem {
    /// The segments.
    pub layout: Layout,
    /// The lists that the schedule made of them, for these [`limits`] and tiles of one span.
    pub lists: Slice<u64>,
    /// The teams of this launch.
    pub teams: Teams,
    /// A temperature for each segment, if they have their own.
    pub temperatures: Option<Slice<f32>>,
    /// One over the temperature of all segments, if they do not.
    pub shared_inverse: f64,
    /// Whether the layout has offsets or a count. With this one test, plain rows skip all the work for those.
    pub depends_on_device: bool,
}

/// Where a span lies.
#[derive(Clone, Copy)]
pub(super) struct SpanPlace {
    /// The number of its segment.
    pub segment: usize,
    /// The position in the array of its first element.
    pub start: usize,
    /// Its length, which is 0 for a team with nothing to do.
    pub len: u32,
    /// For a long segment, the slot of the root of its tree.
    pub root: usize,
}

impl SpanPlace {
    /// The part of the span that lies among the first `count` elements of the array.
    #[inline(always)]
    fn cut_at(self, count: usize) -> Self {
        Self { len: count.saturating_sub(self.start).min(self.len as usize) as u32, ..self }
    }
}

/// The normalisers that one warp joins.
pub(super) struct Children {
    /// The number of their segment.
    pub segment: usize,
    first_slot: usize,
    /// How many slots apart they lie.
    stride: usize,
    /// How many the segment has from the first on.
    left: usize,
}

impl Children {
    /// The slot of child number `i`, if there is one.
    #[inline(always)]
    pub fn slot(&self, i: usize) -> Option<usize> {
        (i < self.left).then_some(self.first_slot + i * self.stride)
    }
}

impl Problem {
    /// The span of this thread's team, in a launch for segments that are not long. It is `None` if the whole warp
    /// can leave.
    #[inline(always)]
    pub(super) fn own_span(&self) -> Option<SpanPlace> {
        let thread = thread::threadIdx_x();
        let block = thread::blockIdx_x() as usize;
        let has_block_to_itself = self.teams.spans_in_row > 1;
        let (segment, span) = match has_block_to_itself {
            true => (block, thread / 32),
            false => ((block * THREADS + thread as usize) >> self.teams.lanes.trailing_zeros(), 0),
        };
        let in_row = span_of_row(self.layout.shape, segment, span);
        if !self.depends_on_device {
            return Some(in_row);
        }
        let segments = self.layout.segments();
        let place = match segments.shape.is_ragged() {
            true => self.ragged_segment(&segments, segment),
            false => in_row.cut_at(segments.shape.len),
        };
        // The warps of a row meet at a barrier, so none of them may leave.
        (has_block_to_itself || warp::any(place.len > 0)).then_some(place)
    }

    /// The span with this `number` among those of all long segments. Past the last, it is empty or `None`.
    #[inline(always)]
    pub(super) fn long_span(&self, number: u32) -> Option<SpanPlace> {
        let spans = self.teams.spans_in_row.max(1);
        let in_row = span_of_row(self.layout.shape, (number / spans) as usize, number % spans);
        if !self.depends_on_device {
            return Some(in_row);
        }
        let segments = self.layout.segments();
        if !segments.shape.is_ragged() {
            return Some(in_row.cut_at(segments.shape.len));
        }
        let [segment, span] = self.teams.list.entry(&self.lists, number as usize)?;
        let range = segments.range(segment);
        let start = range.start + span * SPAN;
        let len = (range.end - start).min(SPAN) as u32;
        Some(SpanPlace { segment, start, len, root: number as usize - span })
    }

    /// Where a span starts in the input.
    #[inline(always)]
    pub(super) fn source(&self, place: SpanPlace) -> usize {
        self.layout.whole_segments().source(place.segment, place.start)
    }

    /// The children at `height` of the node that goes in `slot`, if a node does.
    #[inline(always)]
    pub(super) fn children(&self, slot: u32, height: u32) -> Option<Children> {
        if self.layout.shape.is_ragged() {
            let [segment, span] = self.teams.list.entry(&self.lists, slot as usize)?;
            if span.trailing_zeros() < height + JOINED_LEVELS {
                return None;
            }
            let spans = self.layout.segments().range(segment).len().div_ceil(SPAN);
            let left = nodes_above(spans - span, height);
            return Some(Children {
                segment,
                first_slot: slot as usize,
                stride: 1 << height,
                left,
            });
        }
        let in_row = nodes_above(self.teams.spans_in_row as usize, height);
        let parents_in_row = (nodes_above(in_row, JOINED_LEVELS) as u32).max(1);
        let row = (slot / parents_in_row) as usize;
        let first = ((slot % parents_in_row) as usize) << JOINED_LEVELS;
        let children = Children {
            segment: row,
            first_slot: row * in_row + first,
            stride: 1,
            left: in_row - first,
        };
        (row < self.layout.shape.outer).then_some(children)
    }

    /// One over the temperature of a segment.
    #[inline(always)]
    pub(super) fn inverse_temperature<R: Real>(&self, segment: usize) -> InverseTemperature<R> {
        match self.own_temperature(segment) {
            Some(own) => InverseTemperature::of(own),
            None => InverseTemperature(convert(self.shared_inverse)),
        }
    }

    /// One over the temperature of a span. A bad temperature is reported, unless it divides no element.
    #[inline(always)]
    pub(super) fn checked_inverse_temperature<R: Real>(
        &self,
        place: SpanPlace,
    ) -> InverseTemperature<R> {
        let Some(own) = self.own_temperature(place.segment) else {
            return InverseTemperature(convert(self.shared_inverse));
        };
        if !is_usable_temperature(own) && place.len > 0 {
            self.layout.status().report(Fault::BadTemperature);
        }
        InverseTemperature::of(own)
    }

    #[inline(always)]
    fn own_temperature<R: Real>(&self, segment: usize) -> Option<R> {
        self.temperatures?.get(segment).map(|&own| convert(own))
    }

    /// The ragged segment that a team takes whole.
    #[inline(always)]
    fn ragged_segment(&self, segments: &Segments, team: usize) -> SpanPlace {
        const IDLE: SpanPlace = SpanPlace { segment: 0, start: 0, len: 0, root: 0 };
        let (segment, longest) = match self.teams.class {
            // Short segments are on no list. Each segment has a team, which passes over it if it is not short.
            LengthClass::Short if team < segments.shape.outer && are_offsets_good(&self.lists) => {
                (team, self.teams.limits.short)
            }
            LengthClass::Short => return IDLE,
            _ => match self.teams.list.entry(&self.lists, team) {
                Some([segment]) => (segment, SPAN),
                None => return IDLE,
            },
        };
        let range = segments.range(segment);
        let len = if range.len() <= longest { range.len() as u32 } else { 0 };
        SpanPlace { segment, start: range.start, len, root: 0 }
    }
}

/// One span of a row. A row past the last has no elements.
#[inline(always)]
fn span_of_row(rows: Shape, row: usize, span: u32) -> SpanPlace {
    let in_row = span as usize * SPAN;
    let len = if row < rows.outer { (rows.along - in_row).min(SPAN) } else { 0 };
    SpanPlace { segment: row, start: row * rows.along + in_row, len: len as u32, root: row }
}
