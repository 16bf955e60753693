//! The launches and the scratch of a batch of products.

use super::shapes::{BatchAxis, Shapes};
use crate::Result;
use crate::runtime::{Runtime, Span, SpanMut};
use cuda_device::ext::Instance;
use warpwright_kernels::algorithms::matmul::parts::{self, CHAINS_IN_PANEL};
use warpwright_kernels::algorithms::matmul::{Product, Steps, direct, tiles, vectors};
use warpwright_kernels::array::Erased;
use warpwright_kernels::tuning::matmul::direct::MOST_ELEMENTS;
use warpwright_kernels::tuning::matmul::vectors::{LEAST_SIDE, MOST_VECTORS};
use warpwright_kernels::tuning::matmul::{ADDED_PANELS, PANEL_BYTES, TILE_ROWS};

/// The inputs of a product `a b`.
#[derive(Clone, Copy)]
pub(super) struct Factors<'a> {
    pub a: Span<'a>,
    pub b: Span<'a>,
}

impl Factors<'_> {
    /// What is left after so many elements of each.
    fn skip(self, a: usize, b: usize) -> Result<Self> {
        Ok(Self { a: self.a.slice(a..)?, b: self.b.slice(b..)? })
    }
}

/// The plan of a batch of matrix products.
pub(super) struct MatmulPlan {
    pub tiles: Instance,
    pub vectors: Instance,
    pub direct: Instance,
    pub make_panels: Instance,
    pub add_panels: Instance,
}

/// Which kernel multiplies. All give the same bits.
#[derive(Clone, Copy, PartialEq)]
enum Method {
    Tiles,
    Vectors,
    Direct,
}

impl Method {
    /// The method for a `product`, and whether it needs the factors [swapped](Product::swapped) so that the vectors come
    /// second.
    fn choose(product: Product) -> (Self, bool) {
        let is_swapped = product.rows <= MOST_VECTORS && product.rows < product.columns;
        let Product { rows, inner, columns, a, .. } =
            if is_swapped { product.swapped() } else { product };
        let method = match columns <= MOST_VECTORS {
            true if a.inner == 1 && rows.min(inner) >= LEAST_SIDE => Self::Vectors,
            false if rows * columns > MOST_ELEMENTS => Self::Tiles,
            _ => Self::Direct,
        };
        (method, is_swapped)
    }

    /// How many matrices the kernel writes for each product.
    fn parts(self, product: Product) -> usize {
        if self == Self::Tiles { product.panels() } else { product.chains() }
    }
}

impl MatmulPlan {
    /// # Safety
    /// The instances are for the elements of the spans, and `tiles` for the way that the factors are stored. The spans
    /// have the lengths that the shapes ask for.
    pub unsafe fn run(
        &self,
        runtime: &dyn Runtime,
        shapes: &Shapes,
        factors: Factors,
        out: SpanMut,
    ) -> Result<()> {
        if out.len() == 0 {
            return Ok(());
        }
        let (product, axes) = shapes.simplified();
        let (method, is_swapped) = Method::choose(product);
        let launches = Launches { plan: self, runtime, method, is_swapped };
        // SAFETY: the product and the axes describe the shapes that the spans have.
        unsafe { launches.batch(product, &axes, factors, out) }
    }
}

/// What all launches of one call share.
///
/// Its methods all have one safety condition: the spans suit the plan, the product is valid for the factors at each
/// place on any axes that come with it, and `out` has the elements of all those products.
struct Launches<'a> {
    plan: &'a MatmulPlan,
    runtime: &'a dyn Runtime,
    method: Method,
    is_swapped: bool,
}

