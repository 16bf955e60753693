//! The plan of a softmax: one launch for rows, or three or more for long ones. Ragged segments take those for each
//! class of length.

use crate::array::{Array, Layout};
use crate::primitives::schedule::Scheduler;
use crate::runtime::{Call, Memory, Runtime, Span, SpanMut, Status};
use crate::{Error, Result};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::softmax::strided::{self, Pass, Routes};
use warpwright_kernels::algorithms::softmax::{
    self, InverseTemperature, LengthClass, Problem, Teams, short, tiny,
};
use warpwright_kernels::array::{Erased, Lines};
use warpwright_kernels::element::{Real, convert};
use warpwright_kernels::tuning::softmax::{JOINED_LEVELS, SPAN, tiny::ITEMS};

/// One over `temperature`, in the arithmetic of `R`.
pub(super) fn invert<R: Real>(temperature: f64) -> Result<f64> {
    let rounded: R = convert(temperature);
    match softmax::is_usable_temperature(rounded) {
        true => Ok(convert(InverseTemperature::of(rounded).0)),
        false => Err(Error::BadTemperature(temperature)),
    }
}

/// Where the segments lie in the input and in the output, if they are taken as lines. Rows are only if they are tiny.
fn routes(layout: Layout) -> Result<Option<Routes>> {
    let has_rows = layout.is_rows();
    if layout.depends_on_device() || (has_rows && layout.shape.along > ITEMS) {
        return Ok(None);
    }
    let input = layout.lines();
    let out = match layout.strided {
        Some((axis, _)) => axis.of_output(false)?.lines(),
        None => input,
    };
    Ok(Some(Routes { input, out }).filter(|routes| !has_rows || tiny::suits(routes)))
}

/// The plan of a softmax.
pub(super) struct SoftmaxPlan {
    pub scheduler: Scheduler,
    pub in_one_pass: Instance,
    /// The same kernel with less room, if the type has such an instance.
    pub of_short_spans: Option<Instance>,
    /// The kernel for a few short rows, likewise.
    pub short: Option<Instance>,
    pub tiny: Instance,
    pub measure: Instance,
    pub join: Instance,
    pub finish: Instance,
    pub strided: Instance,
    pub normaliser_size: usize,
    pub invert: fn(f64) -> Result<f64>,
}

/// A [`Problem`] whose memory has not been lent yet.
#[derive(Clone, Copy)]
struct Operands<'a> {
    input: Array<'a>,
    lists: Span<'a>,
    teams: Teams,
    temperatures: Option<Span<'a>>,
    shared_inverse: f64,
    status: Status<'a>,
}

impl<'a> Operands<'a> {
    fn lend(&self, call: &mut Call<'a>) -> Result<Problem> {
        Ok(Problem {
            layout: self.input.layout.lend(call, self.status)?,
            lists: call.read(self.lists)?,
            teams: self.teams,
            temperatures: call.read_optional(self.temperatures)?,
            shared_inverse: self.shared_inverse,
            depends_on_device: self.input.layout.depends_on_device(),
        })
    }
}

