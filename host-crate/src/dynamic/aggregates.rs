//! Reductions and scans.

use super::{Along, AnyView, Description, ElementType, Front, Prepared, with_element};
use crate::{Backend, Element, Result, op};

/// Makes a case of each row in the kernels' table of operators.
macro_rules! operators {
    ($dollar:tt; $($(#[$doc:meta])* $name:ident $row:tt)*) => {
        /// An [`op::Operator`], as a value.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Operator {
            $($(#[$doc])* $name,)*
        }

        impl Operator {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];
        }

        /// Evaluates `$body` with `$operator` as the operator that an [`Operator`] stands for.
        macro_rules! with_operator {
            ($dollar value:expr, |$dollar operator:ident| $dollar body:expr) => {
                match $dollar value {$(
                    Operator::$name => {
                        let $dollar operator = op::$name;
                        $dollar body
                    }
                )*}
            };
        }
        pub(super) use with_operator;
    };
}
warpwright_kernels::built_in_operators!([operators] $);

impl Operator {
    /// The type of its results, for elements of this type.
    pub fn output_type(self, input: ElementType) -> ElementType {
        fn output<T: Element, O: op::Operator<T>>(_: O) -> ElementType {
            O::Output::TYPE
        }
        with_operator!(self, |operator| with_element!(input, |T| output::<T, _>(operator)))
    }
}

/// An [`op::Reduction`], as a value.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Reduction {
    /// The total by an operator.
    Total(Operator),
    /// [`op::Mean`].
    Mean,
    /// [`op::variance`], with this correction.
    Variance(f64),
    /// [`op::standard_deviation`], with this correction.
    StandardDeviation(f64),
    /// [`op::LogSumExp`], of floats.
    LogSumExp,
    /// [`op::Any`].
    Any,
    /// [`op::All`].
    All,
    /// [`op::argmin`], with indices of this type.
    ArgMin(ElementType),
    /// [`op::argmax`], with indices of this type.
    ArgMax(ElementType),
}

impl From<Operator> for Reduction {
    fn from(operator: Operator) -> Self {
        Self::Total(operator)
    }
}

/// # Reductions and scans
impl<'a, B: Backend> Front<'a, B> {
    /// One result for each part: [`Device::reduce`](crate::Device::reduce).
    pub fn reduce(
        self,
        input: AnyView<'a, B>,
        reduction: Reduction,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        let (input, parts) = along.divide(input)?;
        let output_type = match reduction {
            Reduction::Total(operator) => operator.output_type(input.element_type()),
            Reduction::Mean | Reduction::Variance(_) | Reduction::StandardDeviation(_) => {
                with_element!(input.element_type(), |T| <T as Element>::Mean::TYPE)
            }
            Reduction::LogSumExp => {
                with_float!(input.element_type(), "input", |T| <T as Element>::Mean::TYPE)
            }
            Reduction::Any | Reduction::All => ElementType::U8,
            Reduction::ArgMin(index) | Reduction::ArgMax(index) => {
                with_index!(index, "index", |I| I::TYPE)
            }
        };
        Ok(self.prepare([Description::new(output_type, &parts.outer)], move |device, [out]| {
            macro_rules! reduce_by {
                ($T:ty, $how:expr) => {
                    match (&input.data::<$T>(device)?, parts.segments) {
                        (input, None) => device.reduce_into(input, $how, &mut out.cast()),
                        (input, Some(segments)) => {
                            device.reduce_into(input, $how.within(segments), &mut out.cast())
                        }
                    }
                };
            }
            macro_rules! of_any_type {
                ($how:expr) => {
                    with_element!(input.element_type(), |T| reduce_by!(T, $how))
                };
            }
            match reduction {
                Reduction::Total(operator) => {
                    with_operator!(operator, |operator| of_any_type!(operator))
                }
                Reduction::Mean => of_any_type!(op::Mean),
                Reduction::Variance(correction) => of_any_type!(op::variance(correction)),
                Reduction::StandardDeviation(correction) => {
                    of_any_type!(op::standard_deviation(correction))
                }
                Reduction::LogSumExp => {
                    with_float!(input.element_type(), "input", |T| reduce_by!(T, op::LogSumExp))
                }
                Reduction::Any => of_any_type!(op::Any),
                Reduction::All => of_any_type!(op::All),
                Reduction::ArgMin(index) => {
                    with_index!(index, "index", |I| of_any_type!(op::argmin::<I>()))
                }
                Reduction::ArgMax(index) => {
                    with_index!(index, "index", |I| of_any_type!(op::argmax::<I>()))
                }
            }
        }))
    }

    /// The dot product of each part of two arrays of one shape: [`Device::dot_within`](crate::Device::dot_within).
    pub fn dot(
        self,
        a: AnyView<'a, B>,
        b: AnyView<'a, B>,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        b.description.check("b", &a.description)?;
        let parts = along.parts_of(&a.description)?;
        with_float!(a.element_type(), "a", |T| {
            let output = Description::new(<T as Element>::Sum::TYPE, &parts.outer);
            Ok(self.prepare([output], move |device, [out]| {
                let (a, b) = (a.stored::<T>(device)?, b.stored(device)?);
                let (b, out) = (b.whole("b")?, &mut out.cast());
                match parts.segments {
                    None => device.dot_into(&a, &b, out),
                    Some(segments) => device.dot_within_into(&a, &b, segments, out),
                }
            }))
        })
    }

    /// The running totals of each part: [`Device::inclusive_scan`](crate::Device::inclusive_scan).
    pub fn inclusive_scan(
        self,
        input: AnyView<'a, B>,
        operator: Operator,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        self.scan(input, operator, along, true)
    }

    /// The totals before each element: [`Device::exclusive_scan`](crate::Device::exclusive_scan).
    pub fn exclusive_scan(
        self,
        input: AnyView<'a, B>,
        operator: Operator,
        along: Along<'a, B>,
    ) -> Result<Prepared<'a, 1, B>> {
        self.scan(input, operator, along, false)
    }

    fn scan(
        self,
        input: AnyView<'a, B>,
        operator: Operator,
        along: Along<'a, B>,
        is_inclusive: bool,
    ) -> Result<Prepared<'a, 1, B>> {
        let (input, parts) = along.divide(input)?;
        let is_ragged = parts.len.is_none();
        let output =
            Description::new(operator.output_type(input.element_type()), &parts.like_input);
        let call = self.prepare([output], move |device, [out]| {
            with_element!(input.element_type(), |T| with_operator!(operator, |operator| {
                let (input, operator) =
                    (input.stored::<T>(device)?, operator.within(parts.segments()));
                match is_inclusive {
                    true => device.inclusive_scan_into(&input, operator, &mut out.cast()),
                    false => device.exclusive_scan_into(&input, operator, &mut out.cast()),
                }
            }))
        });
        Ok(call.writing_only_some(is_ragged))
    }

    /// The key of each run, the total of its values, and the count:
    /// [`Device::reduce_by_key`](crate::Device::reduce_by_key).
    pub fn reduce_by_key(
        self,
        keys: AnyView<'a, B>,
        values: AnyView<'a, B>,
        operator: Operator,
    ) -> Result<Prepared<'a, 3, B>> {
        with_element!(values.element_type(), |T| with_operator!(operator, |operator| {
            self.by_key::<T, _>(keys, values, operator)
        }))
    }

    /// [`reduce_by_key`](Self::reduce_by_key) with [`Operator::WideSum`]. On the CPU it compiles no other operator.
    pub fn sum_by_key(
        self,
        keys: AnyView<'a, B>,
        values: AnyView<'a, B>,
    ) -> Result<Prepared<'a, 3, B>> {
        with_element!(values.element_type(), |T| self.by_key::<T, _>(keys, values, op::WideSum))
    }

    fn by_key<T: Element, O: op::ReduceByKey<T, Output: Element> + 'a>(
        self,
        keys: AnyView<'a, B>,
        values: AnyView<'a, B>,
        operator: O,
    ) -> Result<Prepared<'a, 3, B>> {
        values.description.check_shape("values", keys.shape())?;
        let flat = |element_type| Description::new(element_type, &[keys.description.len()]);
        let outputs = [flat(keys.element_type()), flat(O::Output::TYPE), Description::count()];
        Ok(self.prepare(outputs, move |device, [first_keys, totals, count]| {
            let values = values.stored::<T>(device)?;
            let (values, totals, count) =
                (&values.whole("values")?, &mut totals.cast(), &mut count.cast());
            with_element!(keys.element_type(), |K| {
                let keys = &keys.stored::<K>(device)?;
                device.reduce_by_key_into(
                    keys,
                    values,
                    operator,
                    &mut first_keys.cast(),
                    totals,
                    count,
                )
            })
        }))
    }
}
