//! Putting inputs where the target finds them: in a file and its scene, or in the shared memory.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use brink_campaign::SceneId;
use brink_protocol::shared::{MAX_BATCH, MAX_INPUT};

use super::Server;
use crate::layout::usual_scene;
use crate::placeholder;

impl Server {
    /// Offers `inputs` for the following runs. Gives how many of them fit.
    pub(crate) fn load(&mut self, inputs: &[impl AsRef<[u8]>]) -> Result<usize> {
        if !self.is_harness {
            return self.load_file(inputs[0].as_ref()).map(|()| 1);
        }
        let (mut count, mut end) = (0, 0);
        for input in inputs.iter().take(MAX_BATCH).map(AsRef::as_ref) {
            let Some(place) = self.memory.inputs.get_mut(MAX_INPUT).get_mut(end..end + input.len()) else {
                break;
            };
            place.copy_from_slice(input);
            end += input.len();
            self.memory.input_ends[count].set(end as u32);
            count += 1;
        }
        ensure!(count > 0, "an input is over the limit of {MAX_INPUT} bytes");
        self.memory.control.batch_len.set(count as u32);
        Ok(count)
    }

    fn load_file(&mut self, input: &[u8]) -> Result<()> {
        let layout = self.target.layout();
        if layout.feed().has_settings() {
            // A start makes the folder anew, so it must come before the scene.
            self.revive()?;
            self.show(layout.scene(input))?;
            self.settings.load(input, layout, &self.surroundings, &mut self.memory);
        }
        if layout.feed().calls {
            let (scene, whole_program) = (layout.scene(input).get().unwrap_or_default(), Default::default());
            crate::calls::load(
                scene.calls.as_ref().unwrap_or(&whole_program),
                input,
                &self.target,
                &self.memory,
            );
        }
        let (slots, bytes) = (layout.slots(input), layout.bytes(input));
        self.memory.inputs.get_mut(slots.len()).copy_from_slice(slots);
        self.input.write(bytes)?;
        if let Some(large) = self.target.large_input().filter(|large| !large.is_stdin) {
            large.put_at(&self.input.path).context("cannot lay out a large input; make room in /dev/shm")?;
        }
        self.memory.control.head_len.set((input.len() - bytes.len()) as u32);
        self.memory.control.input_file.set(self.input.identity);
        self.memory.control.batch_len.set(1);
        Ok(())
    }

    /// Lays out the scene `id`, if inputs have scenes and it is not there already.
    pub(super) fn show(&mut self, id: SceneId) -> Result<()> {
        let Some(scenery) = self.scenery.as_mut().filter(|scenery| scenery.shown != Some(id)) else {
            return Ok(());
        };
        let scene = id.get().unwrap_or_else(|| usual_scene(&self.target.setup).into());
        self.input = scenery.show(id, &scene)?;
        self.surroundings.redirect(&scene, &scenery.folder);
        let relative = scene.name.as_ref().filter(|_| self.target.setup.feed.own_folder);
        self.name_input(&relative.map_or(self.input.path.clone(), Into::into));
        if let Some(test) = &scene.calls {
            [self.surroundings.usual, self.surroundings.variables] =
                [&test.words, &test.variables].map(|texts| texts.iter().map(Into::into).collect());
        }
        Ok(())
    }

    /// Has `@@` stand for `path` from now on.
    pub(super) fn name_input(&mut self, path: &Path) {
        let words = &self.target.setup.start.command[1..];
        self.surroundings.usual = placeholder::fill(words, path);
        self.surroundings.placeholder = placeholder::meaning(words, path.as_os_str().as_bytes()).into();
    }
}