impl SoftmaxPlan {
    /// # Safety
    /// The instances and the size of a normaliser are those for the elements of `input` and `out`.
    pub unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        input: Array,
        temperature: f64,
        temperatures: Option<Span>,
        mut out: SpanMut,
    ) -> Result<()> {
        let (shape, size) = (input.layout.shape, input.elements.element_size());
        Error::check_len("out", out.len(), input.capacity())?;
        if let Some(temperatures) = temperatures {
            Error::check_len("temperatures", temperatures.len(), shape.segments())?;
        }
        let shared_inverse = (self.invert)(temperature)?;
        if input.layout.is_empty() {
            return Ok(());
        }
        if let Some(routes) = routes(input.layout)? {
            // The normalisers, and so the joins, are those of long rows.
            let input = Array { layout: Layout::rows(shape.segments(), shape.along), ..input };
            let teams =
                Teams::new(input.layout.shape, LengthClass::Long, size, runtime.processors());
            return runtime.watch(temperatures.is_some(), |status| {
                let operands = Operands {
                    input,
                    lists: Span::EMPTY,
                    teams,
                    temperatures,
                    shared_inverse,
                    status,
                };
                let pass = if tiny::suits(&routes) { Self::by_threads } else { Self::along_lines };
                // SAFETY: the layout was checked against the input, and `out` has the elements of its shape.
                unsafe { pass(self, runtime, operands, routes, out.reborrow()) }
            });
        }
        runtime.watch(temperatures.is_some() || input.layout.depends_on_device(), |status| {
            let lists =
                self.scheduler.list(runtime, input.layout, softmax::limits(size), SPAN, status)?;
            for &class in LengthClass::all_in(shape) {
                let teams = Teams::new(shape, class, size, runtime.processors());
                let operands = Operands {
                    input,
                    lists: lists.span(),
                    teams,
                    temperatures,
                    shared_inverse,
                    status,
                };
                let pass =
                    if class == LengthClass::Long { Self::read_twice } else { Self::read_once };
                // SAFETY: the pass suits the class of the teams, and `out` has the input's length.
                unsafe { pass(self, runtime, operands, out.reborrow()) }?;
            }
            Ok(())
        })
    }

    /// # Safety
    /// As for [`run`](Self::run). `out` has the input's length, and the teams are not for long segments.
    unsafe fn read_once(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        out: SpanMut,
    ) -> Result<()> {
        let layout = operands.input.layout;
        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (input, out) =
            (call.read::<Erased>(operands.input.elements)?, call.write::<Erased>(out)?);
        if let Some(kernel) = &self.short
            && !layout.depends_on_device()
            && short::suits(layout.shape)
        {
            let (config, width_bits) = short::config(layout.shape);
            // SAFETY: the rows suit the kernel, and both buffers have their elements.
            return unsafe { call.launch(kernel, config, &[&problem, &width_bits, &input, &out]) };
        }
        let config = operands.teams.config(layout.shape);
        let of_short_spans = self.of_short_spans.as_ref().filter(|_| operands.teams.are_short);
        let kernel = of_short_spans.unwrap_or(&self.in_one_pass);
        // SAFETY: the launch is that of the teams, the kernel has room for their spans, and both buffers have the layout's
        // elements.
        unsafe { call.launch(kernel, config, &[&problem, &input, &out]) }
    }

    /// # Safety
    /// As for [`run`](Self::run). `out` has the input's length, and the teams are for long segments.
    unsafe fn read_twice(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        out: SpanMut,
    ) -> Result<()> {
        let shape = operands.input.layout.shape;
        let config = operands.teams.config(shape);
        let mut of_spans =
            runtime.scratch(operands.teams.normalisers(shape, 0), self.normaliser_size)?;

        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let input = call.read::<Erased>(operands.input.elements)?;
        let measured = call.write::<Erased>(of_spans.span_mut())?;
        // SAFETY: the input has the layout's elements, and the scratch has the size of this instance's normalisers.
        unsafe { call.launch(&self.measure, config, &[&problem, &input, &measured]) }?;

        // SAFETY: the caller vouches for the instance and the teams.
        let roots = unsafe { self.roots(runtime, operands, &of_spans) }?;

        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (input, out) =
            (call.read::<Erased>(operands.input.elements)?, call.write::<Erased>(out)?);
        let (of_spans, roots) =
            (call.read::<Erased>(of_spans.span())?, call.read::<Erased>(roots.span())?);
        // SAFETY: both buffers have the layout's elements, and both scratches hold this instance's normalisers.
        unsafe { call.launch(&self.finish, config, &[&problem, &input, &of_spans, &roots, &out]) }
    }

    /// # Safety
    /// As for [`along_lines`](Self::along_lines), and the routes suit the kernel for tiny lines.
    unsafe fn by_threads(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        routes: Routes,
        out: SpanMut,
    ) -> Result<()> {
        let shape = operands.input.layout.shape;
        let rows = Lines::dense(shape.outer, shape.along, false);
        let out_has_rows = (routes.out.starts, routes.out.along) == (rows.starts, rows.along);
        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (input, out) =
            (call.read::<Erased>(operands.input.elements)?, call.write::<Erased>(out)?);
        // SAFETY: the launch is that of the lines, and the caller vouches for their places.
        unsafe {
            call.launch(
                &self.tiny,
                tiny::config(shape),
                &[&problem, &routes, &out_has_rows, &input, &out],
            )
        }
    }

    /// # Safety
    /// As for [`run`](Self::run). Each array has every place of its route, and in `out` no two elements share one. The
    /// operands have a long row for each line.
    unsafe fn along_lines(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        routes: Routes,
        out: SpanMut,
    ) -> Result<()> {
        let shape = operands.input.layout.shape;
        let launch = |pass, of_spans: SpanMut, roots: Span, out: SpanMut| {
            let mut call = runtime.begin()?;
            let problem = operands.lend(&mut call)?;
            let arguments = strided::Arguments::<Erased, Erased, Erased> {
                input: call.read(operands.input.elements)?,
                out: call.write(out)?,
                of_spans: call.write(of_spans)?,
                roots: call.read(roots)?,
                runs: strided::runs(&routes.input),
                pass,
            };
            let config = strided::config(&routes.input, pass);
            // SAFETY: the launch is that of the lines, and each pass below is given the arrays that it uses.
            unsafe { call.launch(&self.strided, config, &[&problem, &routes, &arguments]) }
        };
        if shape.along <= SPAN {
            return launch(Pass::Whole, SpanMut::EMPTY, Span::EMPTY, out);
        }
        let mut of_spans =
            runtime.scratch(operands.teams.normalisers(shape, 0), self.normaliser_size)?;
        launch(Pass::Measure, of_spans.span_mut(), Span::EMPTY, SpanMut::EMPTY)?;
        // SAFETY: the teams are for long rows, and the launch above measured their spans.
        let roots = unsafe { self.roots(runtime, operands, &of_spans) }?;
        launch(Pass::Finish, of_spans.span_mut(), roots.span(), out)
    }

    /// The normaliser of each long segment, from those of its spans.
    ///
    /// # Safety
    /// As for [`join`](Self::join).
    unsafe fn roots(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        of_spans: &Memory,
    ) -> Result<Memory> {
        // SAFETY: the caller vouches for the instance and the teams.
        let join = |nodes: &Memory, height| unsafe { self.join(runtime, operands, nodes, height) };
        let (mut roots, mut height) = (join(of_spans, 0)?, JOINED_LEVELS);
        while operands.input.layout.shape.along.div_ceil(SPAN) > 1 << height {
            roots = join(&roots, height)?;
            height += JOINED_LEVELS;
        }
        Ok(roots)
    }

    /// The normalisers that lie [`JOINED_LEVELS`] above these `nodes`, which are at `height`.
    ///
    /// # Safety
    /// The teams are for long segments, and the nodes are normalisers of the instance's type.
    unsafe fn join(
        &self,
        runtime: &dyn Runtime,
        operands: Operands,
        nodes: &Memory,
        height: u32,
    ) -> Result<Memory> {
        let len = operands.teams.normalisers(operands.input.layout.shape, height + JOINED_LEVELS);
        let mut parents = runtime.scratch(len, self.normaliser_size)?;
        let mut call = runtime.begin()?;
        let problem = operands.lend(&mut call)?;
        let (nodes, out) =
            (call.read::<Erased>(nodes.span())?, call.write::<Erased>(parents.span_mut())?);
        // SAFETY: the output has the slots of the height that is reached.
        unsafe {
            call.launch(&self.join, Teams::join_config(len), &[&problem, &height, &nodes, &out])
        }?;
        Ok(parents)
    }
}
