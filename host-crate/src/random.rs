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

pub use warpwright_kernels::random::{Bits, Normal, Philox, Uniform};

use crate::{
    Backend, Buffer, Cuda, Device, Element, Float, Input, LaunchConfig, Output, Result, ViewMut,
};
use warpwright_kernels::random;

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

/// [Random numbers](self). They have the same bits on every device, and are not for cryptography.
impl<B: Backend> Device<B> {
    /// The next `len` elements of a [`Distribution`].
    pub fn random<'a, D: Distribution<T>, T: Element>(
        &self,
        generator: impl Into<Generator<'a, B>>,
        len: usize,
    ) -> Result<Buffer<T, B>> {
        self.produce(len, |out| self.random_into::<D, T>(generator, out))
    }

    /// Enqueues [`random`](Self::random).
    pub fn random_into<'a, D: Distribution<T>, T: Element>(
        &self,
        generator: impl Into<Generator<'a, B>>,
        out: &mut (impl Output<T, B> + ?Sized),
    ) -> Result<()> {
        let (Generator { on_host, on_device }, mut out) =
            (generator.into(), out.view_mut().cast::<D::Drawn>());
        let mut state = on_device.map_or(Ok(ViewMut::none()), |state| state.slot("state"))?;
        let config = random::config::<D, D::Drawn>(out.len());
        random::random::<D, D::Drawn, _>(self, config, on_host, &state.view(), &mut out)?;
        random::advance(self, LaunchConfig::new(state.len(), 1), out.len() as u64, &mut state)
    }
}
