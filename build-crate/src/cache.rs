//! Remembers what slow steps made, so that a build repeats only those whose input has changed.
//!
//! A result is filed under a hash of everything that the step reads. So nothing is ever invalidated: another
//! input is another file. The files that have gone unused for longest are removed.

use crate::error::{Error, run, run_with_input};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};
use twox_hash::XxHash3_128;

const MAX_BYTES: u64 = 1 << 30;
const MAX_IDLE_TIME: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// A folder of results. Several threads and processes may use it at once, and it may be deleted at any time.
#[derive(Debug, PartialEq)]
pub struct Cache {
    folder: PathBuf,
}

/// A program whose output depends on its arguments and its standard input alone.
#[derive(Debug)]
pub struct Tool {
    path: PathBuf,
    /// What it prints for `--version`.
    version: String,
    /// The size of its file tells two builds of one version apart.
    bytes: u64,
}

impl Cache {
    /// The cache that a build keeps in `work_dir`.
    pub fn in_work_dir(work_dir: &Path) -> Self {
        Self { folder: work_dir.join("cache") }
    }

    /// What `make` returned for the same `inputs` before, or else what it returns now. The `inputs` must hold
    /// everything that its result depends on. A failure is not remembered.
    pub fn get_or_make<E>(
        &self,
        inputs: &[&[u8]],
        make: impl FnOnce() -> Result<Vec<u8>, E>,
    ) -> Result<Vec<u8>, E> {
        let hashes: Vec<u8> = inputs.iter().flat_map(|input| hash(input)).collect();
        let path = self.folder.join(format!("{:032x}", XxHash3_128::oneshot(&hashes)));
        if let Some(result) = load(&path) {
            return Ok(result);
        }
        let result = make()?;
        // A result that cannot be stored is only made again next time.
        let _ = fs::create_dir_all(&self.folder).and_then(|()| store(&path, &result));
        Ok(result)
    }

    /// What `tool` prints for these `arguments` and this standard `input`.
    pub(crate) fn run(
        &self,
        tool: &Tool,
        arguments: &[&str],
        input: &str,
    ) -> Result<String, Error> {
        let (identity, joined) = (tool.identity(), arguments.join("\0"));
        let inputs = [identity.as_bytes(), joined.as_bytes(), input.as_bytes()];
        let output =
            self.get_or_make(&inputs, || run_with_input(tool.command().args(arguments), input))?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// Removes the results that have long been unused, and the least recently used ones beyond the size limit.
    pub(crate) fn prune(&self) {
        self.prune_to(MAX_BYTES, MAX_IDLE_TIME);
    }

    fn prune_to(&self, max_bytes: u64, max_idle_time: Duration) {
        let describe = |file: fs::DirEntry| {
            let metadata = file.metadata().ok()?;
            let idle_time = metadata.modified().ok()?.elapsed().unwrap_or_default();
            Some((idle_time, metadata.len(), file.path()))
        };
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        let mut files: Vec<_> = files.filter_map(describe).collect();
        files.sort();
        let mut total_bytes = 0;
        for (idle_time, bytes, path) in files {
            total_bytes += bytes;
            if total_bytes > max_bytes || idle_time > max_idle_time {
                // Another build may have removed it first.
                let _ = fs::remove_file(path);
            }
        }
    }
}

impl Tool {
    /// Asks the program at `path` for its version.
    pub fn new(path: PathBuf) -> Result<Self, Error> {
        let version = run(Command::new(&path).arg("--version"))?;
        let bytes = path.metadata().map_err(Error::io(&path))?.len();
        Ok(Self { path, version, bytes })
    }

    /// A text that holds the tool's version, and changes when the tool does.
    pub fn identity(&self) -> String {
        format!("{}{} bytes", self.version, self.bytes)
    }

    /// A command that runs the tool.
    pub fn command(&self) -> Command {
        Command::new(&self.path)
    }
}

fn hash(bytes: &[u8]) -> [u8; 16] {
    XxHash3_128::oneshot(bytes).to_le_bytes()
}

/// The result at `path`, unless it is absent or damaged. A file ends with the hash of its result.
fn load(path: &Path) -> Option<Vec<u8>> {
    let mut result = fs::read(path).ok()?;
    let checksum = result.split_off(result.len().checked_sub(16)?);
    // A file's time is that of its last use, which pruning goes by.
    let _ = File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(SystemTime::now()));
    (checksum == hash(&result)).then_some(result)
}

/// Writes under another name first, so that no other build reads half of a file.
fn store(path: &Path, result: &[u8]) -> std::io::Result<()> {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = path.with_extension(format!("{}-{number}", std::process::id()));
    fs::write(&draft, [result, &hash(result)].concat())?;
    fs::rename(draft, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cached result for `inputs`, which is `fresh` if there was none.
    fn get(cache: &Cache, inputs: &[&str], fresh: &str) -> String {
        let inputs: Vec<_> = inputs.iter().map(|input| input.as_bytes()).collect();
        let result = cache.get_or_make(&inputs, || Ok::<_, ()>(fresh.into()));
        String::from_utf8(result.unwrap()).unwrap()
    }

    fn files(cache: &Cache) -> Vec<PathBuf> {
        cache.folder.read_dir().unwrap().map(|file| file.unwrap().path()).collect()
    }

    #[test]
    fn only_the_same_inputs_find_a_result() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_work_dir(folder.path());
        assert_eq!(cache.get_or_make(&[b"ab", b"c"], || Err("failed")), Err("failed"));
        assert_eq!(get(&cache, &["ab", "c"], "first"), "first");
        assert_eq!(get(&cache, &["ab", "c"], "second"), "first");
        assert_eq!(get(&cache, &["a", "bc"], "third"), "third");
    }

    #[test]
    fn a_damaged_result_is_made_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::in_work_dir(folder.path());
        get(&cache, &["input"], "first");
        for damage in ["", "this is longer than a checksum"] {
            fs::write(&files(&cache)[0], damage).unwrap();
            assert_eq!(get(&cache, &["input"], "again"), "again");
        }
    }

    #[test]
    fn pruning_keeps_what_was_used_last() {
        let (minute, hour) = (Duration::from_secs(60), Duration::from_secs(3600));
        for (max_bytes, max_idle_time) in [(30, 2 * hour), (u64::MAX, minute)] {
            let folder = tempfile::tempdir().unwrap();
            let cache = Cache::in_work_dir(folder.path());
            get(&cache, &["used"], "old");
            get(&cache, &["unused"], "old");
            for path in files(&cache) {
                let file = File::options().write(true).open(path).unwrap();
                file.set_modified(SystemTime::now() - hour).unwrap();
            }
            get(&cache, &["used"], "new");
            cache.prune_to(max_bytes, max_idle_time);
            assert_eq!(get(&cache, &["used"], "new"), "old");
            assert_eq!(get(&cache, &["unused"], "new"), "new");
        }
    }
}
