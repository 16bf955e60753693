//! The GPU architectures that each entry is compiled for, and how its IR differs between them.

use regex::{Captures, Regex};
use std::sync::LazyLock;

/// An sm_80 multiprocessor's shared memory, and what the driver takes of it for each block.
const SM_80_SHARED_BYTES: usize = 164 << 10;
const RESERVED_BYTES: usize = 1 << 10;

/// A GPU architecture. A GPU runs the PTX of the newest one that is not newer than itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    /// Ampere, the oldest that the PTX runs on.
    Sm80,
    /// Hopper, where a launch can overlap the end of the stream's last kernel.
    Sm90,
}

impl Architecture {
    /// Every architecture, oldest first.
    pub const ALL: [Self; 2] = [Self::Sm80, Self::Sm90];

    /// The name that LLVM and `ptxas` know it by.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Sm80 => "sm_80",
            Self::Sm90 => "sm_90",
        }
    }

    /// The option of `llc` for the oldest version of PTX that has it. Driver 525 loads versions up to 8.0.
    pub(crate) const fn ptx_version_option(self) -> &'static str {
        match self {
            Self::Sm80 => "-mattr=+ptx70",
            Self::Sm90 => "-mattr=+ptx78",
        }
    }
}

/// An entry's optimised IR for sm_80, where each block has `shared_bytes` of shared memory.
///
/// Launch bounds may ask for more blocks than this architecture has shared memory for. Blocks that would not fit
/// anyway must not cost the others registers, so the bound is lowered.
pub fn for_sm_80(ir: &str, shared_bytes: usize) -> String {
    let fitting = (SM_80_SHARED_BYTES / (shared_bytes + RESERVED_BYTES)).max(1);
    with_blocks(ir, |sm_80, _| sm_80.min(fitting))
}

/// Replaces the blocks that the launch bounds ask for with `choose(for_sm_80, for_sm_90)`. `ext::blocks_for` packs two
/// numbers into the bound, and a plain one serves both architectures.
fn with_blocks(ir: &str, choose: impl Fn(usize, usize) -> usize) -> String {
    static MIN_BLOCKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""nvvm\.minctasm"="([0-9]+)""#).unwrap());
    let replace = |bound: &Captures| {
        let packed: usize = bound[1].parse().unwrap_or(1);
        let sm_90 = packed & 0xffff;
        let sm_80 = if packed > sm_90 { packed >> 16 } else { sm_90 };
        format!(r#""nvvm.minctasm"="{}""#, choose(sm_80, sm_90))
    };
    MIN_BLOCKS.replace_all(ir, replace).into_owned()
}

/// An entry's optimised IR for sm_90.
///
/// The entry first waits for the stream's last kernel, so the host may launch it before that one has ended.
pub fn for_sm_90(ir: &str) -> String {
    static ENTRY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\ndefine [^@\n]*ptx_kernel .*\n").unwrap());
    const WAIT: &str = "void @llvm.nvvm.griddepcontrol.wait()";
    let ir = with_blocks(ir, |_, sm_90| sm_90);
    let body = ENTRY.find(&ir).expect("a module has an entry").end();
    let ir = format!("{}  call {WAIT}\n{}declare {WAIT}\n", &ir[..body], &ir[body..]);
    ir.replace(r#""target-cpu"="sm_80""#, r#""target-cpu"="sm_90""#)
}

/// The size of the shared arrays that a PTX module declares.
pub fn static_shared_bytes(ptx: &str) -> usize {
    let array_bytes = |line: &str| -> Option<usize> {
        let declaration = line.trim_start().strip_prefix(".shared ")?;
        declaration.split_once('[')?.1.strip_suffix("];")?.parse().ok()
    };
    ptx.lines().filter_map(array_bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const IR: &str = r#"
define internal void @0() {
  ret void
}
define ptx_kernel void @k() #0 {
  call void @0()
  ret void
}
attributes #0 = { "nvvm.minctasm"="6" "target-cpu"="sm_80" }
"#;

    #[test]
    fn sm_80_asks_for_no_more_blocks_than_fit() {
        for (shared_bytes, blocks) in [(0, 6), (36 << 10, 4), (200 << 10, 1)] {
            assert_eq!(for_sm_80(IR, shared_bytes), IR.replace("\"6\"", &format!("\"{blocks}\"")));
        }
    }

    #[test]
    fn each_architecture_takes_its_own_half_of_a_packed_bound() {
        let ir = IR.replace("\"6\"", &format!("\"{}\"", 3 << 16 | 5));
        assert!(for_sm_80(&ir, 0).contains(r#""nvvm.minctasm"="3""#));
        assert!(for_sm_90(&ir).contains(r#""nvvm.minctasm"="5""#));
    }

    #[test]
    fn on_sm_90_the_entry_alone_starts_with_a_wait() {
        let ir = for_sm_90(IR);
        assert!(ir.contains("@k() #0 {\n  call void @llvm.nvvm.griddepcontrol.wait()\n"), "{ir}");
        assert_eq!(ir.matches("call void @llvm.nvvm").count(), 1);
        assert!(ir.contains(r#""nvvm.minctasm"="6" "target-cpu"="sm_90""#), "{ir}");
    }

    #[test]
    fn dynamic_shared_memory_is_not_static() {
        let ptx =
            ".extern .shared .b8 dynamic[];\n\t.shared .b8 a[32768];\n\t.shared .b8 b[128];\n";
        assert_eq!(static_shared_bytes(ptx), 32896);
    }
}
