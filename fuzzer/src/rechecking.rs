//! Taking up stored findings, and replaying them once the program has been built anew.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;
use brink_campaign::{Campaign, Finding, FindingId, FlakyCause, GoneNote, Input, Peer, Setup};
use brink_executor::{Ending, Fault, Replay, findings_of, joined};
use brink_identity::{Doubt, Judge, Known, Run, Sources, Verdict, checks_for, fingerprints, plain_name};

use crate::builds::is_built_as;
use crate::events::Event;
use crate::nearby;
use crate::recorder::Sighting;
use crate::state::SharedState;
use crate::store::Witness;
use crate::tuning::AMPLE_FUEL;

/// Replays stored findings on today's program, each with the arguments and limits that it was found with.
struct Rechecker<'s> {
    state: &'s SharedState<'s>,
    replayers: Vec<(Setup, Result<Box<dyn Replay>>)>,
    /// The replays that ran as the campaign does, for the errors that are new.
    runs: Vec<(Vec<Fault>, Vec<u8>)>,
    /// The campaign as it was before this start changed it. It is read when first needed.
    earlier: Option<Earlier>,
}

struct Earlier {
    known: Known,
    fingerprints: HashMap<FindingId, String>,
}

impl Earlier {
    fn read(state: &SharedState<'_>) -> Result<Earlier> {
        let campaign = Campaign::read(&state.options.out)?;
        let findings = Vec::from_iter(campaign.findings.iter().map(|stored| &stored.finding));
        let known = Known { functions: state.builds.earlier_functions.clone(), ..Known::of(&campaign) };
        Ok(Earlier {
            known,
            fingerprints: findings.iter().map(|it| it.id()).zip(fingerprints(&findings)).collect(),
        })
    }
}

/// A stored finding, and what today's build makes of it.
struct Judged {
    stored: Finding,
    input: Input,
    verdict: Verdict,
}

