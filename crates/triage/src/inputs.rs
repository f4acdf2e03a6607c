//! Reading inputs, and writing files so that none is ever seen half written.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use brink_campaign::Input;
use walkdir::{DirEntry, WalkDir};

/// The bytes of the file `path`, or `None` if there are more than `limit`.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    Ok((bytes.len() <= limit).then_some(bytes))
}

/// The file `path`, or all files under it by name. Hidden folders are left out, as they hold other tools' state.
pub fn list(path: &Path) -> Result<Vec<PathBuf>> {
    let is_hidden_folder = |entry: &DirEntry| {
        entry.depth() > 0
            && entry.file_type().is_dir()
            && entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden_folder(entry))
    {
        let entry = entry.map_err(|error| {
            let place = error.path().unwrap_or(path).display().to_string();
            anyhow::Error::from(error.into_io_error().unwrap_or(io::ErrorKind::Other.into()))
                .context(format!("cannot list {place}; name a folder or file that you may read"))
        })?;
        files.extend(entry.path().is_file().then(|| entry.into_path()));
    }
    Ok(files)
}

/// As [`list`], but there must be at least one.
pub(crate) fn list_some(path: &Path) -> Result<Vec<PathBuf>> {
    let files = list(path)?;
    ensure!(!files.is_empty(), "{} holds no file; name a folder of inputs", path.display());
    Ok(files)
}

/// The folder that `path` lies in.
pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// A maker of hidden files or folders with this `mode`, less the umask, that are renamed when they are whole.
pub(crate) fn staging(mode: u32) -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".brink-").permissions(Permissions::from_mode(mode));
    builder
}

/// Whether `path` is a pipe, a device or a link, such as `/dev/stdout`. A new file must not take its place.
fn is_conduit(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|status| !status.is_file())
}

/// Makes `bytes` the contents of `path`, in one step if that is a plain file or is new.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        if is_conduit(path) {
            return fs::write(path, bytes);
        }
        let mut staged = staging(0o666).tempfile_in(parent(path))?;
        staged.write_all(bytes)?;
        Ok(staged.persist(path).map(drop)?)
    };
    write().with_context(|| {
        format!("cannot write {}; check the folder's permissions and its free space", path.display())
    })
}

/// Stores `input` at `path`, with the files of its parts. Each is replaced in one step, if `overwrite` allows.
pub fn store(path: &Path, input: &Input, overwrite: bool) -> Result<()> {
    let cannot_write =
        || format!("cannot write {}; check the folder's permissions and its free space", path.display());
    if overwrite && is_conduit(path) {
        return input.write(path).with_context(cannot_write);
    }
    let staged = staging(0o777).tempdir_in(parent(path)).with_context(cannot_write)?;
    input.write(&staged.path().join(path.file_name().unwrap_or_default())).with_context(cannot_write)?;
    let files = WalkDir::new(staged.path()).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let mut moves = Vec::new();
    for file in files.map(DirEntry::into_path) {
        let place = parent(path).join(file.strip_prefix(staged.path())?);
        // Inputs share an archive, which is named after its contents.
        let is_shared = file.extension().is_some_and(|it| it == "tar") && place != path;
        ensure!(
            overwrite || is_shared || !place.exists(),
            "{} exists; give -o another file, or add --force to replace it",
            place.display()
        );
        fs::create_dir_all(parent(&place)).with_context(cannot_write)?;
        moves.push((file, place));
    }
    moves.into_iter().try_for_each(|(file, place)| fs::rename(file, place)).with_context(cannot_write)
}

/// Whether `bytes` are best shown as text. A mutated text has a few other bytes, and a binary number may be printable by chance.
pub fn is_mostly_text(bytes: &[u8]) -> bool {
    let is_plain = |c: &char| !c.is_control() || c.is_whitespace();
    let plain: usize =
        bytes.utf8_chunks().flat_map(|it| it.valid().chars()).filter(is_plain).map(char::len_utf8).sum();
    !bytes.is_empty() && 8 * plain >= 7 * bytes.len()
}
