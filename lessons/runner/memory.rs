//! The lessons on moving data between the host and the GPU.

use crate::Bench;
use crate::basics::{float, threads};
use anyhow::{Result, ensure};
use warpwright::Backend;
use warpwright_lessons::managed::increment;

impl<B: Backend> Bench<B> {
    pub fn overlap(&self) -> Result<()> {
        let (device, len) = (&self.device, self.len);
        let check = |found: &[f32]| {
            ensure!(
                found.iter().enumerate().all(|(i, &square)| square == float(i) * float(i)),
                "a square is wrong"
            );
            Ok(())
        };
        let (mut on_gpu, mut squares) = (device.zeros::<f32>(len)?, device.zeros::<f32>(len)?);
        let (input, mut out) = ((0..len).map(float).collect::<Vec<_>>(), vec![0.0; len]);
        self.measure("Vecs, in turn", || {
            device.upload_into(&input, &mut on_gpu)?;
            device.square_into(&on_gpu, &mut squares)?;
            device.download_into(&squares, &mut out)
        })?;
        check(&out)?;

        let (mut pinned, mut out) = (device.pinned::<f32>(len)?, device.pinned::<f32>(len)?);
        pinned.as_mut_slice()?.copy_from_slice(&input);
        self.measure("pinned, in turn", || {
            device.copy_into(&pinned, &mut on_gpu)?;
            device.square_into(&on_gpu, &mut squares)?;
            device.copy_into(&squares, &mut out)
        })?;
        check(out.as_slice()?)?;

        out.as_mut_slice()?.fill(0.0);
        let pipeline = device.pipeline();
        self.measure("pinned, in chunks that overlap", || {
            pipeline.map_into(&pinned, &mut out, |device, chunk, out, _| {
                device.square_into(&chunk, out)
            })
        })?;
        check(out.as_slice()?)
    }

    /// In each round the host writes the data, the GPU adds one, and the host reads it back.
    pub fn managed(&self) -> Result<()> {
        let (device, len) = (&self.device, self.len);
        let (mut data, mut sums) = (device.managed::<u32>(len)?, Vec::new());
        let sum = |data: &[u32]| data.iter().map(|&element| u64::from(element)).sum::<u64>();

        self.measure("pages move as they are missed", || {
            let on_host = data.as_mut_slice()?;
            on_host.fill(1);
            // SAFETY: managed memory has the same address on both sides, and the host waits before it reads.
            unsafe { increment(device, threads(len), on_host.as_mut_ptr(), len)? };
            device.synchronize()?;
            sums.push(sum(on_host));
            Ok(())
        })?;
        self.measure("pages are prefetched", || {
            data.as_mut_slice()?.fill(1);
            // SAFETY: the buffer has `len` elements, and the launch borrows it.
            unsafe { increment(device, threads(len), &mut data, len)? };
            sums.push(sum(data.as_slice()?));
            Ok(())
        })?;
        ensure!(sums.iter().all(|&sum| sum == 2 * len as u64), "an element is wrong");
        Ok(())
    }
}
