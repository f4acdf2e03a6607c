//! The folder in which a run finds the files of its input's scene.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_campaign::{Scene, SceneId};

use crate::confinement::{Undo, remove};
use crate::scratch::{InputFile, Scratch};

pub(crate) struct Scenery {
    /// It lies in a scratch folder of its own, and stays the same one for as long as a server runs in it.
    pub(crate) folder: PathBuf,
    /// The file that is the server's standard input, whichever scene is shown.
    pub(crate) stdin: InputFile,
    /// The scene that the folder holds.
    pub(crate) shown: Option<SceneId>,
    undo: Undo,
    _scratch: Scratch,
}

impl Scenery {
    pub(crate) fn new() -> Result<Scenery> {
        let (scratch, stdin) = (Scratch::in_memory()?, InputFile::new("input")?);
        let folder = scratch.path().join("run");
        Ok(Scenery { folder, stdin, shown: None, undo: Undo::default(), _scratch: scratch })
    }

    /// Makes the folder anew, after a run that has left it in a state which cannot be undone. No server may run in it.
    pub(crate) fn clear(&mut self) -> Result<()> {
        (self.shown, self.undo) = Default::default();
        remove(&self.folder).ok();
        fs::create_dir(&self.folder).with_context(|| self.cannot_write())
    }

    fn cannot_write(&self) -> String {
        format!("cannot put a run's files into {}; free some space there", self.folder.display())
    }

    /// Fills the folder with `scene`, whose id is `id`. Gives the file for the input's bytes.
    pub(crate) fn show(&mut self, id: SceneId, scene: &Scene) -> Result<InputFile> {
        let fill = |folder: &Path| {
            fs::read_dir(folder)?.try_for_each(|entry| remove(&entry?.path()))?;
            scene.files.iter().try_for_each(|archive| archive.unpack(folder))?;
            scene
                .name
                .iter()
                .try_for_each(|name| fs::create_dir_all(folder.join(name).with_file_name("")))?;
            scene.stdin.as_ref().map_or(Ok(Vec::new()), |name| fs::read(folder.join(name)))
        };
        let stdin = fill(&self.folder).with_context(|| self.cannot_write())?;
        self.stdin.write(&stdin)?;
        let input = match &scene.name {
            Some(name) => InputFile::at(self.folder.join(name))?,
            None => self.stdin.alias()?,
        };
        self.undo = Undo::of_scene(&self.folder, scene.name.as_deref().map(Path::new))
            .with_context(|| self.cannot_write())?;
        self.shown = Some(id);
        Ok(input)
    }

    /// Undoes what a run has written there. Gives `false` if the folder must be [cleared](Self::clear) instead.
    pub(crate) fn undo_changes(&mut self) -> bool {
        self.undo.undo()
    }
}