impl Rechecker<'_> {
    /// A stored finding's input. One that cannot be read costs only itself.
    fn input_of(&self, finding: &Finding) -> Option<Input> {
        let input = self.state.store.input_of(finding);
        input
            .map_err(|error| self.state.notifier.warn(&format!("passing over a stored finding: {error:#}")))
            .ok()
    }

    /// Has `finding` examined on its stored `input`.
    fn examine(&self, finding: &Finding, input: &Input) {
        if finding.operation.is_some() {
            let input = self.state.options.join(input).into();
            self.state.store.lock().examine(Witness {
                id: finding.id(),
                input,
                parent: 0,
                fuel: AMPLE_FUEL,
                depth: 0,
            });
        }
    }

    /// How today's program is run for `stored`.
    fn setup_for(&self, stored: &Finding) -> Setup {
        let (current, Setup { start, checks, limits, feed, .. }) = (&self.state.options.setup, &stored.setup);
        let command =
            current.start.command.iter().take(1).chain(start.command.iter().skip(1)).cloned().collect();
        let checks = *checks | current.checks | checks_for(stored);
        let (accuracy_threshold, libraries) = (stored.setup.accuracy_threshold, current.libraries.clone());
        Setup { accuracy_threshold, libraries, ..Setup::new(command, checks, *limits, *feed) }
    }

    /// What `input` does when it runs as for `stored`, or why it cannot.
    fn replay(&mut self, stored: &Finding, input: &Input) -> Result<Result<Run, Doubt>> {
        if let Some(size) = input.recipe().map(|it| it.size()).filter(|&it| it > self.state.options.largest())
        {
            return Ok(Err(crate::growth::beyond_largest(size)));
        }
        let (current, setup) = (&self.state.options.setup, self.setup_for(stored));
        let index =
            self.replayers.iter().position(|(known, _)| *known == setup).unwrap_or(self.replayers.len());
        if index == self.replayers.len() {
            self.replayers.push((setup.clone(), self.state.target.replayer(&setup)));
        }
        let run = match &mut self.replayers[index].1 {
            Ok(replayer) => brink_identity::replay(&mut **replayer, &stored.setup, input)?,
            Err(error) => return Ok(Err(Doubt::NoRun(format!("{error:#}")))),
        };
        if (Setup { checks: current.checks, ..setup }) == *current {
            let is_checked =
                |it: &&Fault| it.firing.iter().all(|firing| current.checks.at(&firing.site).has(it.kind));
            let faults = run.faults.iter().filter(is_checked).cloned().collect();
            self.runs.push((faults, joined(current, input)));
        }
        Ok(Ok(run))
    }

    /// Replays and judges `findings`, or as many as the campaign has time for.
    fn judge(&mut self, findings: impl Iterator<Item = (Finding, Input)>) -> Result<Vec<Judged>> {
        let (state, mut all, mut judge) = (self.state, Vec::new(), None);
        for (mut stored, input) in findings.take_while(|_| !state.control.is_stopping()) {
            let run = self.replay(&stored, &input)?;
            let Earlier { known, fingerprints } = match &mut self.earlier {
                Some(earlier) => earlier,
                none => none.insert(Earlier::read(state)?),
            };
            // A run may have loaded another library.
            let program = state.target.program();
            judge.take_if(|judge: &mut Judge| !judge.is_for(&program));
            let judge = judge.get_or_insert_with(|| Judge::new(&program, known, Sources::default()));
            let verdict = match run {
                Ok(run) if run.ending == Ending::Cancelled => break,
                Ok(run) => {
                    let evidence = judge.study(&run);
                    judge.verdict(&stored, &evidence, &|_| false)
                }
                Err(doubt) => Verdict::NotShown(doubt),
            };
            stored.fingerprint =
                stored.fingerprint.take().or_else(|| fingerprints.get(&stored.id()).cloned());
            all.push(Judged { stored, input, verdict });
        }
        if let Some(mut judge) = judge {
            let is_open = |it: &&mut Judged| !it.stored.gone && matches!(it.verdict, Verdict::Gone(_));
            let mut open = Vec::from_iter(all.iter_mut().filter(is_open));
            while let Some(setup) = open.first().map(|first| self.setup_for(&first.stored)) {
                let alike = open.extract_if(.., |it| self.setup_for(&it.stored) == setup).collect();
                self.seek_nearby(&mut judge, &setup, alike)?;
            }
        }
        Ok(all)
    }

    /// Looks for the `open` findings, which their own inputs no longer give, as `brink check` does: on the inputs of the
    /// others, and then around their own.
    fn seek_nearby(&self, judge: &mut Judge, setup: &Setup, mut open: Vec<&mut Judged>) -> Result<()> {
        let SharedState { options, control, .. } = self.state;
        let functions = Vec::from_iter(open.iter().map(|it| judge.functions_for(&it.stored)));
        let search = nearby::Search {
            setup,
            focus: functions.iter().flatten().cloned().collect(),
            execs: nearby::DEFAULT_EXECS,
            time: options.time.map(|time| time.saturating_sub(control.time())),
            interrupt: control.interrupt,
        };
        let near = search.around(open.iter().map(|it| (&it.stored, it.input.clone())).collect())?;
        let on_others = self.runs.iter().flat_map(|(faults, input)| {
            findings_of(faults, &options.setup)
                .into_iter()
                .map(|error| (error, options.layout().split(input)))
        });
        let mut by_function = HashMap::<_, Vec<_>>::new();
        for (index, names) in functions.iter().enumerate() {
            names.iter().for_each(|name| by_function.entry(plain_name(name)).or_default().push(index));
        }
        let mut noted = HashSet::new();
        for (error, input) in on_others.chain(near).filter(|(error, _)| noted.insert(error.id())) {
            let Some(indices) = by_function.get(&plain_name(&error.place.function)) else { continue };
            let error = judge.quote(error);
            for &index in indices {
                let Judged { stored, input: own, verdict } = &mut *open[index];
                if matches!(verdict, Verdict::Gone(_)) && judge.is_same(stored, &error) {
                    (*own, *verdict) = (input.clone(), Verdict::Occurs(error.clone().into()));
                }
            }
        }
        for Judged { stored, input, verdict } in
            open.iter_mut().filter(|it| matches!(it.verdict, Verdict::Gone(_)))
        {
            if let Some(regrown) =
                crate::regrow(setup, judge, stored, input, options.largest(), &|| control.is_stopping())?
            {
                (*verdict, *input) = regrown;
            }
        }
        if control.is_interrupted() || options.time.is_some_and(|time| control.time() >= time) {
            let cause = "the campaign ended before the search around its input did. Resume it for longer";
            for it in open.iter_mut().filter(|it| matches!(it.verdict, Verdict::Gone(_))) {
                it.verdict = Verdict::NotShown(Doubt::NoRun(cause.into()));
            }
        }
        Ok(())
    }

    /// Settles whether each of the instance's `own` findings still occurs. Gives how many have stopped to.
    fn check_own(&mut self, own: Vec<Finding>) -> Result<usize> {
        let open = HashSet::<_>::from_iter(own.iter().map(Finding::id));
        let with_inputs =
            Vec::from_iter(own.into_iter().filter_map(|it| self.input_of(&it).map(|input| (it, input))));
        let (SharedState { store, notifier, .. }, mut gone) = (self.state, 0);
        let mut all = self.judge(with_inputs.into_iter())?;
        // If several findings have become one error, it goes to one that is not gone, and that has not moved.
        all.sort_by_cached_key(|Judged { stored, verdict, .. }| {
            (stored.gone, !matches!(verdict, Verdict::Occurs(fresh) if fresh.id() == stored.id()))
        });
        let mut waiting = HashMap::<_, _>::from_iter(all.iter().map(|it| it.stored.id()).zip(0..));
        let settled = Vec::from_iter(store.lock().current().map(Finding::id));
        let mut carried = HashSet::<_>::from_iter(settled.into_iter().filter(|id| !open.contains(id)));
        for index in 0..all.len() {
            waiting.remove(&all[index].stored.id());
            let cause = match all[index].verdict.clone() {
                Verdict::Occurs(fresh) if carried.insert(fresh.id()) => {
                    if fresh.id() != all[index].stored.id()
                        && let Some(discriminator) = store.change(|store| store.vacate(fresh.id()))?
                        && let Some(displaced) = waiting.remove(&fresh.id())
                    {
                        all[displaced].stored.discriminator = discriminator;
                        waiting.insert(all[displaced].stored.id(), displaced);
                    }
                    let Judged { stored, input, .. } = &all[index];
                    let finding = stored.carried_to(*fresh);
                    store.change(|store| store.replace(stored, finding.clone()))?;
                    store.give_input(&finding, input)?;
                    self.examine(&finding, input);
                    continue;
                }
                _ if all[index].stored.gone => continue,
                Verdict::Occurs(fresh) => {
                    format!("it has become one with the finding {}. Fix that", fresh.id())
                }
                Verdict::NotShown(doubt) => doubt.to_string(),
                Verdict::Gone(_) => {
                    gone += 1;
                    store.change(|store| store.retire(&all[index].stored))?;
                    notifier.tell(Event::Gone(&all[index].stored));
                    continue;
                }
            };
            let kept = store.change(|store| store.keep(&all[index].stored, cause))?;
            notifier.tell(Event::NotShown(&kept));
        }
        Ok(gone)
    }

    /// What today's build makes of the findings of `peer`, on this same program. `None` if the campaign ends first.
    fn check_peer(&mut self, peer: &Peer) -> Result<Option<GoneNote>> {
        let start = &self.state.options.setup.start;
        let ours = peer.findings()?.into_iter().filter(|(Finding { setup, .. }, _)| {
            (&setup.start.folder, setup.start.command.first()) == (&start.folder, start.command.first())
        });
        let mut note = GoneNote { execs: peer.execs, ..GoneNote::default() };
        for Judged { stored, verdict, .. } in
            self.judge(ours.filter_map(|(stored, path)| Some((stored, Input::read(&path).ok()?))))?
        {
            match verdict {
                Verdict::Gone(_) => drop(note.ids.insert(stored.id())),
                Verdict::Occurs(fresh) if fresh.id() != stored.id() => {
                    note.moved.insert(stored.id(), stored.carried_to(*fresh));
                }
                Verdict::Occurs(_) | Verdict::NotShown(_) => {}
            }
        }
        Ok((!self.state.control.is_stopping()).then_some(note))
    }
}

