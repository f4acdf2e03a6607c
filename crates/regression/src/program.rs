//! Today's build of the program that a finding was found in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use brink_campaign::{Setup, Start};
use tempfile::TempDir;

use crate::Case;

/// How to come by today's build.
pub struct Today {
    /// The user's command, if it takes the place of the stored ones.
    given: Option<Start>,
    compiler: PathBuf,
    pub(crate) scratch: TempDir,
}

impl Today {
    /// `command` runs in the current folder. If it is empty, each finding's own runs where it was found. `compiler`
    /// links the harnesses of `brink function` anew.
    pub fn new(command: Vec<OsString>, compiler: PathBuf) -> Result<Today> {
        let given =
            Some(Start { command, folder: std::env::current_dir()? }).filter(|it| !it.command.is_empty());
        let scratch =
            tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR to a writable one")?;
        Ok(Today { given, compiler, scratch })
    }

    /// The indices of `cases`, in batches that are run alike.
    pub(crate) fn batches(&self, cases: &[Case]) -> Vec<(Setup, Vec<usize>)> {
        let mut batches = Vec::<(Setup, Vec<usize>)>::new();
        for (index, Case { finding, .. }) in cases.iter().enumerate() {
            let start = self.given.as_ref().unwrap_or(&finding.setup.start).clone();
            let own = Setup { start, checks: brink_identity::checks_for(finding), ..finding.setup.clone() };
            let is_alike =
                |(setup, _): &&mut (Setup, _)| Setup { checks: own.checks, ..setup.clone() } == own;
            match batches.iter_mut().find(is_alike) {
                Some((setup, indices)) => {
                    setup.checks = setup.checks | own.checks;
                    indices.push(index);
                }
                None => batches.push((own, vec![index])),
            }
        }
        batches
    }

    /// Makes the folder of `setup` the current one, and gives the setup that runs today's build.
    pub(crate) fn enter(&self, setup: &Setup) -> Result<Setup> {
        let (Start { command, folder }, mut setup) = (&setup.start, setup.clone());
        std::env::set_current_dir(folder).with_context(|| {
            format!(
                "the program ran in {}, which cannot be entered; put its command after `--`",
                folder.display()
            )
        })?;
        if let Some(program) = command.first().map(Path::new).filter(|_| self.given.is_none()) {
            let linked = self.scratch.path().join(program.file_name().unwrap_or_default());
            if brink_functions::relink(&self.compiler, program, &linked)? {
                setup.start.command[0] = linked.into();
            }
        }
        Ok(setup)
    }
}
