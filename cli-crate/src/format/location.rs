//! The arguments that name files: `FILE` or `FILE:NAME`, where `FILE` may be `-`.

use super::Format;
use std::path::{Path, PathBuf};

/// A file, and perhaps one array in it.
pub struct Location {
    pub path: PathBuf,
    pub name: Option<String>,
}

impl Location {
    /// Both a path and a name may have colons. So the path is the whole argument if that exists, and
    /// otherwise the shortest start of it that is a file.
    pub fn of_input(argument: &Path) -> Self {
        let is_file = |path: &Path| path.exists() && !path.is_dir();
        Self::split(argument, |path| !argument.exists() && is_file(path))
    }

    /// The file need not exist yet. So a name can only follow the extension of a format that has names.
    pub fn of_output(argument: &Path) -> Self {
        Self::split(argument, |path| Format::of_output(path) != Format::Npy)
    }

    /// Whether the file is standard input, or standard output.
    pub fn is_standard(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    /// Whether both are one stream, which can be read only once.
    pub fn is_same_pipe(&self, other: &Self) -> bool {
        let pipe = |location: &Self| match location.is_standard() {
            true => Some(PathBuf::from("/dev/stdin")),
            false => Some(location.path.clone())
                .filter(|path| path.exists() && !path.is_file() && !path.is_dir()),
        };
        pipe(self).is_some_and(|path| Some(path) == pipe(other))
    }

    /// Splits `argument` at the first colon that follows a path that `is_path` accepts.
    fn split(argument: &Path, is_path: impl Fn(&Path) -> bool) -> Self {
        let text = argument.to_str().unwrap_or_default();
        match text.match_indices(':').find(|&(at, _)| is_path(Path::new(&text[..at]))) {
            Some((at, _)) => Self { path: text[..at].into(), name: Some(text[at + 1..].into()) },
            None => Self { path: argument.into(), name: None },
        }
    }
}
