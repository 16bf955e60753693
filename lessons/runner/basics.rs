//! The lessons that each show one rule of the hardware, slow beside fast.

use crate::Bench;
use anyhow::Result;
use cuda_device::vector::U32x4;
use warpwright::memory::Value;
use warpwright::{Backend, Buffer, LaunchConfig};
use warpwright_lessons::{
    THREADS, add, banks, coalescing, divergence, reduction, storage, wide_loads,
};

pub fn threads(count: usize) -> LaunchConfig {
    LaunchConfig::covering(count, THREADS)
}

/// The input of floats has this at `i`.
pub fn float(i: usize) -> f32 {
    (i % 4093) as f32
}

impl<B: Backend> Bench<B> {
    fn floats(&self) -> Result<Buffer<f32, B>> {
        Ok(self.device.upload(&(0..self.len).map(float).collect::<Vec<_>>())?)
    }

    pub fn add(&self) -> Result<()> {
        let (Self { device, len, .. }, a, b, sum) =
            (self, self.floats()?, self.floats()?, |i| 2.0 * float(i));
        for blocks in [8, 128] {
            let config = LaunchConfig::new(blocks, THREADS);
            self.variant(
                &format!("{blocks} blocks, in a loop"),
                *len,
                |out| add::add_in_a_loop(device, config, &a, &b, out),
                sum,
            )?;
        }
        self.variant(
            "a thread for each element",
            *len,
            |out| add::add(device, threads(*len), &a, &b, out),
            sum,
        )
    }

    pub fn coalescing(&self) -> Result<()> {
        let (len, input) = (self.len, self.floats()?);
        [32, 8, 2, 1].into_iter().try_for_each(|stride| {
            let launch = |out: &mut _| {
                coalescing::read_with_stride(&self.device, threads(len), &input, stride, out)
            };
            self.variant(&format!("stride {stride}"), len, launch, |i| {
                float(coalescing::place(i, stride, len))
            })
        })
    }

    pub fn wide_loads(&self) -> Result<()> {
        self.copy("u8", |i| i as u8)?;
        self.copy("u32", |i| i as u32)?;
        self.copy("[u32; 4], aligned to 4 bytes", |i| [i as u32; 4])?;
        self.copy("U32x4, aligned to 16 bytes", |i| U32x4::splat(i as u32))
    }

    fn copy<T: Value + PartialEq>(&self, label: &str, element: fn(usize) -> T) -> Result<()> {
        let len = 4 * self.len / size_of::<T>();
        let input = self.device.upload(&(0..len).map(element).collect::<Vec<_>>())?;
        self.variant(
            label,
            len,
            |out| wide_loads::copy(&self.device, threads(len), &input, out),
            element,
        )
    }

    pub fn reduction(&self) -> Result<()> {
        let (device, len, input) = (&self.device, self.len, self.device.iota(0u32, self.len)?);
        let sum = |label, launch: &dyn Fn(&mut Buffer<u32, B>) -> warpwright::Result<()>| {
            let from_zero = |total: &mut _| device.fill_into(0, total).and_then(|()| launch(total));
            self.variant(label, 1, from_zero, |_| (len * (len - 1) / 2) as u32)
        };
        sum("atomics", &|total| reduction::sum_by_atomics(device, threads(len), &input, total))?;
        sum("shared memory", &|total| {
            reduction::sum_in_shared_memory(device, threads(len), &input, total)
        })?;
        let fewer = threads(len.div_ceil(reduction::ITEMS));
        sum("registers and warps", &|total| reduction::sum_in_warps(device, fewer, &input, total))
    }

    pub fn banks(&self) -> Result<()> {
        let (input, config) = (self.floats()?, LaunchConfig::new(self.len / 1024, THREADS));
        [32, 33].into_iter().try_for_each(|pitch| {
            let launch =
                |out: &mut _| banks::transpose_tiles(&self.device, config, &input, pitch, out);
            let mirrored = |i: usize| float(i / 1024 * 1024 + i % 32 * 32 + i / 32 % 32);
            self.variant(&format!("rows {pitch} words apart"), self.len, launch, mirrored)
        })
    }

    pub fn divergence(&self) -> Result<()> {
        [("slow elements, one in each warp", 1), ("in runs of 4", 4), ("in whole warps", 32)]
            .into_iter()
            .try_for_each(|(label, run)| {
                let launch = |out: &mut _| {
                    divergence::uneven_work(&self.device, threads(self.len), run, out)
                };
                self.variant(label, self.len, launch, |i| divergence::work(i as u32, run))
            })
    }

    pub fn storage(&self) -> Result<()> {
        let (device, len, weights) = (&self.device, self.len, storage::own_table(77));
        storage::set_weights(device, &weights)?;
        for (label, spread) in
            [("constants, another in each lane", 1), ("constants, the same in all lanes", 0)]
        {
            let launch = |out: &mut _| storage::mix_constants(device, threads(len), spread, out);
            self.variant(label, len, launch, |i| storage::mix(&weights, i * spread))?;
        }
        let mixed = |i| storage::mix(&storage::own_table(i), 0);
        self.variant(
            "an array in local memory",
            len,
            |out| storage::mix_in_local_memory(device, threads(len), 0, out),
            mixed,
        )?;
        self.variant(
            "an array in registers",
            len,
            |out| storage::mix_in_registers(device, threads(len), out),
            mixed,
        )
    }
}
