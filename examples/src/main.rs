//! Programs on the public API. Each checks its result against plain Rust, and times both.

mod equalise;
mod experts;
mod neighbours;
mod sampling;

use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use warpwright::{Backend, Cpu, Device, Gpu};

/// Runs on GPU 0, or else on the CPU executor with a smaller input.
#[derive(Parser)]
enum Example {
    /// Draw a token from each row of logits, by its own temperature, top-k and top-p
    Sampling,
    /// List the words that are nearest to one, in the embeddings of a model such as all-MiniLM-L6-v2
    Neighbours {
        /// A folder with the model's model.safetensors and vocab.txt
        model: PathBuf,
        word: String,
    },
    /// Send each token to its best two of 64 experts, and combine what they return
    Experts,
    /// Equalise the histogram of a PNG
    Equalise { input: PathBuf, output: PathBuf },
}

fn main() -> Result<()> {
    let example = Example::parse();
    match Gpu::new(0) {
        Ok(gpu) => {
            println!("on {}", gpu.info().name);
            example.run(&gpu, true)
        }
        Err(reason) => {
            println!("on the CPU executor: {reason}");
            example.run(&Cpu::new(), false)
        }
    }
}

impl Example {
    fn run<B: Backend>(&self, device: &Device<B>, is_large: bool) -> Result<()> {
        match self {
            Self::Sampling => {
                sampling::run(device, if is_large { (256, 131_072) } else { (16, 5000) })
            }
            Self::Neighbours { model, word } => neighbours::run(device, model, word).map(drop),
            Self::Experts => experts::run(device, if is_large { (8192, 4096) } else { (300, 72) }),
            Self::Equalise { input, output } => equalise::run(device, input, output),
        }
    }
}

/// Runs both versions, ours after a warm-up that loads its kernels, and prints their times.
fn race<T, U>(mut ours: impl FnMut() -> Result<T>, plain: impl FnOnce() -> U) -> Result<(T, U)> {
    fn timed<R>(work: impl FnOnce() -> R) -> (R, Duration) {
        let start = Instant::now();
        (work(), start.elapsed())
    }
    ours()?;
    let ((found, our_time), (expected, plain_time)) = (timed(ours), timed(plain));
    println!("Warpwright: {our_time:.2?}. Plain Rust, on one core: {plain_time:.2?}");
    Ok((found?, expected))
}

#[cfg(test)]
mod tests {
    use super::*;
    use image::{DynamicImage, Rgba, RgbaImage};

    #[test]
    fn sampling_agrees_with_plain_rust() -> Result<()> {
        Example::Sampling.run(&Cpu::new(), false)
    }

    #[test]
    fn the_experts_agree_with_plain_rust() -> Result<()> {
        Example::Experts.run(&Cpu::new(), false)
    }

    #[test]
    fn a_dull_image_gets_the_whole_range_and_keeps_its_alpha() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [input, output] = ["in.png", "out.png"].map(|name| folder.path().join(name));
        let dull = DynamicImage::from(RgbaImage::from_fn(4, 1, |x, _| {
            Rgba([100 + x as u8, 100 + x as u8, 100 + x as u8, 7])
        }));
        for image in [dull.to_luma_alpha16().into(), dull] {
            image.save(&input)?;
            equalise::run(&Cpu::new(), &input, &output)?;
            let result = image::open(&output)?;
            assert_eq!(result.color(), image.color());
            assert_eq!(result.to_luma_alpha8().into_raw(), [64, 7, 128, 7, 191, 7, 255, 7]);
        }
        Ok(())
    }
}
