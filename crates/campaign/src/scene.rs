//! What surrounds an input's bytes: the name of their file, and the other files that the run reads.
//!
//! Many inputs share one scene. So an input has only its hash, and this process keeps each scene that it has met.

use std::collections::BTreeMap;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Weak};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::test_calls::TestCalls;

/// The time that every file in an archive has, so that equal files give an equal archive.
const ARCHIVE_TIME: u64 = 1_700_000_000;

static SCENES: Mutex<BTreeMap<SceneId, Arc<Scene>>> = Mutex::new(BTreeMap::new());
static ARCHIVES: Mutex<BTreeMap<String, Weak<[u8]>>> = Mutex::new(BTreeMap::new());

fn hash(bytes: &[u8]) -> u64 {
    twox_hash::XxHash64::oneshot(0, bytes)
}

fn is_inner(path: &str) -> bool {
    !path.is_empty() && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
}

/// The files and folders of a scene, as a tar file that is named after its hash.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Archive {
    /// The name of the tar file. It is stored in the same folder as the scene.
    pub name: String,
    #[serde(skip)]
    bytes: Arc<[u8]>,
}

impl Archive {
    /// The archive of these `files` and empty `folders`.
    pub fn of<'a>(
        files: &BTreeMap<String, Vec<u8>>,
        folders: impl Iterator<Item = &'a str>,
    ) -> io::Result<Archive> {
        let mut builder = tar::Builder::new(Vec::new());
        let folders = folders.map(|path| (path, &[][..], tar::EntryType::Directory));
        let files = files.iter().map(|(path, bytes)| (&**path, &**bytes, tar::EntryType::Regular));
        for (path, bytes, kind) in folders.chain(files) {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(kind);
            header.set_mode(if kind.is_dir() { 0o755 } else { 0o644 });
            header.set_mtime(ARCHIVE_TIME);
            header.set_uid(0);
            header.set_gid(0);
            header.set_size(bytes.len() as u64);
            builder.append_data(&mut header, path, bytes)?;
        }
        let bytes = builder.into_inner()?;
        Ok(Archive { name: format!("{:016x}.tar", hash(&bytes)), bytes: bytes.into() })
    }

    /// Fills the empty `folder`. Links are left out, so nothing can be written outside it.
    pub fn unpack(&self, folder: &Path) -> io::Result<()> {
        for entry in tar::Archive::new(&*self.bytes).entries()? {
            let mut entry = entry?;
            if matches!(entry.header().entry_type(), tar::EntryType::Regular | tar::EntryType::Directory) {
                entry.unpack_in(folder)?;
            }
        }
        Ok(())
    }

    /// Takes its bytes from `folder`, unless this process has them.
    fn load(&mut self, folder: &Path) -> Result<()> {
        ensure!(is_inner(&self.name) && !self.name.contains('/'), "`files` must name a file beside it");
        let (known, path) =
            (ARCHIVES.lock().get(&self.name).and_then(Weak::upgrade), folder.join(&self.name));
        let read =
            || std::fs::read(&path).with_context(|| format!("cannot read {}; restore it", path.display()));
        self.bytes = known.map_or_else(|| read().map(Arc::from), Ok)?;
        ARCHIVES.lock().insert(self.name.clone(), Arc::downgrade(&self.bytes));
        Ok(())
    }
}

/// What surrounds an input's bytes. Paths are relative to a folder that each run gets afresh.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scene {
    /// The path of the file that has the input's bytes. With none they are standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// That folder is the run's current one, and `@@` stands for the relative path.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub own_folder: bool,
    /// The other files.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Archive>,
    /// The one of those that is standard input.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<String>,
    /// For each path that the program has built in, the file that it gets instead.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub redirects: BTreeMap<String, String>,
    /// The test whose calls the input changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls: Option<TestCalls>,
}

/// The hash of a scene.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SceneId([u8; SceneId::LEN]);

impl SceneId {
    /// The bytes that it has in an input.
    pub const LEN: usize = 8;

    /// The id that an input's part has as its `contents`.
    pub fn of(contents: &[u8]) -> SceneId {
        SceneId(contents.first_chunk().copied().unwrap_or_default())
    }

    /// The reverse of [`of`](Self::of).
    pub fn contents(self) -> Vec<u8> {
        self.0.into()
    }

    /// The scene, if this process has met it.
    pub fn get(self) -> Option<Arc<Scene>> {
        SCENES.lock().get(&self).cloned()
    }

    /// Frees the scene, which no input has any more.
    pub fn forget(self) {
        SCENES.lock().remove(&self);
    }
}

impl Scene {
    /// Keeps the scene in this process, and gives its id.
    pub fn register(self) -> SceneId {
        let id = SceneId(hash(self.text().as_bytes()).to_le_bytes());
        SCENES.lock().entry(id).or_insert_with(|| self.into());
        id
    }

    pub(crate) fn text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// The scene whose file in `folder` has this `text`.
    pub(crate) fn parse(text: &str, folder: &Path) -> Result<Scene> {
        let mut scene: Scene = serde_json::from_str(text).context("it is damaged; restore it")?;
        let mut paths = scene.name.iter().chain(&scene.stdin).chain(scene.redirects.values());
        ensure!(paths.all(|path| is_inner(path)), "it names a file outside the run's folder; restore it");
        ensure!(scene.calls.iter().all(TestCalls::is_valid), "its calls are damaged; restore it");
        scene.files.iter_mut().try_for_each(|archive| archive.load(folder))?;
        Ok(scene)
    }

    /// The path and the bytes of its archive, if the scene is stored in `folder`.
    pub(crate) fn archive_in(&self, folder: &Path) -> Option<(PathBuf, Arc<[u8]>)> {
        self.files.as_ref().map(|archive| (folder.join(&archive.name), archive.bytes.clone()))
    }
}
