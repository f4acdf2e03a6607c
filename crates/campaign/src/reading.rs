//! A whole campaign, read for a report. It may be running meanwhile.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::Input;
use crate::files::{self, INPUT, MANIFEST, REPRODUCER, SEARCH, STATS, Version, read_or_note, read_required};
use crate::migration::{self, Migrated};
use crate::{Build, Finding, FindingId, FunctionSet, GoneNote, Guards, SearchState, Stats, project};

/// A finding and where its input is.
#[derive(Clone, Debug)]
pub struct StoredFinding {
    /// The finding.
    pub finding: Finding,
    /// The finding's input, relative to the campaign's folder.
    pub input: PathBuf,
    /// A C program that reproduces it, if there is one, likewise.
    pub reproducer: Option<PathBuf>,
}

/// One instance of a campaign, as another sees it.
pub struct Peer {
    /// The instance's name.
    pub name: String,
    /// The runs that it has made.
    pub execs: u64,
    /// The build on which it last confirmed its findings.
    pub build: Build,
    folder: PathBuf,
}

impl Peer {
    /// The instances in `out`.
    pub fn all_in(out: &Path) -> Result<Vec<Peer>> {
        let peer = |folder: PathBuf| Peer {
            name: name_of(&folder),
            execs: read_or_note::<Stats>(&folder.join(STATS), &mut Vec::new()).unwrap_or_default().execs,
            build: read_or_note::<SearchState>(&folder.join(SEARCH), &mut Vec::new())
                .unwrap_or_default()
                .images,
            folder,
        };
        Ok(files::entries(out)?
            .into_iter()
            .filter(|folder| files::is_instance(folder).unwrap_or(false))
            .map(peer)
            .collect())
    }

    /// The instance's confirmed findings that are not gone, each with the path of its input.
    pub fn findings(&self) -> Result<Vec<(Finding, PathBuf)>> {
        let all = files::read_findings(&self.folder, &mut Vec::new())?.into_iter();
        Ok(all
            .filter(|(it, _)| !it.gone && it.flaky.is_none())
            .map(|(it, folder)| (it, folder.join(INPUT)))
            .collect())
    }
}

fn name_of(instance: &Path) -> String {
    instance.file_name().unwrap_or_default().to_string_lossy().into()
}

/// All the instances in one folder.
#[derive(Clone, Debug, Default)]
pub struct Campaign {
    /// The folder.
    pub folder: PathBuf,
    /// The instances' totals. Time and edges are the most that one has, stability the least, and the rest are sums.
    pub stats: Stats,
    /// The folder of each instance.
    pub instances: Vec<PathBuf>,
    /// The findings in source order, each with the evidence of all instances, and the input of the most severe.
    pub findings: Vec<StoredFinding>,
    /// The errors that no replay has confirmed, likewise.
    pub flaky: Vec<StoredFinding>,
    /// What the instances' queues do at each guard.
    pub guards: Guards,
    /// What has kept an instance from doing its job.
    pub warnings: Vec<String>,
    /// What is wrong with each file that could not be read.
    pub damage: Vec<String>,
    /// How many of those files describe a finding or an instance, so that findings or warnings may be lost.
    pub lost_descriptions: usize,
    /// The warnings of instances that have not done their job at all. A lack of findings then means nothing.
    pub failures: Vec<String>,
    /// The functions of the instances' builds, if each instance has stored them.
    pub functions: Option<FunctionSet>,
}

/// Gives `finding`, which a call in a test has shown, the call that its `input` makes.
fn note_call(finding: &mut Finding, input: &Path) {
    let Some(input) = Input::read_unlinked(input) else { return };
    if let Some(calls) = input.scene().as_ref().and_then(|scene| scene.calls.as_ref()) {
        let (call, test) = calls.blame(&input, &finding.setup.ranges, &finding.stack);
        (finding.call, finding.test) = (call, Some(test));
    }
}

/// Makes one of all the `findings` that have one id, and puts them in source order.
fn join(mut findings: Vec<StoredFinding>) -> Vec<StoredFinding> {
    findings.sort_by(|StoredFinding { finding: a, .. }, StoredFinding { finding: b, .. }| {
        (a.gone, a.flaky.is_some(), a.not_shown.is_some())
            .cmp(&(b.gone, b.flaky.is_some(), b.not_shown.is_some()))
            .then(a.found_at_seconds.total_cmp(&b.found_at_seconds))
    });
    let mut by_id: HashMap<FindingId, StoredFinding> = HashMap::new();
    for stored in findings {
        let Some(known) = by_id.get_mut(&stored.finding.id()) else {
            by_id.insert(stored.finding.id(), stored);
            continue;
        };
        let is_plainer =
            stored.finding.extremity.zip(known.finding.extremity).is_some_and(|(new, old)| new < old);
        let wins_ties = !known.finding.examined || is_plainer;
        if stored.finding.gone || stored.finding.not_shown.is_some() {
            continue;
        } else if let Some((all, more)) = known.finding.flaky.as_mut().zip(stored.finding.flaky) {
            all.count = all.count.saturating_add(more.count);
        } else if stored.finding.flaky.is_none() && known.finding.absorb(stored.finding, wins_ties) {
            (known.input, known.reproducer) = (stored.input, stored.reproducer);
        }
    }
    let mut joined = Vec::from_iter(by_id.into_values());
    joined.sort_by_cached_key(|StoredFinding { finding, .. }| {
        (
            finding.place.path.clone(),
            finding.place.line,
            finding.place.column,
            finding.kind,
            finding.discriminator,
        )
    });
    joined
}

