//! Every share of the work, in one table.

/// Something that a worker spends work on. A stage has one activity, and may do parts of its work under others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    /// Running other fuzzers' inputs.
    Import,
    /// Examining a new finding.
    Examine,
    /// Examining a further witness of a finding.
    Reexamine,
    /// Taking the guard profile of an entry.
    Profile,
    /// Taking the taint trace of an entry. This also counts as [`Twin`](Self::Twin).
    Trace,
    /// Finding by experiment which bytes feed the sites that have no labels.
    Probe,
    /// Splicing two entries that each set one operand of a guard, or that each have other words.
    Join,
    /// Trying an option or a variable that has come to light.
    Settings,
    /// Cutting what an entry does not need out of it.
    Trim,
    /// Judging the accuracy of a run that is suspected of losing digits.
    Judge,
    /// Changing the least accurate inputs, with that judge as the guide.
    Climb,
    /// Growing an input. Its share comes off the top, through a [`Purse`](crate::Purse).
    Grow,
    /// Replaying an entry on the 32-bit judge.
    Model,
    /// An attempt at a predicate.
    Solve,
    /// A turn of havoc.
    Mutate,
    /// The twin's runs for new entries.
    Twin,
    /// The twin's runs for an attempt at a predicate.
    Narrow,
    /// Turns of havoc that keep ErrBits.
    Measure,
    /// Turns of havoc on the input of a peak.
    Peak,
    /// Replays of errors that have failed to replay before.
    FlakyReplay,
    /// Letting runs go on that were out of fuel.
    SlowRun,
}

/// The most work that an activity may have.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    /// A percentage of the recent work.
    pub percent: u64,
    /// Microseconds beyond that, so that the activity need not wait at the start.
    pub allowance: u64,
}

const fn cap(percent: u64, allowance: u64) -> Option<Cap> {
    Some(Cap { percent, allowance })
}

/// How the work is divided. Shares are in percent, and an activity with no cap gets all that it asks for.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    /// The guards' least share of the solver's work. New branches keep arriving, and would starve them.
    pub guards: u64,
    /// How far that share falls and rises when guards find less or more for their work than branches.
    pub guards_by_yield: (u64, u64),
    /// Havoc's least share of the search while untried predicates are waiting. Havoc finds what taint cannot see.
    pub havoc: u64,
    /// Havoc's least share once every predicate has failed at least once.
    pub havoc_when_all_tried: u64,
    /// How far havoc's share rises when it finds more for its work than the solver, as in compressed data.
    pub most_havoc: u64,
    /// Havoc's work is divided by this before it counts against its share.
    pub havoc_discount: u64,
    /// The twin is slow, and a large program would keep it busy for ever.
    pub twin: Option<Cap>,
    /// The solver has its own share of the twin, or a flood of new entries would leave it none.
    pub narrow: Option<Cap>,
    /// Past this cap, only entries with a new edge are traced. The others are many, and seldom bring new predicates.
    pub trace: Option<Cap>,
    /// Most sites with no label do not depend on the input. While no predicate waits, probing has no cap.
    pub probe: Option<Cap>,
    /// Few splices of two entries keep both their operands.
    pub join: Option<Cap>,
    /// A program has only so many options, and each may open much code.
    pub settings: Option<Cap>,
    /// Many inputs have no part to spare, and finding that out takes dozens of runs.
    pub trim: Option<Cap>,
    /// One judgement of accuracy costs as much as hundreds of runs, and most suspects are innocent.
    pub judge: Option<Cap>,
    /// Climbing finds the errors that no single operation makes large.
    pub climb: Option<Cap>,
    /// Guard profiles serve the report, and not the search.
    pub profile: Option<Cap>,
    /// A run of the 32-bit judge costs as much as a hundred others, and the guards find most of its errors.
    pub model: Option<Cap>,
    /// A decoder may have hundreds of findings on its seed, and a slow twin. The cap is lifted as the time runs out.
    pub examine: Option<Cap>,
    /// Further witnesses serve the report too.
    pub reexamine: Option<Cap>,
    /// Keeping ErrBits takes the slow path at every float guard.
    pub measure: Option<Cap>,
    /// A decoder has thousands of peaks, and would leave no time for coverage. This cap is a part of havoc's work.
    pub peak: Option<Cap>,
    /// An error that has not replayed may do so later, but seldom does.
    pub flaky_replay: Option<Cap>,
    /// Only a full run tells a hang from honest work, and each may take the whole time limit.
    pub slow_run: Option<Cap>,
    /// The share of the time for listing other fuzzers' folders, which may be large and remote.
    pub listing: u32,
}

impl Shares {
    /// The shares for a program or a harness.
    pub const PROGRAM: Shares = Shares {
        guards: 40,
        guards_by_yield: (20, 60),
        havoc: 30,
        havoc_when_all_tried: 65,
        most_havoc: 85,
        havoc_discount: 1,
        twin: cap(9, 200_000),
        narrow: cap(15, 200_000),
        trace: cap(4, 66_666),
        probe: cap(4, 0),
        join: cap(2, 50_000),
        settings: cap(25, 300_000),
        trim: cap(3, 0),
        judge: cap(30, 50_000),
        climb: cap(15, 0),
        profile: cap(5, 100_000),
        model: cap(3, 100_000),
        examine: cap(35, 1_000_000),
        reexamine: cap(5, 50_000),
        measure: cap(15, 0),
        peak: cap(50, 0),
        flaky_replay: cap(5, 0),
        slow_run: cap(5, 0),
        listing: 1,
    };

