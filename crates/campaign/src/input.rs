//! An input as it is stored: its bytes in one file, and each further [part](InputPart) in another.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use brink_protocol::clock::Clock;
use brink_protocol::shared::MAX_INPUT;

use crate::part::{InputPart, rand_contents, rand_values};
use crate::words::{self, Word};
use crate::{Recipe, Scene, SceneId};

/// The most bytes that are read of a part's file.
const LONGEST_PART_FILE: usize = 1 << 23;

/// All that a run is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Input {
    /// What the program reads, or the text of a [`Recipe`] for that.
    pub bytes: Vec<u8>,
    /// The other things that the campaign chooses.
    pub parts: BTreeMap<InputPart, Vec<u8>>,
}

fn read_within(path: &Path, limit: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
}

/// The contents of the `part` that is stored at `path`, if there is one.
fn read_part(part: InputPart, path: &Path) -> Result<Option<Vec<u8>>> {
    match read_within(path, LONGEST_PART_FILE) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        text => part.parse(&String::from_utf8_lossy(&text?), path.parent().unwrap_or(path)).map(Some),
    }
}

impl From<Vec<u8>> for Input {
    fn from(bytes: Vec<u8>) -> Input {
        Input { bytes, parts: BTreeMap::new() }
    }
}

impl Input {
    /// What the first calls of `rand` return, if the input chooses that. Those left out return zero.
    pub fn rand(&self) -> Option<Vec<u32>> {
        self.parts.get(&InputPart::Rand).map(|contents| rand_values(contents))
    }

    /// Has the first calls of `rand` return `values`.
    pub fn set_rand(&mut self, values: &[u32]) {
        self.parts.insert(InputPart::Rand, rand_contents(values));
    }

    /// The words of a `part` that is a list, if the input has that part.
    pub fn words(&self, part: InputPart) -> Option<Vec<Word>> {
        self.parts.get(&part).map(|contents| words::unpack(contents).map(Word::from).collect())
    }

    /// Gives a `part` that is a list these `words`.
    pub fn set_words(&mut self, part: InputPart, words: &[Word]) {
        self.parts.insert(part, words::pack(words));
    }

    /// The clock, if the input chooses that.
    pub fn clock(&self) -> Option<Clock> {
        self.parts.get(&InputPart::Clock).map(|contents| Clock::from_bytes(contents))
    }

    /// What surrounds its bytes, if the input chooses that.
    pub fn scene(&self) -> Option<Arc<Scene>> {
        SceneId::of(self.parts.get(&InputPart::Scene)?).get()
    }

    /// The recipe for what the program reads, if the input is stored as one.
    pub fn recipe(&self) -> Option<Recipe> {
        Recipe::parse(&self.bytes).ok()?
    }

    /// How many bytes the program is given.
    pub fn size(&self) -> u64 {
        self.recipe().map_or(self.bytes.len() as u64, |recipe| recipe.size())
    }

    /// The bytes that the program is given, unless they are more than an ordinary run takes.
    pub fn real_bytes(self) -> Option<Vec<u8>> {
        match self.recipe() {
            Some(recipe) => (recipe.size() <= MAX_INPUT as u64).then(|| recipe.bytes()),
            None => Some(self.bytes),
        }
    }

    /// This input for a search, in which a recipe has its [small form](Recipe::small_form).
    pub fn for_search(self) -> Input {
        match self.recipe() {
            Some(recipe) => Input { bytes: recipe.small_form(), ..self },
            None => self,
        }
    }

    /// Reads the input at `path`, with the parts that are stored for it.
    pub fn read(path: &Path) -> Result<Input> {
        let shown = path.display();
        let mut input = Input::from(read_within(path, MAX_INPUT).with_context(|| {
            format!("cannot read the input {shown}; name a file, and put the program after `--`")
        })?);
        for part in InputPart::ALL {
            let path = part.path(path);
            let contents = read_part(part, &path)
                .with_context(|| format!("cannot read the {} in {}", part.description(), path.display()))?;
            input.parts.extend(contents.map(|contents| (part, contents)));
        }
        let limit = MAX_INPUT - input.parts.keys().map(|part| part.room()).sum::<usize>();
        ensure!(
            input.bytes.len() <= limit,
            "{shown} is over the limit of {limit} bytes; use a smaller input"
        );
        Recipe::parse(&input.bytes).with_context(|| format!("cannot use the recipe {shown}"))?;
        Ok(input)
    }

    /// Reads the input at `path` for a report. A link could put any file of the reader's into one that is then passed on.
    pub fn read_unlinked(path: &Path) -> Option<Input> {
        let has_link = path.is_symlink() || InputPart::ALL.iter().any(|part| part.path(path).is_symlink());
        if has_link { None } else { Input::read(path).ok() }
    }

    /// The path and the bytes of each file for its parts, if the input is stored at `path`. They are to be written first, so
    /// that the input is never seen without them. An archive that is there already is left out.
    pub(crate) fn part_files(&self, path: &Path) -> Vec<(PathBuf, Vec<u8>)> {
        let archive = self.scene().and_then(|scene| scene.archive_in(InputPart::Scene.path(path).parent()?));
        let archive = archive.filter(|(path, _)| !path.exists()).map(|(path, bytes)| (path, bytes.to_vec()));
        let parts =
            self.parts.iter().map(|(part, contents)| (part.path(path), part.text(contents).into_bytes()));
        archive.into_iter().chain(parts).collect()
    }

    /// Writes it so that [`read`](Self::read) finds it at `path`.
    pub fn write(&self, path: &Path) -> std::io::Result<()> {
        for (path, text) in self.part_files(path) {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, text)?;
        }
        fs::write(path, &self.bytes)
    }
}
