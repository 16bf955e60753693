//! The CUDA back end. It alone calls the driver or cudarc.
//!
//! Every launch or copy is a [`Call`]. It makes its stream wait for other streams' conflicting uses
//! of its buffers, and leaves one [`fence`] on each of them for whoever comes next: another stream,
//! the host, the [`pool`] or a free.
//!
//! The modules lie in layers. Each imports only those that come before it here, so read them in this order.
//!
//! 1. **The driver**, and what it says of the machine: [`driver`], [`info`].
//! 2. **Handles**, and the order of work: [`stream`], [`device_pool`], [`context`], [`primary`],
//!    [`thread_end`], [`fence`].
//! 3. **Memory** that is never freed under its work: [`managed`], [`allocation`].
//! 4. **Caches**: [`capture`], [`pool`], [`status`], [`constants`], [`modules`].
//! 5. **Owners**: a context's [`state`] holds its caches, and a [`queue`] pairs that with a stream.
//! 6. **Calls** on a queue: [`burst`], [`call`], [`slices`], [`launch`], [`checkpoint`].
//! 7. **Leases**, by which buffers hold memory: [`lease`].
//! 8. **The runtime's traits**: [`lend`], [`backend`].
//!
//! The runtime's own [`Call`](super::Call) wraps ours, and its traits take it. Only the last layer names it.

mod allocation;
mod backend;
mod burst;
mod call;
mod capture;
mod checkpoint;
mod constants;
mod context;
mod device_pool;
mod driver;
mod fence;
mod info;
mod launch;
mod lease;
mod lend;
mod library;
mod managed;
mod modules;
mod pool;
mod primary;
mod queue;
mod slices;
mod state;
mod status;
mod stream;
mod thread_end;

pub use backend::Cuda;
pub use checkpoint::Checkpoint;
pub use info::{DriverInfo, GpuInfo};

pub(super) use call::Call;

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    /// Whether the code of `source`, without its comments, names `module` of this folder.
    fn imports(source: &str, module: &str) -> bool {
        let code: Vec<_> = source.lines().filter_map(|line| line.split("//").next()).collect();
        let code = code.join(" ").replace("cuda::", "super::");
        let has_word = |text: &str, word: &str| {
            text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|other| other == word)
        };
        // A path ends with its statement, at the latest. That covers a group in braces too.
        let mut paths = code.split("super::").skip(1).filter_map(|rest| rest.split(';').next());
        let exports =
            [("backend", "Cuda"), ("call", "Call"), ("info", "GpuInfo"), ("info", "DriverInfo")];
        let is_exported =
            |path| exports.iter().any(|&(from, name)| from == module && has_word(path, name));
        paths.any(|path| has_word(path, module) || is_exported(path))
            || module == "backend" && has_word(&code, "Cuda")
    }

    #[test]
    fn no_modules_import_each_other_in_a_circle() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/runtime/cuda");
        let mut left = BTreeMap::new();
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
            left.insert(name, std::fs::read_to_string(path).unwrap());
        }
        left.remove("mod");
        // Take away a module that imports none of the others, until there is no such module.
        while let Some(lowest) = left
            .keys()
            .find(|&name| left.keys().all(|other| other == name || !imports(&left[name], other)))
        {
            left.remove(&lowest.clone());
        }
        assert!(
            left.is_empty(),
            "these are in a circle of imports, or above one: {:?}",
            left.keys()
        );
    }
}