impl Launches<'_> {
    /// Cuts a batch into pieces that have at most two axes, and whose parts fit in the scratch.
    ///
    /// # Safety
    /// As for [the type](Self).
    unsafe fn batch(
        &self,
        product: Product,
        axes: &[BatchAxis],
        factors: Factors,
        mut out: SpanMut,
    ) -> Result<()> {
        let fitting = match self.method.parts(product) {
            1 => out.len(),
            parts => PANEL_BYTES / (parts * out.element_size()),
        };
        if axes.len() <= 2 && out.len() <= fitting {
            // SAFETY: the product takes in the axes.
            return unsafe { self.multiply_and_add(with_batch(product, axes), factors, out) };
        }

        // With no axis left to cut, one product is made a band of rows at a time.
        let rows = BatchAxis { len: product.rows, a: product.a.line, b: 0 };
        let cut = axes.first().copied().unwrap_or(rows);
        let each = out.len() / cut.len;
        let at_once = match axes.len() {
            0 => (fitting / each / TILE_ROWS).max(1) * TILE_ROWS,
            1 | 2 => (fitting / each).max(1),
            _ => 1,
        };
        for first in (0..cut.len).step_by(at_once) {
            let len = at_once.min(cut.len - first);
            let factors = factors.skip(first * cut.a, first * cut.b)?;
            let out = out.reborrow().slice(first * each..(first + len) * each)?;
            // SAFETY: the factors and the output have been cut to the same piece of the axis.
            unsafe {
                match axes {
                    [] => self.multiply_and_add(Product { rows: len, ..product }, factors, out),
                    [_, rest @ ..] if len == 1 => self.batch(product, rest, factors, out),
                    [_, rest @ ..] => self.batch(
                        product,
                        &[&[BatchAxis { len, ..cut }], rest].concat(),
                        factors,
                        out,
                    ),
                }
            }?;
        }
        Ok(())
    }

    /// Multiplies, and adds up the parts if there are several.
    ///
    /// # Safety
    /// As for [the type](Self).
    unsafe fn multiply_and_add(
        &self,
        product: Product,
        factors: Factors,
        out: SpanMut,
    ) -> Result<()> {
        let (len, size) = (out.len(), out.element_size());
        let mut count = self.method.parts(product);
        if count == 1 {
            // SAFETY: `out` has the elements of the only part.
            return unsafe { self.multiply(product, factors, out) };
        }
        let add = |kernel: &Instance, parts: Span, sums: SpanMut| {
            let config = parts::config(sums.len());
            let mut call = self.runtime.begin()?;
            let (parts, sums) = (call.read::<Erased>(parts)?, call.write::<Erased>(sums)?);
            // SAFETY: both kernels are safe, and the scratch has the elements of their instances.
            unsafe { call.launch(kernel, config, &[&len, &parts, &sums]) }
        };
        let mut parts = self.runtime.scratch(count * len, size)?;
        // SAFETY: the scratch has the elements of each part.
        unsafe { self.multiply(product, factors, parts.span_mut()) }?;

        let of_panels = (&self.plan.add_panels, ADDED_PANELS);
        let of_chains = (&self.plan.make_panels, CHAINS_IN_PANEL);
        let (mut kernel, mut group) =
            if self.method == Method::Tiles { of_panels } else { of_chains };
        while count > group {
            count = count.div_ceil(group);
            let mut fewer = self.runtime.scratch(count * len, size)?;
            add(kernel, parts.span(), fewer.span_mut())?;
            (parts, (kernel, group)) = (fewer, of_panels);
        }
        add(kernel, parts.span(), out)
    }

    /// # Safety
    /// As for [the type](Self), but `out` has those elements for each part.
    unsafe fn multiply(&self, product: Product, factors: Factors, out: SpanMut) -> Result<()> {
        let (product, a, b) = match self.is_swapped {
            true => (product.swapped(), factors.b, factors.a),
            false => (product, factors.a, factors.b),
        };
        let (kernel, config) = match self.method {
            Method::Tiles => (&self.plan.tiles, tiles::config(product, out.element_size())),
            Method::Vectors => (&self.plan.vectors, vectors::config(product)),
            Method::Direct => (&self.plan.direct, direct::config(product)),
        };
        let mut call = self.runtime.begin()?;
        let (a, b) = (call.read::<Erased>(a)?, call.read::<Erased>(b)?);
        let out = call.write::<Erased>(out)?;
        // SAFETY: the launch is that of the product, which suits the method, and the caller vouches for the spans.
        unsafe { call.launch(kernel, config, &[&product, &a, &b, &out]) }
    }
}

/// A batch of one `product` along at most two `axes`.
fn with_batch(product: Product, axes: &[BatchAxis]) -> Product {
    let axes = [0, 1].map(|i| axes.get(i).copied().unwrap_or(BatchAxis { len: 1, a: 0, b: 0 }));
    Product {
        batch: axes.map(|axis| axis.len),
        a: Steps { batch: axes.map(|axis| axis.a), ..product.a },
        b: Steps { batch: axes.map(|axis| axis.b), ..product.b },
        ..product
    }
}
