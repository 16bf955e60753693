//! The commands, one module to a family.

mod demo;
mod doctor;
mod histogram;
mod info;
mod map;
mod matrix;
mod number;
mod parts;
mod quantile;
mod reduce;
mod scan;
mod sort;

pub use doctor::doctor;
pub use info::info;

use anyhow::Result;
use clap::{Args, Subcommand};
use parts::Parts;
use reduce::{Operation, reduce};
use std::path::PathBuf;
use warpwright::{Backend, Device};

/// The commands that run on a device.
#[derive(Subcommand)]
pub enum Command {
    /// Print the sum of the elements
    Sum(reduce::Arguments),
    /// Print the least element
    Min(reduce::Arguments),
    /// Print the greatest element
    Max(reduce::Arguments),
    /// Print the mean of the elements
    Mean(reduce::Arguments),
    /// Print the variance of the elements
    Var {
        #[command(flatten)]
        arguments: reduce::Arguments,
        /// Divide by the length less this: 1 for the variance of a sample
        #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
        ddof: f64,
    },
    /// Print the flat index of the first least element
    Argmin(reduce::Arguments),
    /// Print the flat index of the first greatest element
    Argmax(reduce::Arguments),
    /// Add two arrays, with NumPy's broadcasting and result type
    Add {
        /// FILE, FILE:NAME, or - for standard input
        a: PathBuf,
        /// FILE, FILE:NAME, or - for standard input
        b: PathBuf,
        #[command(flatten)]
        out: Out,
    },
    /// Square each element
    Square(InOut),
    /// Write the running sum, of the flattened array or along an axis
    Cumsum {
        #[command(flatten)]
        files: InOut,
        #[command(flatten)]
        parts: Parts,
    },
    /// Write the flat indices of the elements that are not zero
    Nonzero(InOut),
    /// Count the elements in bins of equal width
    Histogram(histogram::Arguments),
    /// Write the elements in order
    Sort(sort::Sort),
    /// Write the indices that put the elements in order
    Argsort(sort::Sort),
    /// Write the k largest elements in order, and their indices
    Topk(sort::TopK),
    /// Print or write exact quantiles, such as the median
    Quantile(quantile::Arguments),
    /// Write each distinct element, in rising order
    Unique(InOut),
    /// Write the softmax along the last axis, or another
    Softmax(matrix::Softmax),
    /// Reverse the axes
    Transpose(InOut),
    /// Multiply two matrices or batches of them, in float32 or float64
    Matmul {
        /// FILE, FILE:NAME, or - for standard input
        a: PathBuf,
        /// FILE, FILE:NAME, or - for standard input
        b: PathBuf,
        #[command(flatten)]
        out: Out,
    },
    /// Write random numbers, as float32
    Random(matrix::Random),
    /// Run a few primitives, and check their results
    Demo,
}

#[derive(Args)]
pub struct In {
    /// FILE, FILE:NAME, or - for standard input
    #[arg(value_name = "IN")]
    input: PathBuf,
}

#[derive(Args)]
pub struct Out {
    /// The .npy, .npz or .safetensors file to write, or - for standard output
    #[arg(short, long, value_name = "OUT")]
    output: PathBuf,
}

#[derive(Args)]
pub struct InOut {
    #[command(flatten)]
    from: In,
    #[command(flatten)]
    to: Out,
}

impl Command {
    pub fn run<B: Backend>(&self, device: &Device<B>) -> Result<()> {
        match self {
            Self::Sum(arguments) => reduce(device, Operation::Sum, arguments),
            Self::Min(arguments) => reduce(device, Operation::Min, arguments),
            Self::Max(arguments) => reduce(device, Operation::Max, arguments),
            Self::Mean(arguments) => reduce(device, Operation::Mean, arguments),
            Self::Var { arguments, ddof } => {
                reduce(device, Operation::Variance { ddof: *ddof }, arguments)
            }
            Self::Argmin(arguments) => reduce(device, Operation::Argmin, arguments),
            Self::Argmax(arguments) => reduce(device, Operation::Argmax, arguments),
            Self::Add { a, b, out } => map::add(device, a, b, &out.output),
            Self::Square(InOut { from, to }) => map::square(device, &from.input, &to.output),
            Self::Cumsum { files: InOut { from, to }, parts } => {
                scan::cumsum(device, &from.input, parts.axis(), &to.output)
            }
            Self::Nonzero(InOut { from, to }) => scan::nonzero(device, &from.input, &to.output),
            Self::Histogram(arguments) => histogram::run(device, arguments),
            Self::Sort(arguments) => sort::sort(device, arguments, false),
            Self::Argsort(arguments) => sort::sort(device, arguments, true),
            Self::Topk(arguments) => sort::top_k(device, arguments),
            Self::Quantile(arguments) => quantile::run(device, arguments),
            Self::Unique(files) => sort::unique(device, files),
            Self::Softmax(arguments) => matrix::softmax(device, arguments),
            Self::Transpose(files) => matrix::transpose(device, files),
            Self::Matmul { a, b, out } => matrix::matmul(device, a, b, &out.output),
            Self::Random(arguments) => matrix::random(device, arguments),
            Self::Demo => demo::run(device),
        }
    }
}

/// As `println!`, but a failed write, as to a full disk, is an error and not a panic.
macro_rules! say {
    ($($arguments:tt)*) => {
        std::io::Write::write_fmt(&mut std::io::stdout(), format_args!("{}\n", format_args!($($arguments)*)))
    };
}
use say;