impl Campaign {
    /// Reads the campaign in `out`, which may also be the folder of a single instance.
    pub fn read(out: &Path) -> Result<Campaign> {
        ensure!(
            out.is_dir(),
            "{} is not a folder; name the one that `brink fuzz` was given with -o",
            out.display()
        );
        let functions = Some(FunctionSet::default());
        let mut campaign = Campaign { folder: out.to_owned(), functions, ..Campaign::default() };
        let mut notes = Vec::new();
        for instance in files::entries(out)?.into_iter().chain([out.to_owned()]) {
            if files::is_instance(&instance)? {
                notes.extend(campaign.add_state(&instance));
                campaign.instances.push(instance);
            }
        }
        ensure!(
            !campaign.instances.is_empty(),
            "{} holds no Brink campaign; name the folder that `brink fuzz` was given with -o",
            out.display()
        );

        let (mut findings, mut all_edges) = (Vec::new(), Vec::new());
        for instance in campaign.instances.clone() {
            let (name, Stats { execs, edges, .. }) = (name_of(&instance), campaign.add_totals(&instance));
            all_edges.push((name.clone(), edges));
            if execs == 0 {
                campaign.fail(format!(
                    "{} has recorded no run, and so has searched nothing. Run its campaign again, or remove it",
                    instance.display()
                ));
            }
            let notes = Vec::from_iter(notes.iter().filter(|(of, note)| *of == name && note.execs == execs));
            let before = campaign.damage.len();
            for (mut finding, folder) in files::read_findings(&instance, &mut campaign.damage)? {
                let id = finding.id();
                finding.gone |= notes.iter().any(|(_, note)| note.ids.contains(&id));
                if let Some(moved) = notes.iter().find_map(|(_, note)| note.moved.get(&id)) {
                    finding = Finding { gone: finding.gone, ..moved.clone() };
                }
                let input = folder.strip_prefix(out).unwrap_or(&folder).join(INPUT);
                let reproducer = finding.call.is_some().then(|| input.with_file_name(REPRODUCER));
                if finding.setup.feed.calls {
                    note_call(&mut finding, &folder.join(INPUT));
                }
                findings.push(StoredFinding { finding, input, reproducer });
            }
            campaign.lost_descriptions += campaign.damage.len() - before;
        }
        campaign.stats.edges =
            project::edges_of(out, all_edges.iter().map(|(name, edges)| (&**name, *edges)));
        campaign.stats.seconds = campaign.stats.seconds.max(project::seconds_in(out));
        campaign.warnings.sort();
        campaign.warnings.dedup();
        (campaign.flaky, campaign.findings) =
            join(findings).into_iter().partition(|stored| stored.finding.flaky.is_some());
        Ok(campaign)
    }

    fn fail(&mut self, warning: String) {
        self.warnings.push(warning.clone());
        self.failures.push(warning);
    }

    /// Adds what `instance` says of its last start, and gives its notes on other instances.
    fn add_state(&mut self, instance: &Path) -> BTreeMap<String, GoneNote> {
        let before = self.damage.len();
        let version: Option<Version> = read_required(&instance.join(MANIFEST), &mut self.damage);
        let read = if version.is_some_and(|it| migration::has_search_file(it.format)) {
            read_required
        } else {
            read_or_note
        };
        let state = read(&instance.join(SEARCH), &mut self.damage)
            .map_or_else(SearchState::default, |Migrated(it)| it);
        self.lost_descriptions += self.damage.len() - before;
        let target =
            project::is_in(&self.folder).then(|| format!("{}: ", project::target_of(&name_of(instance))));
        let named = |warning: String| target.clone().unwrap_or_default() + &warning;
        state.failures.into_iter().for_each(|warning| self.fail(named(warning)));
        self.warnings.extend(state.warnings.into_iter().map(named));
        self.functions = self.functions.take().zip(state.functions).map(|(mut all, more)| {
            all.extend(more);
            all
        });
        state.gone_from
    }

    /// Adds the totals and the guards of `instance`, and gives its own totals.
    fn add_totals(&mut self, instance: &Path) -> Stats {
        self.guards.add(Guards::read(instance, &mut self.damage));
        let (total, part): (_, Stats) =
            (&mut self.stats, read_or_note(&instance.join(STATS), &mut self.damage).unwrap_or_default());
        total.seconds = total.seconds.max(part.seconds);
        total.sites = total.sites.max(part.sites);
        total.add_counts(&part);
        part
    }
}