/// Takes up the stored findings. After a new build they are replayed, with those of the instances that have stopped on
/// an older one. One that such a replay has not shown is replayed at every start.
pub(crate) fn recall_findings<'s>(state: &'s SharedState<'s>) -> Result<()> {
    let SharedState { options, control, builds, store, .. } = state;
    let (is_same_build, all) = (builds.is_unchanged, store.lock().all());
    let (flaky, own): (Vec<_>, Vec<_>) = all.into_iter().partition(|finding| finding.flaky.is_some());
    let mut rechecker = Rechecker { state, replayers: Vec::new(), runs: Vec::new(), earlier: None };
    let (open, settled): (Vec<_>, Vec<_>) =
        own.into_iter().partition(|it| !is_same_build || it.not_shown.is_some());
    let is_due =
        |it: &&Finding| !it.gone && (!it.examined || it.flow.as_ref().is_some_and(|flow| flow.stale));
    for finding in settled.iter().filter(is_due) {
        rechecker.input_of(finding).inspect(|input| rechecker.examine(finding, input));
    }
    let findings = open.len();
    let gone = rechecker.check_own(open)?;
    if !is_same_build && findings > 0 {
        state.notifier.tell(Event::Checked { findings, gone });
    }
    for stored in flaky.iter().filter(|stored| !stored.gone && !control.is_stopping()) {
        rechecker.input_of(stored).map(|input| rechecker.replay(stored, &input)).transpose()?;
        // This start may have been given the rights that the last one lacked.
        if !is_same_build || stored.flaky.is_some_and(|flaky| flaky.cause == FlakyCause::Refusal) {
            store.change(|store| store.retire(stored))?;
        }
    }
    builds.is_checked.fetch_or(!control.is_stopping(), Relaxed);

    let mut notes = BTreeMap::new();
    for peer in Peer::all_in(&options.out)?.into_iter().filter(|peer| peer.name != options.name) {
        let earlier = builds
            .gone_from
            .lock()
            .remove(&peer.name)
            .filter(|note| is_same_build && note.execs == peer.execs);
        let is_stale = || state.profile.has_peers && !is_built_as(state.target, &peer.build);
        let note = if earlier.is_none() && is_stale() { rechecker.check_peer(&peer)? } else { earlier };
        notes.extend(note.map(|note| (peer.name, note)));
    }
    *builds.gone_from.lock() = notes;

    // The errors that are none of the old findings are new ones. They come last, when all the old have their places.
    for (faults, input) in rechecker.runs {
        state.recorder().confirm(
            &faults,
            &Sighting { input: &input, parent: 0, fuel: AMPLE_FUEL, on_seed: false, asked_for: false },
        )?;
    }
    Ok(())
}
