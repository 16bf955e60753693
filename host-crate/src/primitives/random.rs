//! Random numbers, which depend only on a seed and an index.
//!
//! ```
//! use warpwright::random::{Generator, Normal, Philox, Uniform};
//! # let device = warpwright::Cpu::new();
//!
//! let noise = device.random::<Normal, f32>(Philox::new(42), 1000)?;
//! assert_eq!(device.download(&noise)?[7], Philox::new(42).get::<Normal, f32>(7));
//!
//! // A generator on the device moves on by itself, so a replayed graph draws new numbers.
//! let (mut state, mut out) = (device.upload(&[Philox::new(42)])?, device.zeros::<f32>(1000)?);
//! device.random_into::<Uniform, _>(Generator::on_device(&mut state), &mut out)?;
//! assert_eq!(device.download(&state)?, [Philox::new(42).skip(1000)]);
//! # Ok::<(), warpwright::Error>(())
//! ```

pub use warpwright_kernels::algorithms::random::{Bits, Normal, Philox, Uniform};

use crate::array::span_mut;
use crate::runtime::{Runtime, SpanMut};
use crate::{Backend, Buffer, Cuda, Device, Element, Float, LaunchConfig, Output, Result, ViewMut};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::random;
use warpwright_kernels::array::Erased;

/// [`Bits`] for any element, or [`Uniform`] or [`Normal`] for a float.
pub trait Distribution<T: Element>:
    random::Distribution<T> + random::Distribution<Self::Drawn>
{
    /// What the kernel takes a `T` to be.
    #[doc(hidden)]
    type Drawn: Element;
}

impl<T: Element> Distribution<T> for Bits {
    type Drawn = T::Bits;
}

impl<T: Float> Distribution<T> for Uniform {
    type Drawn = T;
}

impl<T: Float> Distribution<T> for Normal {
    type Drawn = T;
}

/// Where numbers are drawn from: a [`Philox`], or one [on the device](Self::on_device).
pub struct Generator<'a, B: Backend = Cuda> {
    on_host: Philox,
    on_device: Option<ViewMut<'a, Philox, B>>,
}

impl<B: Backend> From<Philox> for Generator<'_, B> {
    fn from(on_host: Philox) -> Self {
        Self { on_host, on_device: None }
    }
}

impl<'a, B: Backend> Generator<'a, B> {
    /// The one generator in `state`. Each call moves it on by as many elements as it draws.
    pub fn on_device(state: &'a mut (impl Output<Philox, B> + ?Sized)) -> Self {
        Self { on_host: Philox::new(0), on_device: Some(state.view_mut()) }
    }
}

/// # Random numbers
///
/// [They](self) have the same bits on every device, and are not for cryptography.
impl<B: Backend> Device<B> {
    /// The next `len` elements of a [`Distribution`].
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) unless a state on the device is one generator.
    pub fn random<'a, D: Distribution<T>, T: Element>(
        &self,
        generator: impl Into<Generator<'a, B>>,
        len: usize,
    ) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.random_into::<D, T>(generator, out))
    }

    /// Enqueues [`random`](Self::random).
    ///
    /// # Errors
    /// As for `random`.
    pub fn random_into<'a, D: Distribution<T>, T: Element>(
        &self,
        generator: impl Into<Generator<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let plan = RandomPlan {
            fill: random::random::<D, D::Drawn, B>(),
            advance: random::advance::<B>(),
            lanes: <D as random::Distribution<D::Drawn>>::LANES,
        };
        let Generator { on_host, on_device } = generator.into();
        // SAFETY: what is drawn has the layout of `T`, and the state holds generators.
        unsafe {
            plan.run(self.runtime(), on_host, on_device.map(|state| state.span), span_mut(out))
        }
    }
}

/// The plan of a random fill: one launch, and a second to move on a generator on the device.
struct RandomPlan {
    fill: Instance,
    advance: Instance,
    /// The elements that one counter gives.
    lanes: usize,
}

impl RandomPlan {
    /// # Safety
    /// The instance is for the elements of `out`, and those of `state` are [`Philox`].
    unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        on_host: Philox,
        state: Option<SpanMut>,
        out: SpanMut,
    ) -> Result<()> {
        let state = state.map(|state| state.slot("state")).transpose()?;
        let len = out.len();

        let mut call = runtime.begin()?;
        let on_device = call.read_optional::<Philox>(state.as_ref().map(SpanMut::as_span))?;
        let out = call.write::<Erased>(out)?;
        // SAFETY: the kernel is safe, and the caller picked its instance.
        unsafe {
            call.launch(&self.fill, random::config(len, self.lanes), &[&on_host, &on_device, &out])
        }?;

        let Some(state) = state else { return Ok(()) };
        let mut call = runtime.begin()?;
        let state = call.write::<Philox>(state)?;
        // SAFETY: the kernel is safe, and takes a number of elements and a generator.
        unsafe { call.launch(&self.advance, LaunchConfig::new(1, 1), &[&(len as u64), &state]) }
    }
}
