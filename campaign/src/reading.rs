//! A whole campaign, read for a report. It may be running meanwhile.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::files::{self, INPUT, REPRODUCER};
use crate::{Finding, Guards, Stats};

/// A finding and where its input is.
#[derive(Clone, Debug)]
pub struct StoredFinding {
    /// The finding.
    pub finding: Finding,
    /// Its input, relative to the campaign's folder.
    pub input: PathBuf,
    /// A C program that reproduces it, if there is one, likewise.
    pub reproducer: Option<PathBuf>,
}

/// All the instances in one folder.
#[derive(Clone, Debug)]
pub struct Campaign {
    /// The folder.
    pub folder: PathBuf,
    /// The instances' totals. Time and edges are those of the instance that has most, and the rest are sums.
    pub stats: Stats,
    /// The folder of each instance.
    pub instances: Vec<PathBuf>,
    /// The findings in source order, each from the instance that has followed it furthest, or else found it soonest.
    pub findings: Vec<StoredFinding>,
}

impl Campaign {
    /// Reads the campaign in `out`, which may also be the folder of a single instance.
    pub fn read(out: &Path) -> Result<Campaign> {
        ensure!(
            out.is_dir(),
            "{} is not a folder; name the one that `brink fuzz` was given with -o",
            out.display()
        );
        let mut campaign = Campaign {
            folder: out.to_owned(),
            stats: Stats::default(),
            instances: Vec::new(),
            findings: Vec::new(),
        };
        for instance in files::entries(out)?.into_iter().chain([out.to_owned()]) {
            if files::is_instance(&instance)? {
                campaign.add(&instance)?;
                campaign.instances.push(instance);
            }
        }
        ensure!(
            !campaign.instances.is_empty(),
            "{} holds no Brink campaign; name the folder that `brink fuzz` was given with -o",
            out.display()
        );

        let mut seen = HashSet::new();
        campaign.findings.sort_by(|a, b| {
            let rank =
                |finding: &Finding| (finding.gone, finding.gravest_role().is_none(), finding.gravest_role());
            rank(&a.finding)
                .cmp(&rank(&b.finding))
                .then(a.finding.found_at_seconds.total_cmp(&b.finding.found_at_seconds))
        });
        campaign.findings.retain(|stored| seen.insert(stored.finding.id()));
        campaign.findings.sort_by_cached_key(|StoredFinding { finding, .. }| {
            (finding.place.path.clone(), finding.place.line, finding.place.column, finding.kind)
        });
        Ok(campaign)
    }

    /// What the instances' queues do at each guard.
    pub fn guards(&self) -> Result<Guards> {
        let mut guards = Guards::default();
        self.instances.iter().try_for_each(|instance| Guards::read(instance).map(|own| guards.add(own)))?;
        Ok(guards)
    }

    fn add(&mut self, instance: &Path) -> Result<()> {
        let (total, part) = (&mut self.stats, files::read_stats(instance)?);
        total.seconds = total.seconds.max(part.seconds);
        total.edges = total.edges.max(part.edges);
        for (total, part) in [
            (&mut total.execs, part.execs),
            (&mut total.corpus, part.corpus),
            (&mut total.branches_solved, part.branches_solved),
            (&mut total.guards_solved, part.guards_solved),
            (&mut total.twin_execs, part.twin_execs),
            (&mut total.lost_records, part.lost_records),
        ] {
            *total = total.saturating_add(part);
        }
        for (finding, folder) in files::read_findings(instance)? {
            let input = folder.strip_prefix(&self.folder).unwrap_or(&folder).join(INPUT);
            let reproducer = finding.call.is_some().then(|| input.with_file_name(REPRODUCER));
            self.findings.push(StoredFinding { finding, input, reproducer });
        }
        Ok(())
    }
}
