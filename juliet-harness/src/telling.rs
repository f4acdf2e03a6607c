//! Choosing a witness that tells a case's halves apart. One that gives the same error in the good build says nothing
//! about the flaw.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use brink_campaign::{Finding, Input, Place, Setup};
use brink_executor::{Fault, Replay, Replayer, Target, joined};

use crate::scoring::text_of;

/// The source line at `place`, without its indentation.
fn statement(place: &Place) -> String {
    let text = text_of(Path::new(&place.path));
    text.lines().nth((place.line as usize).wrapping_sub(1)).unwrap_or_default().trim().into()
}

/// One half of a case, ready to replay inputs.
pub(crate) struct Build {
    replayer: Replayer,
    setup: Setup,
}

impl Build {
    pub(crate) fn start(setup: &Setup) -> Result<Build> {
        let target = Arc::new(Target::open(setup)?);
        Ok(Build { setup: setup.clone(), replayer: Replayer::start(target, setup.checks, false)? })
    }

    /// The error of the kind of `flaw` that the input in the file `input` gives on a line with the same text, if any.
    pub(crate) fn shows(&mut self, flaw: &Finding, input: &Path) -> Result<Option<Fault>> {
        let faults = self.replayer.replay(&joined(&self.setup, &Input::read(input)?), u64::MAX)?.faults;
        Ok(faults.into_iter().find(|fault| {
            fault.kind == flaw.kind
                && fault.is_model() == flaw.model.is_some()
                && statement(&fault.place) == statement(&flaw.place)
        }))
    }
}

/// The first of `inputs` on which the `bad` build has `flaw` and the `good` build lacks it, with the error that it gives.
pub(crate) fn first_telling(
    [bad, good]: [&mut Build; 2],
    flaw: &Finding,
    inputs: Vec<PathBuf>,
) -> Result<Option<(Fault, PathBuf)>> {
    for input in inputs {
        if let Some(fault) = bad.shows(flaw, &input)?.filter(|fault| fault.place == flaw.place)
            && good.shows(flaw, &input)?.is_none()
        {
            return Ok(Some((fault, input)));
        }
    }
    Ok(None)
}
