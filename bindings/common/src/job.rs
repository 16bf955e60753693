//! One operation's inputs and results, and the way from the front's results to the caller's arrays.

use crate::value::{Value, is_float};
use crate::{DataType, ErrorKind, Location, Operand, Result, Results, Tensor};
use std::ops::Range;
use warpwright::dynamic::{AnyArray, AnyView, AnyViewMut, Description, Front, Prepared};
use warpwright::{Backend, Device, Element};

/// One operation, on one device.
pub struct Job<'a, B: Backend> {
    device: &'a Device<B>,
    location: Location,
    results: &'a mut dyn Results,
    /// The addresses of the inputs so far.
    inputs: Vec<Range<usize>>,
    outputs: Vec<Tensor>,
}

/// The place of a result, which [`Job::place`] has checked.
pub(crate) struct Place(Tensor);

/// A dense array: an input as it was, or a copy in scratch.
pub(crate) enum Dense<B: Backend> {
    Given(AnyView<'static, B>),
    Copied(AnyArray<B>),
}

impl<B: Backend> Dense<B> {
    pub fn view(&self) -> AnyView<'_, B> {
        match self {
            Self::Given(view) => view.clone(),
            Self::Copied(copy) => copy.view(),
        }
    }
}

impl<'a, B: Backend> Job<'a, B> {
    /// # Safety
    /// The `device` is that of the `location`, and every tensor that the job is given is as [`run`](crate::run) needs.
    pub(crate) unsafe fn new(
        device: &'a Device<B>,
        location: Location,
        results: &'a mut dyn Results,
    ) -> Self {
        Self { device, location, results, inputs: Vec::new(), outputs: Vec::new() }
    }

