//! One module's text for two targets.
//!
//! As it stands a module is for sm_80. Its form for sm_90 leaves out each line that ends in
//! [`ONLY_80`], and takes [`ONLY_90`] off the start of others. The host crate makes that form as it
//! loads a module.

use std::fmt::Write;

const ONLY_80: &str = " //sm_80";
const ONLY_90: &str = "//sm_90 ";

/// An sm_80 multiprocessor's shared memory, and what the driver takes of it for each block.
const SHARED_BYTES: usize = 164 << 10;
const RESERVED_BYTES: usize = 1 << 10;

/// Adds the lines for sm_90 to what `llc` wrote, for an entry with this much dynamic shared memory.
pub fn add_sm_90(ptx: &str, dynamic_bytes: usize) -> String {
    let shared_bytes = dynamic_bytes + ptx.lines().filter_map(shared_array_bytes).sum::<usize>();
    let (mut text, mut is_before_body) = (String::new(), false);
    for line in ptx.lines() {
        let (for_80, for_90) = match line.split_once(' ') {
            Some((".version", _)) => (line.to_owned(), ".version 7.8"),
            Some((".target", _)) => (line.to_owned(), ".target sm_90"),
            // Blocks that would not fit anyway must not cost the others registers.
            Some((".minnctapersm", blocks)) => {
                let fitting = SHARED_BYTES / (shared_bytes + RESERVED_BYTES);
                (format!(".minnctapersm {}", blocks.parse().unwrap_or(1).min(fitting.max(1))), line)
            }
            _ => (line.to_owned(), line),
        };
        match for_80 == for_90 {
            true => writeln!(text, "{line}"),
            false => writeln!(text, "{for_80}{ONLY_80}\n{ONLY_90}{for_90}"),
        }
        .unwrap();
        is_before_body |= line.contains(".entry ");
        // With this first, the entry can be launched before the stream's last kernel has ended.
        if line == "{" && std::mem::take(&mut is_before_body) {
            writeln!(text, "{ONLY_90}griddepcontrol.wait;").unwrap();
        }
    }
    text
}

/// The form of a module for sm_90.
pub fn for_sm_90(ptx: &str) -> String {
    let lines = ptx.lines().filter(|line| !line.ends_with(ONLY_80));
    lines.flat_map(|line| [line.trim_start_matches(ONLY_90), "\n"]).collect()
}

fn shared_array_bytes(line: &str) -> Option<usize> {
    let declaration = line.trim_start().strip_prefix(".shared ")?;
    declaration.split_once('[')?.1.strip_suffix("];")?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_target_gets_its_own_lines() {
        let body = "\t.shared .align 16 .b8 tile[32768];\n{\n}\n}\n";
        let entry =
            |bound, wait| format!(".visible .entry k()\n.minnctapersm {bound}\n{{\n{wait}{body}");
        let both = add_sm_90(&format!(".version 7.0\n.target sm_80\n{}", entry(6, "")), 4096);
        let expected =
            format!(".version 7.8\n.target sm_90\n{}", entry(6, "griddepcontrol.wait;\n"));
        assert_eq!(for_sm_90(&both), expected);
        assert!(
            both.contains("\n.target sm_80 //") && both.contains("\n.minnctapersm 4 //"),
            "{both}"
        );
    }
}
