//! How the threads of a grid share out the [lines](Lines) of a strided array.
//!
//! Each line is cut into *parts* of one length, a power of two. So each part is a subtree of the line's
//! [tree of additions](super::reduce). A *team* of adjacent lanes takes one part.
//!
//! If the lines are the columns of a matrix, adjacent teams take the same part of adjacent lines. Each thread then goes
//! down a column, and a warp still loads adjacent elements.

use crate::array::Lines;
use crate::tuning::strided::{
    ENOUGH_LINES, ENOUGH_THREADS, LEAST_RUNS, MOST_LONE_RUNS, MOST_RUNS, MOST_SHRUNK_PARTS, RUN,
};
use cuda_device::ext::LaunchConfig;
use cuda_device::thread;

/// The parts of one launch.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct LineParts {
    /// The number of lines.
    pub lines: usize,
    /// The number of parts in each.
    pub parts: usize,
    /// The lanes in a team: a power of two.
    pub team: u32,
    /// The runs of [`RUN`] positions that each lane takes: a power of two.
    pub runs: u32,
    /// Whether adjacent teams take adjacent lines, and not adjacent parts.
    pub are_columns: bool,
}

/// What one thread takes.
#[derive(Clone, Copy)]
pub struct Share {
    /// The number of its team in the grid. It is also where the part's total goes, among the [`totals`](LineParts::totals).
    pub team: usize,
    /// The number of the line.
    pub line: usize,
    /// The number of the part in its line.
    pub part: usize,
    /// The thread's number in its team.
    pub member: u32,
    /// Whether there is such a part. The last block can have more teams than are needed.
    pub exists: bool,
}

impl LineParts {
    /// Parts of `runs` runs for each lane of a `team`, for lines of `len` positions. An empty line has one.
    pub fn new(lines: &Lines, len: usize, team: usize, runs: usize) -> Self {
        Self {
            lines: lines.starts.indices(),
            parts: len.div_ceil(team * runs * RUN).max(1),
            team: team as u32,
            runs: runs as u32,
            are_columns: lines.are_columns(),
        }
    }

    /// The smallest team with which a warp's loads coalesce, but no larger than a line can keep busy.
    pub fn team_for(lines: &Lines) -> usize {
        let side_by_side = if lines.are_columns() { lines.starts.fastest().len } else { 1 };
        let team = 32 / side_by_side.min(32).next_power_of_two();
        team.min(runs_in(lines))
    }

    /// The parts in which to reduce the elements of some lines to totals of `total_size` bytes: as long as leaves a GPU
    /// enough threads.
    pub fn of_elements(lines: &Lines, total_size: usize) -> Self {
        let (count, team) = (lines.starts.indices(), Self::team_for(lines));
        let whole_line = runs_in(lines) / team;
        let least = (LEAST_RUNS * total_size.div_ceil(4)).next_power_of_two().min(MOST_RUNS);
        let runs = match whole_line {
            // One launch is then enough.
            ..=MOST_RUNS if count * team >= ENOUGH_LINES => whole_line,
            _ => (count * runs_in(lines) / ENOUGH_THREADS).next_power_of_two(),
        };
        let runs = runs.clamp(least, MOST_RUNS).min(whole_line);
        // With too few threads, a launch lasts as long as one thread's chain of loads. More lanes then share a part.
        let threads = (count * runs_in(lines) / runs).max(1);
        let crowd = (ENOUGH_LINES / threads).next_power_of_two().min(runs).min(32 / team);
        let (team, mut runs) = (team * crowd, runs / crowd);
        // If a second launch is needed anyway, parts shrink further for as long as that one can finish them.
        let parts = |runs: usize| runs_in(lines) / (team * runs);
        while runs > 1
            && (2..=MOST_SHRUNK_PARTS / 2).contains(&parts(runs))
            && count * runs_in(lines) / runs < ENOUGH_LINES
        {
            runs /= 2;
        }
        // If a whole warp can take a small array's line in a run or two, that saves the second launch.
        if runs_in(lines) <= 64 && count * runs_in(lines) <= MOST_LONE_RUNS {
            let team = runs_in(lines).min(32);
            return Self::new(lines, lines.along.indices(), team, runs_in(lines) / team);
        }
        Self::new(lines, lines.along.indices(), team, runs)
    }

    /// The parts in which to reduce the [`totals`](Self::totals) of earlier ones. There are few, so a launch lasts
    /// as long as one thread's chain of loads. Large teams shorten that.
    pub fn of_totals(totals: &Lines) -> Self {
        let crowd =
            (ENOUGH_LINES / totals.starts.indices().max(1)).clamp(1, 32).next_power_of_two();
        let team = crowd.max(Self::team_for(totals)).min(runs_in(totals));
        // A second run is quicker than a second launch, but a third is not.
        let runs = if runs_in(totals) / team == 2 { 2 } else { 1 };
        Self::new(totals, totals.along.indices(), team, runs)
    }

    /// The lines of an array that has a total for each part.
    pub fn totals(self) -> Lines {
        Lines::dense(self.lines, self.parts, self.are_columns)
    }

    /// The launch with a team for each part, in blocks of `threads`.
    pub fn config(self, threads: usize) -> LaunchConfig {
        let teams = self.lines.saturating_mul(self.parts);
        LaunchConfig::covering(teams.saturating_mul(self.team as usize), threads)
    }

    /// The positions in a part.
    #[inline(always)]
    pub fn part_len(self) -> usize {
        (self.team * self.runs) as usize * RUN
    }

    /// The share of this thread, if its block of `threads` counts as number `block`.
    #[inline(always)]
    pub fn share(self, block: u32, threads: usize) -> Share {
        let thread = block as usize * threads + thread::threadIdx_x() as usize;
        let team = thread >> self.team.trailing_zeros();
        // A division takes some thirty instructions, so the two common shapes go without.
        let (line, part) = match (self.lines, self.parts) {
            (_, ..=1) => (team, 0),
            (..=1, _) => (0, team),
            _ => {
                let faster = if self.are_columns { self.lines } else { self.parts };
                let (slow, fast) = (team / faster, team % faster);
                if self.are_columns { (fast, slow) } else { (slow, fast) }
            }
        };
        let exists = (line < self.lines) & (part < self.parts);
        Share { team, line, part, member: thread as u32 & (self.team - 1), exists }
    }
}

/// The runs that cover a line, rounded up to a power of two.
fn runs_in(lines: &Lines) -> usize {
    lines.along.indices().div_ceil(RUN).next_power_of_two()
}
