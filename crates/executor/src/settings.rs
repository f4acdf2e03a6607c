//! Writing the command line and the variables of a run into the shared memory, and their colours for the twin.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use brink_campaign::{InputPart, Scene, words};
use brink_protocol::shared::{MAX_SETTINGS, Settings, Shared};

use crate::layout::InputLayout;

/// What is the same for all the runs of one scene.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// The words with which the server was started.
    pub(crate) given: Vec<OsString>,
    /// The words of a run whose input has none.
    pub(crate) usual: Vec<OsString>,
    /// The variables that a run has beside those of its input.
    pub(crate) variables: Vec<OsString>,
    /// What `@@` stands for.
    pub(crate) placeholder: Vec<u8>,
    /// The paths that the program has built in, each followed by the one that it gets instead.
    pub(crate) redirects: Vec<OsString>,
}

impl Surroundings {
    /// Has the paths that `scene` lists lead into `folder`.
    pub(crate) fn redirect(&mut self, scene: &Scene, folder: &std::path::Path) {
        let pairs = scene.redirects.iter().flat_map(|(from, to)| [from.into(), folder.join(to).into()]);
        self.redirects = pairs.collect();
    }
}

/// The settings of the last run that was loaded. Its buffers serve every run.
#[derive(Default)]
pub(crate) struct Rendered {
    text: Vec<u8>,
    /// For each stretch of the text that comes from the input: where it starts in the text and in the input, and its length.
    sources: Vec<[usize; 3]>,
}

impl Rendered {
    fn add(&mut self, strings: &[OsString]) -> u32 {
        strings.iter().for_each(|string| self.text.extend(string.as_bytes().iter().chain(&[0])));
        strings.len() as u32
    }

    /// Adds the bytes of `input` from `start` to `end`. If they end a word, its zero byte comes from the input too.
    fn copy(&mut self, input: &[u8], start: usize, end: usize) {
        self.sources.push([self.text.len(), start, end - start + usize::from(input.get(end) == Some(&0))]);
        self.text.extend(&input[start..end]);
    }

    /// Puts the settings of the joined `input` into `memory`.
    pub(crate) fn load(
        &mut self,
        input: &[u8],
        layout: InputLayout,
        around: &Surroundings,
        memory: &mut Shared,
    ) {
        self.text.clear();
        self.sources.clear();
        let mut counts = Settings { given: self.add(&around.given), ..Settings::default() };
        if !layout.feed().args {
            counts.words = self.add(&around.usual);
        }
        for word in layout.words(input, InputPart::Args) {
            // Only what stands before an `@@` has colours, so that no solver changes the file's name.
            let mut start = word.start;
            while let Some(len) = input[start..word.end].windows(2).position(|pair| pair == b"@@") {
                self.copy(input, start, start + len);
                self.text.extend(&around.placeholder);
                start += len + 2;
            }
            if start == word.start {
                self.copy(input, start, word.end);
            } else {
                self.text.extend(&input[start..word.end]);
            }
            self.text.push(0);
            counts.words += 1;
        }
        counts.variables = self.add(&around.variables);
        for variable in layout.words(input, InputPart::Env) {
            let value_len =
                words::name_and_value(&input[variable.clone()]).map_or(0, |(_, value)| value.len());
            self.text.extend(&input[variable.start..variable.end - value_len]);
            self.copy(input, variable.end - value_len, variable.end);
            self.text.push(0);
            counts.variables += 1;
        }
        counts.redirects = self.add(&around.redirects);
        self.text.truncate(MAX_SETTINGS - 1);
        memory.settings.get_mut(self.text.len()).copy_from_slice(&self.text);
        memory.control.settings.set(Settings { len: self.text.len() as u32, ..counts });
    }

    /// Gives the loaded settings the `colours` that their bytes have in the input.
    pub(crate) fn paint(&self, colours: &[u8], memory: &mut Shared) {
        let painted = memory.setting_colours.get_mut(self.text.len());
        painted.fill(0);
        for &[to, from, len] in &self.sources {
            painted
                .iter_mut()
                .skip(to)
                .zip(colours.iter().skip(from))
                .take(len)
                .for_each(|(to, from)| *to = *from);
        }
    }
}
