//! The `--device` option.

use crate::commands::Command;
use anyhow::Result;
use std::str::FromStr;
use warpwright::{Cpu, Gpu};

#[derive(Clone, Copy)]
pub enum Choice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl FromStr for Choice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let ordinal = text.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok());
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            _ => ordinal.map(Self::Cuda).ok_or("expected auto, cpu or cuda:N, such as cuda:0"),
        }
    }
}

impl Choice {
    pub fn run(self, command: &Command) -> Result<()> {
        match self {
            Self::Cpu => command.run(&Cpu::new()),
            Self::Cuda(ordinal) => command.run(&Gpu::new(ordinal)?),
            Self::Auto => match Gpu::new(0) {
                Ok(gpu) => {
                    eprintln!("device: cuda:0 ({})", gpu.info().name);
                    command.run(&gpu)
                }
                Err(reason) => {
                    eprintln!("device: cpu ({reason})");
                    command.run(&Cpu::new())
                }
            },
        }
    }
}
