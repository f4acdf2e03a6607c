//! Choosing the folders that get an overlay, in which a program's writes succeed. All others are read-only to it.
//!
//! A user namespace may not lay an overlay on a folder that has a mount beneath it, so one on `/` is ruled out. Each
//! folder in which the program is likely to write lies in the largest tree that has no mount.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{Access, StatVfsMountFlags, access, statvfs};

/// The most overlays for one program. Each costs a system call after every run.
pub(super) const MOST_OVERLAYS: usize = 32;
/// Any program may write in these.
const COMMON_FOLDERS: [&str; 3] = ["/tmp", "/var/tmp", "/dev/shm"];

#[derive(Default)]
pub(super) struct Overlays {
    /// The folders that get an overlay. None lies in another.
    pub(super) roots: Vec<PathBuf>,
    /// The folders within those in which the program is likely to write.
    pub(super) anchors: BTreeSet<PathBuf>,
}

/// The paths that `word` may name, as `out/a`, `-o/out/a` and `png:/out/a,/b/c` do.
fn paths_in(word: &OsStr) -> Vec<&Path> {
    let pieces = word.as_bytes().split(|byte| b"=:,;@ <>|&\"'".contains(byte)).chain([word.as_bytes()]);
    let from_slash = |piece: &'_ [u8]| piece.iter().position(|&byte| byte == b'/').unwrap_or(0);
    let both = pieces.flat_map(|piece| [piece, &piece[from_slash(piece)..]]);
    both.map(|piece| Path::new(OsStr::from_bytes(piece))).collect()
}

/// The canonical path of the innermost folder of `path` that exists.
fn existing_folder(path: &Path) -> Option<PathBuf> {
    path.ancestors().find_map(|path| path.canonicalize().ok().filter(|path| path.is_dir()))
}

fn is_kernels(folder: &Path) -> bool {
    ["/proc", "/sys", "/dev"].iter().any(|top| folder.starts_with(top)) && !folder.starts_with("/dev/shm")
}

/// The mount points in `table`, which has the form of `/proc/self/mountinfo`.
fn mount_points(table: &str) -> Vec<PathBuf> {
    let unescaped = |text: &str| {
        text.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\").into()
    };
    table.lines().filter_map(|line| line.split(' ').nth(4)).map(unescaped).collect()
}

/// The outermost folder around `anchor` that has none of the `mounts` beneath it.
fn root_for<'a>(anchor: &'a Path, mounts: &[PathBuf]) -> Option<&'a Path> {
    let is_whole = |folder: &&Path| !mounts.iter().any(|mount| mount.starts_with(folder) && mount != folder);
    anchor.ancestors().take_while(is_whole).last()
}

impl Overlays {
    /// The overlays for a program that runs in `here` with these `words`, and may really write beneath `writable`.
    pub(super) fn for_program(here: &Path, words: &[&OsStr], writable: &[PathBuf]) -> Result<Overlays> {
        let table = std::fs::read("/proc/self/mountinfo").context("cannot list the mounts; mount /proc")?;
        let mounts = mount_points(&String::from_utf8_lossy(&table));
        let usual = [here.into(), std::env::temp_dir()].into_iter().chain(std::env::home_dir());
        let usual = usual.chain(COMMON_FOLDERS.map(PathBuf::from)).filter_map(|path| existing_folder(&path));
        let named = words.iter().flat_map(|word| paths_in(word)).map(|path| here.join(path));
        let named = BTreeSet::from_iter(named).into_iter().filter_map(|path| existing_folder(&path));
        let mut overlays = Overlays::default();
        for anchor in usual.chain(named.filter(|folder| access(folder, Access::WRITE_OK).is_ok())) {
            let is_read_only = statvfs(&anchor).is_ok_and(|it| it.f_flag.contains(StatVfsMountFlags::RDONLY));
            if is_read_only || is_kernels(&anchor) || writable.iter().any(|path| anchor.starts_with(path)) {
                continue;
            }
            let Some(root) = root_for(&anchor, &mounts).map(PathBuf::from) else { continue };
            if !overlays.roots.contains(&root) && overlays.roots.len() < MOST_OVERLAYS {
                overlays.roots.push(root);
            }
            overlays.anchors.insert(anchor);
        }
        Ok(overlays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_overlay_covers_the_largest_tree_without_a_mount() {
        let mounts =
            mount_points("1 0 0:1 / / rw\n2 1 0:2 / /home rw\n3 2 0:3 / /home/a\\040b/far rw - fuse");
        let root = |anchor| root_for(Path::new(anchor), &mounts).and_then(Path::to_str);
        assert_eq!(root("/var/tmp"), Some("/var"));
        assert_eq!(root("/home/c/work"), Some("/home/c"));
        assert_eq!(root("/home/a b/work/here"), Some("/home/a b/work"));
        assert_eq!(root("/home/a b/far/here"), Some("/home/a b/far"));
        assert_eq!(root("/home/a b"), None);
    }

    #[test]
    fn a_path_is_found_however_a_word_spells_it() {
        for word in ["/out/a", "-o/out/a", "--to=/out/a", "png:/b,/out/a", "cat >/out/a"] {
            assert!(paths_in(word.as_ref()).contains(&Path::new("/out/a")), "{word}");
        }
    }
}
