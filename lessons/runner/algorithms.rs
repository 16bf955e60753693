//! The lessons that build a real algorithm step by step. The last variant of each is the one that Warpwright ships.

use crate::Bench;
use crate::basics::float;
use anyhow::Result;
use cuda_device::vector::U32x4;
use warpwright::{Backend, Bins, Buffer, LaunchConfig, Rows, op};
use warpwright_lessons::matmul::{OWN, SIDE};
use warpwright_lessons::{THREADS, histogram, matmul, scan};

/// Some bits that look random.
fn scrambled(i: usize) -> u32 {
    let mixed = (i as u32).wrapping_mul(0x9e37_79b9);
    (mixed ^ mixed >> 15).wrapping_mul(0x85eb_ca6b)
}

impl<B: Backend> Bench<B> {
    pub fn scan(&self) -> Result<()> {
        // On the CPU there are then three tiles, of which the last is short.
        let (device, len) = (&self.device, if self.is_timed { self.len } else { self.len + 100 });
        let numbers: Vec<_> = (0..len).map(scrambled).collect();
        let running = |sum: &mut u32, &number| {
            *sum = sum.wrapping_add(number);
            Some(*sum)
        };
        let sums: Vec<u32> = numbers.iter().scan(0, running).collect();
        let vector =
            |numbers: &[u32], i: usize| U32x4::new(std::array::from_fn(|j| numbers[4 * i + j]));
        let input = device.upload(&Vec::from_iter((0..len / 4).map(|i| vector(&numbers, i))))?;
        let tiles = input.len().div_ceil(scan::TILE);
        let (each_tile, one_block) =
            (LaunchConfig::new(tiles, THREADS), LaunchConfig::new(1, THREADS));

        let mut totals = device.zeros(tiles)?;
        let three_launches = |out: &mut Buffer<U32x4, B>| {
            scan::total_each_tile(device, each_tile, &input, &mut totals)?;
            scan::scan_totals(device, one_block, &mut totals)?;
            scan::scan_each_tile(device, each_tile, &input, &totals, out)
        };
        self.variant("three launches", len / 4, three_launches, |i| vector(&sums, i))?;

        let (mut tickets, mut entries) = (device.zeros(1)?, device.zeros(tiles)?);
        let look_back = |out: &mut Buffer<U32x4, B>| {
            device.fill_into(0, &mut tickets)?;
            device.fill_into(0, &mut entries)?;
            // SAFETY: both have just been cleared, and there is an entry for each block.
            unsafe {
                scan::scan_with_look_back(
                    device,
                    each_tile,
                    &input,
                    &mut tickets,
                    &mut entries,
                    out,
                )
            }
        };
        self.variant("look-back", len / 4, look_back, |i| vector(&sums, i))?;

        let input = device.upload(&numbers)?;
        let shipped = |out: &mut _| device.inclusive_scan_into(&input, op::Sum, out);
        self.variant("Warpwright's", len, shipped, |i| sums[i])
    }

    pub fn matmul(&self) -> Result<()> {
        let (device, (side, depth)) =
            (&self.device, if self.is_timed { (4096, 4096) } else { (128, 32) });
        // Sums of such small integers are exact in any order.
        let (left, right) = (|i| float(i) % 7.0, |i| float(i) % 5.0 - 2.0);
        let a = device.upload(&Vec::from_iter((0..side * depth).map(left)))?;
        let b = device.upload(&Vec::from_iter((0..depth * side).map(right)))?;
        let product = |i: usize| {
            (0..depth).map(|k| left(i / side * depth + k) * right(k * side + i % side)).sum::<f32>()
        };
        let tiles_of = |tile: usize| {
            let blocks = (side / tile) as u32;
            LaunchConfig::with_shape([blocks, blocks, 1], [SIDE as u32, SIDE as u32, 1])
        };
        let (len, width) = (side * side, side as u32);

        let naive = |out: &mut _| {
            matmul::multiply_naively(device, tiles_of(SIDE), &a, &b, depth, (out, width))
        };
        self.variant("naive", len, naive, product)?;
        let shared = |out: &mut _| {
            matmul::multiply_in_shared_memory(device, tiles_of(SIDE), &a, &b, depth, (out, width))
        };
        self.variant("tiles in shared memory", len, shared, product)?;
        let registers = |out: &mut _| {
            matmul::multiply_in_registers(device, tiles_of(SIDE * OWN), &a, &b, depth, (out, width))
        };
        self.variant("tiles in registers", len, registers, product)?;
        let shipped = |out: &mut _| {
            device.matmul_into((&a, Rows::new(side, depth)), (&b, Rows::new(depth, side)), out)
        };
        self.variant("Warpwright's", len, shipped, product)
    }

    pub fn histogram(&self) -> Result<()> {
        let device = &self.device;
        let vectors: Vec<_> = (0..self.len / 4)
            .map(|i| U32x4::new(std::array::from_fn(|j| scrambled(4 * i + j))))
            .collect();
        let (bytes, mut counts) =
            (bytemuck::cast_slice::<_, u8>(&vectors), [0u32; histogram::BINS]);
        bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
        // Each block clears and adds up its own counters, so there are only enough of them to fill a GPU.
        let (samples, config) = (
            device.upload(&vectors)?,
            LaunchConfig::new(if self.is_timed { 1024 } else { 2 }, THREADS),
        );

        let variant = |label, launch: &dyn Fn(&mut Buffer<u32, B>) -> warpwright::Result<()>| {
            let from_zero = |out: &mut _| device.fill_into(0, out).and_then(|()| launch(out));
            self.variant(label, histogram::BINS, from_zero, |bin| counts[bin])
        };
        variant("global counters", &|out| {
            histogram::count_in_global_memory(device, config, &samples, out)
        })?;
        for (label, copies) in [("counters for each block", 1), ("and for each lane", 32)] {
            variant(label, &|out| {
                histogram::count_in_shared_memory(device, config, &samples, copies, out)
            })?;
        }
        let samples = device.upload(bytes)?;
        let shipped =
            |out: &mut _| device.histogram_into(&samples, Bins::even(histogram::BINS, 0, 256), out);
        self.variant("Warpwright's", histogram::BINS, shipped, |bin| u64::from(counts[bin]))
    }
}