    pub(crate) fn front(&self) -> Front<'a, B> {
        self.device.dynamic()
    }

    pub(crate) fn takes_a_count(&self) -> bool {
        self.results.takes_a_count()
    }

    /// The `argument` that a tensor stands for.
    pub(crate) fn array(&mut self, argument: &str, tensor: &Tensor) -> Result<Value<'static, B>> {
        self.check_location(argument, tensor)?;
        self.inputs.push(tensor.bytes());
        // SAFETY: it is on this device, and the job's maker vouches for the rest.
        Ok(Value { view: unsafe { tensor.view() }?, data_type: tensor.data_type() })
    }

    /// An `argument` that the operation reads and writes, such as a generator's state.
    pub(crate) fn state(&mut self, argument: &str, tensor: &Tensor) -> Result<Place> {
        self.check_location(argument, tensor)?;
        if self.outputs.iter().any(|other| other.overlaps(tensor)) {
            return Err(ErrorKind::Value.with(format!("`{argument}` may overlap another output")));
        }
        self.outputs.push(tensor.clone());
        let place = Place(tensor.clone());
        self.view_of(&place)?;
        Ok(place)
    }

    /// The place of the next result.
    pub(crate) fn place(&mut self, data_type: DataType, shape: &[usize]) -> Result<Place> {
        let out = self.results.place(data_type, shape)?;
        if out.data_type() != data_type {
            let found = out.data_type();
            return Err(
                ErrorKind::Type.with(format!("`out` has type {found}, but must have {data_type}"))
            );
        }
        if out.shape() != shape {
            let found = out.shape();
            return Err(ErrorKind::Value
                .with(format!("`out` has shape {found:?}, but must have {shape:?}")));
        }
        self.state("out", &out)
    }

    /// Runs a call whose results have these types, and the shapes that the call gives them.
    pub(crate) fn finish<const N: usize>(
        &mut self,
        call: Prepared<N, B>,
        types: [DataType; N],
    ) -> Result<()> {
        let places = types
            .iter()
            .zip(call.outputs())
            .map(|(&data_type, made)| self.place(data_type, &made.shape));
        let places: Vec<_> = places.collect::<Result<_>>()?;
        self.write(call, std::array::from_fn(|number| &places[number]))
    }

    /// Runs a call whose first result has this type, and whose second is a count that the caller knows.
    pub(crate) fn finish_without_count(
        &mut self,
        call: Prepared<2, B>,
        data_type: DataType,
    ) -> Result<()> {
        let made = call.outputs()[0].clone();
        let place = self.place(data_type, &made.shape)?;
        let [mut count] = self.front().fill(0u64.into(), &[])?.run_in_scratch()?;
        if let Some(out) = self.direct_view(&place, &made) {
            return Ok(call.overwrite([out, count.view_mut()])?);
        }
        let [values, _] = call.run_in_scratch()?;
        Ok(self.front().copy_into(values.view(), self.view_of(&place)?)?)
    }

    /// Runs a call whose one result is given this type and this shape.
    pub(crate) fn finish_as(
        &mut self,
        call: Prepared<1, B>,
        data_type: DataType,
        shape: &[usize],
    ) -> Result<()> {
        let place = self.place(data_type, shape)?;
        self.write(call, [&place])
    }

    /// Runs a call. Its results go by way of scratch if they must be cast, or if a place has gaps or overlaps an input.
    pub(crate) fn write<const N: usize>(
        &self,
        call: Prepared<N, B>,
        places: [&Place; N],
    ) -> Result<()> {
        let keeps_the_rest = call.writes_only_some() && self.results.are_the_callers();
        let direct =
            places.iter().zip(call.outputs()).map(|(place, made)| self.direct_view(place, made));
        if let Some(Ok(views)) = direct.collect::<Option<Vec<_>>>().map(TryInto::try_into) {
            return Ok(if keeps_the_rest { call.run_into(views) } else { call.overwrite(views) }?);
        }
        let results = if keeps_the_rest {
            self.run_onto_copies(call, places)?
        } else {
            call.run_in_scratch()?.into()
        };
        for (result, place) in results.iter().zip(places) {
            let out = self.view_of(place)?;
            self.front()
                .copy_into(result.view().reshape(out.shape())?.cast(out.element_type())?, out)?;
        }
        Ok(())
    }

    /// Runs a call whose results go to copies of these places, in scratch.
    fn run_onto_copies<const N: usize>(
        &self,
        call: Prepared<N, B>,
        places: [&Place; N],
    ) -> Result<Vec<AnyArray<B>>> {
        let mut copies = Vec::new();
        for (place, made) in places.iter().zip(call.outputs()) {
            let out = self.view_of(place)?;
            copies.extend(
                self.front().evaluate(out.view().cast(made.element_type)?)?.run_in_scratch()?,
            );
        }
        let mut views = copies.iter_mut().map(AnyArray::view_mut);
        call.run_into(std::array::from_fn(|_| {
            views.next().expect("there is a copy of each place")
        }))?;
        Ok(copies)
    }

    /// Gives the next result the values of a view.
    pub(crate) fn give(&mut self, value: Value<B>) -> Result<()> {
        self.finish(self.front().evaluate(value.view)?, [value.data_type])
    }

    /// A place, to write from scratch or from scalars. Any inputs that it overlaps have been read by then.
    pub(crate) fn view_of<'p>(&self, place: &'p Place) -> Result<AnyViewMut<'p, B>> {
        // SAFETY: it is on this device and overlaps no other output, and the job's maker vouches that it may be written.
        Ok(unsafe { place.0.view_mut() }?)
    }

    /// Whether a place may share memory with one of the inputs so far.
    pub(crate) fn overlaps_an_input(&self, place: &Place) -> bool {
        self.inputs_under(place) > 0
    }

    /// Whether a place is the very same elements as an operand, and overlaps no other input.
    pub(crate) fn can_work_in_place(&self, place: &Place, operand: &Operand) -> bool {
        matches!(operand, Operand::Array(tensor) if *tensor == place.0)
            && self.inputs_under(place) == 1
    }

    fn inputs_under(&self, place: &Place) -> usize {
        let out = place.0.bytes();
        self.inputs.iter().filter(|input| input.start < out.end && out.start < input.end).count()
    }

    pub(crate) fn dense(&self, view: AnyView<'static, B>) -> Result<Dense<B>> {
        if view.is_dense() {
            return Ok(Dense::Given(view));
        }
        let [copy] = self.front().evaluate(view)?.run_in_scratch()?;
        Ok(Dense::Copied(copy))
    }

    /// Waits for the one element of an array.
    pub(crate) fn read<T: Element>(&self, array: &AnyArray<B>) -> Result<T> {
        Ok(self.device.download(&array.view().typed::<T>()?)?[0])
    }

    /// The place as the array that a call `made`, if the call can write it as it is.
    fn direct_view<'p>(&self, place: &'p Place, made: &Description) -> Option<AnyViewMut<'p, B>> {
        let (wanted, made_type) = (place.0.data_type().element_type(), made.element_type);
        let are_like_integers = wanted.size() == made_type.size()
            && !is_float(wanted.into())
            && !is_float(made_type.into());
        let suits = (wanted == made_type || are_like_integers) && place.0.strides().is_none();
        if !suits || self.overlaps_an_input(place) {
            return None;
        }
        assert_eq!(made.len(), place.0.shape().iter().product());
        let same = Tensor::new(
            self.location,
            place.0.address(),
            made_type.into(),
            made.shape.clone(),
            None,
        )
        .ok()?;
        // SAFETY: these are the bytes of the place, which overlap no other argument.
        unsafe { same.view_mut() }.ok()
    }

    fn check_location(&self, argument: &str, tensor: &Tensor) -> Result<()> {
        let (found, expected) = (tensor.location(), self.location);
        match found == expected {
            true => Ok(()),
            false => Err(ErrorKind::Value
                .with(format!("`{argument}` is on {found}, but the call runs on {expected}"))),
        }
    }
}