    /// The shares for a numerical function. Its fields are given, so havoc wastes no run, and need not wait for the
    /// twin to find them. Its runs are so short that measuring slows them most.
    pub const FUNCTION: Shares = Shares {
        guards_by_yield: (40, 40),
        most_havoc: 0,
        havoc_discount: 3,
        twin: cap(10, 50_000),
        narrow: cap(5, 50_000),
        trace: cap(5, 16_666),
        measure: cap(5, 0),
        ..Shares::PROGRAM
    };

    /// These shares for a search that has nothing to do but solve, or that follows Algorithm 1 alone.
    pub fn with_unlimited_twin(self) -> Shares {
        Shares { twin: None, narrow: None, trace: None, ..self }
    }

    fn cap(&self, activity: Activity) -> Option<Cap> {
        match activity {
            Activity::Import | Activity::Grow | Activity::Solve | Activity::Mutate => None,
            Activity::Examine => self.examine,
            Activity::Reexamine => self.reexamine,
            Activity::Probe => self.probe,
            Activity::Join => self.join,
            Activity::Settings => self.settings,
            Activity::Trim => self.trim,
            Activity::Judge => self.judge,
            Activity::Climb => self.climb,
            Activity::Profile => self.profile,
            Activity::Model => self.model,
            Activity::Trace => self.trace,
            Activity::Twin => self.twin,
            Activity::Narrow => self.narrow,
            Activity::Measure => self.measure,
            Activity::Peak => self.peak,
            Activity::FlakyReplay => self.flaky_replay,
            Activity::SlowRun => self.slow_run,
        }
    }
}

/// Once the recent work passes this, half of it is forgotten. An activity that has been idle for an hour would otherwise
/// take all the work for minutes.
const MOST_RECENT_WORK: u64 = 120_000_000;

type Accounts = [u64; Activity::SlowRun as usize + 1];

/// The work that one worker has spent on each activity.
pub struct Ledger {
    shares: Shares,
    spent: Accounts,
    recent: Accounts,
    /// The part of all the work that is no longer recent.
    forgotten: u64,
}

impl Ledger {
    /// A ledger with no work in it yet.
    pub fn new(shares: Shares) -> Ledger {
        Ledger { shares, spent: Default::default(), recent: Default::default(), forgotten: 0 }
    }

    /// The work that has gone to `activity`.
    pub fn spent(&self, activity: Activity) -> u64 {
        self.spent[activity as usize]
    }

    /// Adds `work` to `activity`, when the worker has done `total` work in all.
    pub fn charge(&mut self, activity: Activity, work: u64, total: u64) {
        self.spent[activity as usize] += work;
        self.recent[activity as usize] += work;
        if activity == Activity::Trace {
            self.charge(Activity::Twin, work, total);
        }
        if total - self.forgotten > MOST_RECENT_WORK {
            self.forgotten += (total - self.forgotten) / 2;
            self.recent = self.recent.map(|work| work / 2);
        }
    }

    /// Whether `activity` is below its cap, when the worker has done `total` work in all.
    pub fn allows(&self, activity: Activity, total: u64) -> bool {
        let recent = |activity: Activity| self.recent[activity as usize];
        let total =
            if activity == Activity::Peak { recent(Activity::Mutate) } else { total - self.forgotten };
        let is_below = |cap: Cap| recent(activity) * 100 < cap.allowance * 100 + total * cap.percent;
        self.shares.cap(activity).is_none_or(is_below)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The percentage of a long campaign that `activity` gets if it always has work.
    fn share_of(activity: Activity, shares: Shares) -> u64 {
        let mut ledger = Ledger::new(shares);
        for total in (0..100_000_000).step_by(1000) {
            ledger.charge(
                if ledger.allows(activity, total) { activity } else { Activity::Mutate },
                1000,
                total,
            );
        }
        (ledger.spent(activity) + 500_000) / 1_000_000
    }

    #[test]
    fn a_busy_activity_gets_its_cap_and_no_more() {
        assert_eq!(share_of(Activity::Twin, Shares::PROGRAM), 9);
        assert_eq!(share_of(Activity::Measure, Shares::FUNCTION), 5);
        assert_eq!(share_of(Activity::Solve, Shares::PROGRAM), 100);
        assert_eq!(share_of(Activity::Twin, Shares::PROGRAM.with_unlimited_twin()), 100);
    }

    #[test]
    fn an_idle_hour_earns_an_activity_only_seconds() {
        let (mut ledger, mut total) = (Ledger::new(Shares::PROGRAM), 0);
        while total < 3_600_000_000 || ledger.allows(Activity::Twin, total) {
            total += 100_000;
            ledger.charge(
                if total > 3_600_000_000 { Activity::Twin } else { Activity::Mutate },
                100_000,
                total,
            );
        }
        assert!(ledger.spent(Activity::Twin) < 13_000_000, "{}", ledger.spent(Activity::Twin));
    }

    #[test]
    fn traces_count_against_the_twin() {
        let mut ledger = Ledger::new(Shares::PROGRAM);
        ledger.charge(Activity::Trace, 300_000, 300_000);
        assert!(!ledger.allows(Activity::Twin, 300_000) && ledger.allows(Activity::Profile, 300_000));
    }
}
