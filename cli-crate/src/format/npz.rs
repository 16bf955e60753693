//! NumPy's .npz: a zip archive of .npy files, compressed or not.

use super::{Header, Listed, Stored, Stream, check_whole, choose, npy, printable};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{BufReader, Read};
use zip::ZipArchive;
use zip::read::ZipFile;

/// NumPy adds this to an array's name, to name its member of the archive.
pub const SUFFIX: &str = ".npy";

type Archive = ZipArchive<BufReader<File>>;

/// A member of an archive that is an array.
struct Member {
    name: String,
    index: usize,
}

pub fn open(stream: Stream, name: Option<&str>) -> Result<Stored> {
    let (archive, members) = read_directory(stream)?;
    let names: Vec<_> = members.iter().map(|member| &member.name[..]).collect();
    // As in NumPy, the name may be given with its suffix too.
    let bare = name.and_then(|name| name.strip_suffix(SUFFIX).filter(|_| !names.contains(&name)));
    let index = members[choose(&names, bare.or(name), "array")?].index;
    // A member's reader borrows its archive. A command opens at most two, so they can live until it ends.
    let mut data = Box::leak(Box::new(archive)).by_index(index)?;
    Ok(Stored { header: read_header(&mut data)?, data: Box::new(data) })
}

pub fn list(stream: Stream) -> Result<Vec<Listed>> {
    let (mut archive, members) = read_directory(stream)?;
    let describe = |Member { name, index }| {
        let header =
            archive.by_index(index).map_err(Into::into).and_then(|mut data| read_header(&mut data));
        let header = header.with_context(|| format!("in its array {}", printable(&name)))?;
        Ok(Listed { name: Some(name), header })
    };
    members.into_iter().map(describe).collect()
}

fn read_directory(stream: Stream) -> Result<(Archive, Vec<Member>)> {
    // The directory is at the end of an archive, so a pipe must be read whole first.
    let file = stream.into_file().context("it does not fit in a temporary file")?;
    let mut archive = ZipArchive::new(BufReader::new(file))
        .context("it is a zip archive that is truncated or damaged")?;
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let name = archive.by_index_data(index)?.name()?.into_owned();
        // Not every writer adds the suffix, so the first bytes decide. A member that cannot be read
        // is kept, so that whoever asks for it is told why.
        let mut start = Vec::new();
        let is_other_file = archive.by_index(index).is_ok_and(|data| {
            data.take(npy::MAGIC.len() as u64).read_to_end(&mut start).is_ok()
                && start != npy::MAGIC
        });
        if !is_other_file {
            members.push(Member { name: name.strip_suffix(SUFFIX).unwrap_or(&name).into(), index });
        }
    }
    Ok((archive, members))
}

fn read_header(data: &mut ZipFile<BufReader<File>>) -> Result<Header> {
    let size = data.size();
    let mut counted = data.take(size);
    let header = npy::read_header(&mut counted)?;
    check_whole(counted.limit(), header.data_len()?.unwrap_or(0))?;
    Ok(header)
}
