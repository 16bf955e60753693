//! The host's code for wgpu.

use crate::{Outcome, time};
use anyhow::Result;
use bytemuck::cast_slice;
use wgpu::util::{BufferInitDescriptor, DeviceExt, DownloadBuffer};
use wgpu::{BufferUsages, PollType, ShaderModuleDescriptor, ShaderRuntimeChecks, include_wgsl};

/// Whether wgpu guards a shader's indices, bounds its loops and clears its shared memory, as it does by default.
#[derive(Clone, Copy)]
pub enum Checks {
    On,
    Off,
}

pub struct Wgpu {
    pub name: String,
    device: wgpu::Device,
    queue: wgpu::Queue,
    checks: Checks,
}

impl Wgpu {
    pub fn new(checks: Checks) -> Result<Self> {
        let instance = wgpu::Instance::default();
        let options = wgpu::RequestAdapterOptions {
            power_preference: wgpu::PowerPreference::HighPerformance,
            ..Default::default()
        };
        let adapter = pollster::block_on(instance.request_adapter(&options))?;
        let wanted =
            wgpu::DeviceDescriptor { required_limits: adapter.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(adapter.request_device(&wanted))?;
        Ok(Self { name: adapter.get_info().name, device, queue, checks })
    }

    pub fn square(&self, input: &[f32]) -> Result<Outcome> {
        let blocks = input.len().div_ceil(4 * 256) as u32;
        self.run(include_wgsl!("square.wgsl"), &[cast_slice(input)], input.len(), [blocks, 1])
    }

    pub fn sum(&self, input: &[u32]) -> Result<Outcome> {
        let blocks = input.len().div_ceil(4 * 8 * 256) as u32;
        self.run(include_wgsl!("sum.wgsl"), &[cast_slice(input)], 1, [blocks, 1])
    }

    pub fn multiply(&self, a: &[f32], b: &[f32], side: u32) -> Result<Outcome> {
        self.run(
            include_wgsl!("multiply.wgsl"),
            &[cast_slice(a), cast_slice(b)],
            a.len(),
            [side / 16; 2],
        )
    }

    /// Dispatches once into `len` words of zeros and reads those back, and then times the dispatch.
    fn run(
        &self,
        shader: ShaderModuleDescriptor,
        inputs: &[&[u8]],
        len: usize,
        [x, y]: [u32; 2],
    ) -> Result<Outcome> {
        let Self { device, queue, .. } = self;
        let module = match self.checks {
            Checks::On => device.create_shader_module(shader),
            // SAFETY: each shader stays within its buffers, and its loops end.
            Checks::Off => unsafe {
                device.create_shader_module_trusted(shader, ShaderRuntimeChecks::unchecked())
            },
        };
        let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: None,
            layout: None,
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: matches!(self.checks, Checks::On),
                ..Default::default()
            },
            cache: None,
        });
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC;
        let upload = |contents: &[u8]| {
            device.create_buffer_init(&BufferInitDescriptor { label: None, contents, usage })
        };
        let out = upload(&vec![0; 4 * len]);
        let buffers: Vec<_> = inputs.iter().copied().map(upload).chain([out.clone()]).collect();
        let entries: Vec<_> = (0..)
            .zip(&buffers)
            .map(|(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            })
            .collect();
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout,
            entries: &entries,
        });

        let dispatch = |calls| {
            let mut encoder = device.create_command_encoder(&Default::default());
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&pipeline);
            pass.set_bind_group(0, &bindings, &[]);
            (0..calls).for_each(|_| pass.dispatch_workgroups(x, y, 1));
            drop(pass);
            queue.submit([encoder.finish()]);
            Ok(device.poll(PollType::wait_indefinitely()).map(drop)?)
        };
        dispatch(1)?;
        let (sender, receiver) = std::sync::mpsc::channel();
        DownloadBuffer::read_buffer(device, queue, &out.slice(..), move |read| {
            drop(sender.send(read))
        });
        device.poll(PollType::wait_indefinitely())?;
        let words = cast_slice(&receiver.recv()??).to_vec();
        Ok(Outcome { words, time: time(dispatch)? })
    }
}
