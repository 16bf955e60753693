//! Histogram equalisation: each level of brightness becomes the share of samples that are no brighter.
//!
//! All colour channels share one table, so grey stays grey. Alpha is left alone.

use anyhow::{Context, Result, bail, ensure};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};
use std::path::Path;
use warpwright::{Backend, Bins, Device, Element, op};

/// The new value of each of `samples`, which are `u8` or `u16`.
fn equalise<T: Element + Into<usize>, B: Backend>(
    device: &Device<B>,
    samples: &[T],
) -> Result<Vec<T>> {
    let (samples, levels) = (device.upload(samples)?, T::HIGHEST.into() + 1);
    let counts = device.histogram(&samples, Bins::even(levels, 0.0, levels as f64))?;
    let no_brighter = device.cast::<f64, _>(&device.inclusive_scan(&counts, op::Sum)?)?;
    let scaled = device.multiply(
        &no_brighter,
        &device.fill((levels - 1) as f64 / samples.len() as f64, levels)?,
    )?;
    let table = device.cast::<T, _>(&device.add(&scaled, &device.fill(0.5, levels)?)?)?;
    Ok(device.download(&device.gather(&table, &device.cast::<u32, _>(&samples)?)?)?)
}

fn equalise_plainly<T: Element + Into<usize>>(samples: &[T]) -> Vec<u16> {
    let mut counts = vec![0u64; T::HIGHEST.into() + 1];
    samples.iter().for_each(|&sample| counts[sample.into()] += 1);
    let (scale, mut no_brighter) = ((counts.len() - 1) as f64 / samples.len() as f64, 0);
    let level = |count: &u64| {
        no_brighter += count;
        (no_brighter as f64 * scale + 0.5) as u16
    };
    let table: Vec<_> = counts.iter().map(level).collect();
    samples.iter().map(|&sample| table[sample.into()]).collect()
}

/// Equalises the first `colours` of each pixel's `channels`.
fn equalise_pixels<T: Element + Into<usize>, B: Backend>(
    device: &Device<B>,
    pixels: &mut [T],
    [colours, channels]: [usize; 2],
) -> Result<()> {
    let samples: Vec<T> =
        pixels.chunks(channels).flat_map(|pixel| &pixel[..colours]).copied().collect();
    let (found, expected) =
        crate::race(|| equalise(device, &samples), || equalise_plainly(&samples))?;
    ensure!(
        found.iter().map(|&sample| sample.into()).eq(expected.into_iter().map(usize::from)),
        "the result differs from plain Rust's"
    );
    pixels
        .chunks_mut(channels)
        .zip(found.chunks(colours))
        .for_each(|(pixel, new)| pixel[..colours].copy_from_slice(new));
    Ok(())
}

fn open(path: &Path) -> Result<DynamicImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    let orientation = decoder.orientation()?;
    let mut image = DynamicImage::from_decoder(decoder)?;
    image.apply_orientation(orientation);
    Ok(image)
}

pub fn run<B: Backend>(device: &Device<B>, input: &Path, output: &Path) -> Result<()> {
    let mut image = open(input).with_context(|| format!("cannot read {}", input.display()))?;
    let colour = image.color();
    let channels = [if colour.has_color() { 3 } else { 1 }, colour.channel_count().into()];
    println!("{} by {} pixels of {colour:?}", image.width(), image.height());
    match &mut image {
        DynamicImage::ImageLuma8(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageLumaA8(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageRgb8(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageRgba8(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageLuma16(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageLumaA16(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageRgb16(pixels) => equalise_pixels(device, pixels, channels)?,
        DynamicImage::ImageRgba16(pixels) => equalise_pixels(device, pixels, channels)?,
        _ => bail!("{} has samples of neither 8 nor 16 bits", input.display()),
    }
    image
        .save_with_format(output, ImageFormat::Png)
        .with_context(|| format!("cannot write {}", output.display()))
}
