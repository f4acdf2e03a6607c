//! The numbers that tune the search, each with its reason. The shares of the work are in [`brink_scheduler::Shares`],
//! and what differs between sorts of target is in [`TargetProfile`](crate::target_profile::TargetProfile).

use std::time::Duration;

// The estimate of work, which stands in for the clock in a repeatable campaign.

/// Nanoseconds for starting and ending a process.
pub(crate) const PROCESS_COST: u64 = 250_000;
/// Nanoseconds for a unit of fuel, which is 128 turns of a loop.
pub(crate) const FUEL_COST: u64 = 250;
/// Nanoseconds for a run inside a persistent process.
pub(crate) const CALL_COST: u64 = 1_000;
/// How much slower than the fast program the twin is. In an experiment a run of the twin costs this many runs.
pub const TWIN_SLOWDOWN: u64 = 8;

// The limits of a run.

/// Any run may spend this many times the fuel of the most costly seed, since seeds show what honest work is.
pub(crate) const SEED_FUEL_FACTOR: u64 = 2;
/// A mutant may spend its parent's fuel and one part in this many more, so that slow inputs grow only by steps.
pub(crate) const PARENT_FUEL_MARGIN: u64 = 8;
/// A run's fuel is quadrupled at most this many times, for attempts that keep failing.
pub(crate) const MOST_FUEL_BOOSTS: u32 = 4;
/// A solution that is out of fuel runs again with this many times as much, since it is known to be of use.
pub(crate) const SOLUTION_FUEL_FACTOR: u64 = 64;
/// Microseconds that any run gets before the soft timeout. A scheduler's pause on a busy machine is shorter.
pub(crate) const SOFT_TIMEOUT: u64 = 20_000;
/// Microseconds that each unit of fuel that a run has spent adds to the soft timeout. Fuel is usually far cheaper.
pub(crate) const SOFT_TIMEOUT_PER_FUEL: u64 = 8;
/// The soft timeout is at least this many times the time of the slowest seed, which covers a slow start in plain code.
pub(crate) const SOFT_TIMEOUT_SEED_FACTOR: u64 = 4;
/// That time loses one part in this many each second, so that the soft timeout falls again once the machine is idle.
pub(crate) const SOFT_TIMEOUT_DECAY: u64 = 16;
/// It is also at least this many times the time of a mutant's parent, which may be slow in plain code.
pub(crate) const SOFT_TIMEOUT_PARENT_FACTOR: u64 = 2;

/// The microseconds after which a slow run ends a task that has no deadline of its own, such as probing or trimming an entry.
pub(crate) const LONGEST_TASK: u64 = 2_000_000;
/// The microseconds that the fuel of one batch may add to its soft timeouts. A stage gets no say within a batch.
pub(crate) const BATCH_TIME: u64 = 1_000_000;
/// A mutant with no new edge is not traced if its time in plain code is worth more fuel than this, which is 50 ms.
pub(crate) const SLOWEST_TRACED_FUEL: u64 = 10_000;

/// The fuel for running an input again that has spent `fuel`. A fresh process has caches and tables to fill.
pub(crate) fn fuel_to_repeat(fuel: u64) -> u64 {
    fuel.saturating_mul(2).saturating_add(64)
}

/// The work of a run that is stopped counts this many times against a share, and against an attempt's time.
pub(crate) const STOPPED_WEIGHT: u64 = 4;

// Replays.

/// An error is replayed this many times at once. After that its replays wait for their share of the work.
pub(crate) const PROMPT_REPLAYS: u32 = 8;
/// One in this many timeouts of the search is replayed. Each takes the whole time limit, and most are one hang.
pub(crate) const TIMEOUTS_PER_REPLAY: u64 = 8;

// The corpus.

/// Once the inputs in memory have this many bytes in all, further ones are read from the queue when needed.
pub(crate) const MOST_RESIDENT_BYTES: usize = 128 << 20;
/// The length of the zeros to start from when there is no seed. Most headers fit.
pub(crate) const BLANK_LEN: usize = 64;
/// A feature that this many entries have is common. Later entries do not list it, which bounds their memory.
pub(crate) const COMMON_FEATURE: u8 = 32;
/// An edge counts this many times as much as one of its buckets, or as a calling context.
pub(crate) const EDGE_WEIGHT: f32 = 8.0;
/// The same for a word of a table, which may lead to other code or only to another value.
pub(crate) const WORD_WEIGHT: f32 = 4.0;
/// An entry's worth grows as this power of its rarity, so that one with a hundred new edges does not take over.
pub(crate) const RARITY_POWER: f32 = 0.75;
/// The worth of an entry that has only common features.
pub(crate) const LEAST_WORTH: f32 = 0.5;
/// The most that rarity makes an entry worth.
pub(crate) const MOST_WORTH: f32 = 48.0;
/// An entry that is best for nothing keeps this part of its worth. Its values may still matter to a guard.
pub(crate) const RESTING_PART: f32 = 0.125;
/// Each input that havoc keeps adds one to its parent's worth, up to this.
pub(crate) const MOST_FINDS: u64 = 16;
/// The most entries whose worth is worked out again for one turn, since the corpus is locked meanwhile.
pub(crate) const MOST_REVALUATIONS: usize = 4;
/// The entry to splice from is the worthiest of up to this many random ones.
pub(crate) const DONOR_DRAWS: usize = 6;
/// The most words, and the most phrases, that havoc learns.
pub(crate) const MOST_LEARNT: usize = 4096;
/// A longer chain of guards that an entry's ancestors were aimed at starts anew, since each addition searches it.
pub(crate) const MOST_AIMS: usize = 256;

// Trimming.

/// A shorter input has too little to spare.
pub(crate) const LEAST_TRIMMED_LEN: usize = 96;
/// No input is cut down to fewer bytes. A run takes no less time, and havoc would lose the room for a longer header.
pub(crate) const SHORTEST_TRIMMED: usize = 32;
/// An entry that is worth less gets too few turns to repay its trimming. A new edge is worth more.
pub(crate) const LEAST_TRIMMED_WORTH: f32 = 4.0;
/// The most runs for one entry.
pub(crate) const TRIMMING_BUDGET: usize = 160;
/// Trimming ends after this many cuts in a row have failed. A format with offsets spares nothing but its tail.
pub(crate) const MOST_FAILED_CUTS: usize = 32;
/// A trimmed input is kept if it has lost at least one in this many of its bytes.
pub(crate) const LEAST_TRIMMED_PART: usize = 4;

// Taint traces.

/// This many traces are kept for each worker, since the next predicates often come from the same entries.
pub(crate) const MOST_CACHED_TRACES: usize = 256;
/// Those hold this many records in all, with 64 coloured bytes counted as one. This bounds their memory.
pub(crate) const MOST_CACHED_RECORDS: usize = 1 << 19;
/// A mutant is traced for at least this many doublings of executed sites, which take the twin about 0.1 s.
pub(crate) const LEAST_TRACED_AGE: u8 = 22;
/// The most runs of the twin for one trace. Each keeps a colouring of the whole input.
pub(crate) const MOST_RUNS_PER_TRACE: usize = 96;
/// The most runs of the twin for one predicate. Eight colours single out a field of any input in fewer.
pub(crate) const MOST_RUNS_PER_PREDICATE: usize = 10;
/// With this few bytes left, a run that rules out none is the last. Stray bytes cost the solver less than the runs.
pub(crate) const FEW_BYTES: usize = 16;
/// In an input longer than this, an operand with more than two first colours is spread out, as in compressed data.
pub(crate) const DIFFUSE_INPUT_LEN: usize = 256;
/// The longest run of equal bytes in a hand-written comparison loop that is extended one by one.
pub(crate) const LONGEST_STREAK: u32 = 256;
/// The most numbers in text, and the most floats, that are known at once. A solver moves far fewer.
pub(crate) const MOST_FIELDS: usize = 256;
/// A float that more bytes feed is computed, and does not stand in the input.
pub(crate) const WIDEST_FLOAT_SOURCE: usize = 64;
/// A number that the program has parsed is looked for at this many places in the input.
pub(crate) const MOST_NUMBER_PLACES: usize = 64;

// Probing, and joining entries.

/// The most runs for one entry. They single out about fifty bytes of a large input, and all of a small one.
pub(crate) const PROBING_BUDGET: usize = 384;
/// An input is first cut into this many blocks. Larger ones nearly always change the path.
pub(crate) const FIRST_PROBED_BLOCKS: usize = 8;
/// The most executions that are probed in one entry. The others get their turn in later entries.
pub(crate) const MOST_PROBED_EXECUTIONS: usize = 1024;
/// A site for which no bytes were found in this many entries in a row is taken not to depend on the input.
pub(crate) const MOST_FRUITLESS_PROBES: u8 = 2;
/// The most pairs of entries that are spliced for one guard.
pub(crate) const MOST_JOINS: u32 = 3;
/// The most bytes from the end of one record's field to the end of the next record's.
pub(crate) const LONGEST_RECORD: usize = 48;
/// The most words that wait to be gathered in one input.
pub(crate) const MOST_GATHERED_WORDS: usize = 1024;
/// Each is tried in this many inputs, as more and more of the others join.
pub(crate) const GATHERING_TRIES: u8 = 4;
/// No word is added to a longer input.
pub(crate) const LONGEST_GATHERING: usize = 8192;

// Repairing text that the C library could not parse.

/// Each failure to parse is repaired in this many entries. A second try helps where the first was a dead end.
pub(crate) const MOST_REPAIRS: u8 = 2;
/// This many failures in one context count singly, and later ones by their logarithm, since a loop has no end of them.
pub(crate) const EXACT_REPAIRS: u32 = 32;
/// The most failures that one trace has repaired. Later ones often follow from the first.
pub(crate) const REPAIRS_PER_TRACE: usize = 4;
/// The most places in the input at which one repair is tried.
pub(crate) const PLACES_PER_REPAIR: usize = 3;

// Predicates.

/// How many contexts and buckets of an outcome that has never been reached may wait for their first attempt at once.
pub(crate) const MOST_NEW_VARIANTS: u32 = 24;
/// How many are ever queued of such an outcome. One of them may be feasible.
pub(crate) const MOST_VARIANTS: u32 = 240;
/// How many are queued of an outcome that has been reached. Those seldom lead to new code.
pub(crate) const MOST_KNOWN_VARIANTS: u32 = 6;
/// An outcome that has been reached in this many contexts and buckets is taken as common, and is solved no more.
pub(crate) const MOST_REACHED: usize = 32;
/// The most words of one table that are queued. Few languages have more keywords.
pub(crate) const MOST_WORDS: u32 = 256;
/// Numbers that are nearer than this in turns of a loop are a counter's, and not a table's.
pub(crate) const LEAST_WORD_DISTANCE: u128 = 17;
/// The most streaks and words that are ever queued, which bounds their memory.
pub(crate) const MOST_STREAKS: usize = 1 << 16;
/// This many attempts that come nearer do not count as failures, so that a long sum can be raised term by term.
pub(crate) const MOST_STEPS: u32 = 32;
/// After this many attempts in a row that make no run, a predicate waits for a new start. Such attempts cost no work,
/// so nothing else would ever get its turn.
pub(crate) const MOST_IDLE_ATTEMPTS: u32 = 4;
/// After this many failures from its best start, a predicate retires until a better one turns up or the work has doubled.
pub(crate) const FAILURES_TO_RETIRE: u32 = 12;
/// A better start restores a predicate's priority this many times.
pub(crate) const MOST_REVIVALS: u16 = 3;
/// A guard counts as having failed once more for each this many bits by which its largest result has been too small.
pub(crate) const BITS_PER_DELAY: u32 = 3;
/// A context falls by one more for each bit by which another context of its guard has come nearer, up to this many.
pub(crate) const MOST_LAG: u32 = 3;

// What a solver is told, and may spend.

/// The most earlier branches. Each needs a watch, and a pursuit needs two more than a predicate.
pub(crate) const MOST_CONSTRAINTS: usize = 23;
/// An earlier branch that more bytes feed is left out, since it is related to nearly everything.
pub(crate) const WIDEST_CONSTRAINT: usize = 256;
/// Branches that are related only through other branches are taken in while all of them have this many bytes.
pub(crate) const MOST_INVOLVED_BYTES: usize = 64;
/// A loop tests its bound at every turn. This many of those tests are as good as all.
pub(crate) const MOST_REPEATED_CONSTRAINTS: u32 = 2;
/// The search for the bytes that chose a float computation's path ends when it has this many.
pub(crate) const ENOUGH_SWITCHES: usize = 8;
/// The most offsets of one operand. The last ones are kept, as a running sum depends on them most.
pub(crate) const MOST_OFFSETS: usize = 4096;
/// The runs for a first attempt. Most end far sooner, for want of a slope.
const FIRST_BUDGET: usize = 400;
/// A later attempt from a new input gets up to this many times the first budget.
const FRESH_BUDGET_FACTOR: usize = 3;
/// Later attempts spend all their runs, and get this many for each failure so far.
const RETRY_BUDGET: usize = 150;
/// The most runs for any attempt, so that a hopeless predicate holds up no other for long.
const MOST_BUDGET: usize = 3000;
/// An attempt or a turn of havoc ends after this many times the usual work of its runs, since its inputs may be slow.
pub(crate) const OVERTIME_FACTOR: u64 = 2;
/// The usual work of a run is at most this many times that of the fast program alone.
pub(crate) const OVERHEAD_FACTOR: u64 = 2;
/// An attempt may take at least this many microseconds for each run. It runs a harness without full batches.
pub(crate) const LEAST_WORK_PER_RUN: u64 = 20;
/// One attempt in this many ignores known fields, since a field may be something else in disguise.
pub(crate) const ATTEMPTS_PER_FIELDLESS: u32 = 4;

/// The runs for an attempt after `failures` others, from a start that `is_fresh` or has been tried.
pub(crate) fn attempt_budget(failures: usize, is_fresh: bool) -> usize {
    let for_a_new_start = if is_fresh { FIRST_BUDGET * (1 + failures).min(FRESH_BUDGET_FACTOR) } else { 0 };
    for_a_new_start.max(RETRY_BUDGET * failures).min(MOST_BUDGET)
}

// Havoc.

/// The runs in one turn. A turn is short, so that the solver soon sees what it finds.
pub(crate) const HAVOC_RUNS: usize = 96;
/// The entry to splice from changes after this many batches, which spares the corpus's lock.
pub(crate) const BATCHES_PER_SPLICE_SOURCE: usize = 8;
/// A batch shrinks as its parent's fuel grows past this, so that slow entries get fewer runs.
pub(crate) const FUEL_PER_BATCH_STEP: u64 = 4;
/// A batch keeps at least this many inputs, or handing it over would cost more than running it.
pub(crate) const LEAST_BATCH: usize = 8;
/// One in this many turns on a harness gets more fuel, since a harness's own limit is tight.
pub(crate) const TURNS_PER_BOOST: u32 = 16;
/// How often the fuel of such a turn is quadrupled.
pub(crate) const HAVOC_FUEL_BOOSTS: u32 = 2;
/// A closest input joins the corpus, for the solver to start from, each time it has gained this many units of ErrBits.
pub(crate) const PROMOTION_STEP: u32 = 2;
/// At equal yields, text gets this many turns on its tokens for each on its bytes.
pub(crate) const TEXT_ODDS: f64 = 2.0;
/// At equal yields, floats get this many turns for each other one, if float errors are checked and if they are not.
pub(crate) const FLOAT_ODDS: [f64; 2] = [0.5, 0.1];
/// A method of havoc that finds less than another still counts as finding this part of as much.
pub(crate) const LEAST_RELATIVE_YIELD: f64 = 0.2;

// Peaks.

/// A peak gets twice the work for each this many bits of its height.
pub(crate) const BITS_PER_PEAK_WORTH: u32 = 4;
/// A low peak is stale once it has had one in this many parts of all the work without rising. Most guards cannot fire.
pub(crate) const STALE_PEAK_PARTS: u64 = 8000;
/// Stale peaks get one in this many turns of havoc.
pub(crate) const TURNS_PER_STALE_PEAK: u64 = 6;
/// The most bytes in the inputs of all peaks, and in those of all closest misses.
pub(crate) const MOST_LEAD_BYTES: usize = 64 << 20;

// Accuracy.

/// Climbing goes on from this many of the least accurate inputs.
pub(crate) const CLIMBED_INPUTS: usize = 8;
/// It leaves one after this many changes that were no worse, so that a local peak gives way to others.
pub(crate) const CLIMBING_STEPS: u64 = 48;
/// The fuel whose work one judgement counts as, in a repeatable campaign. Wide functions take most of its time.
pub(crate) const JUDGEMENT_FUEL: u64 = 100;

// Guard profiles.

/// This many first entries run a second time, so that a short campaign has a figure for stability.
pub(crate) const FIRST_REPEATED: usize = 16;
/// After those, one entry in this many runs twice.
pub(crate) const ENTRIES_PER_REPEAT: usize = 16;

// Examining findings.

/// The most further witnesses that wait to be examined. Later ones are dropped, as others will come.
pub(crate) const MOST_WAITING_WITNESSES: usize = 1024;
/// The most bytes in those witnesses.
pub(crate) const MOST_WAITING_BYTES: usize = 64 << 20;
/// The fuel for examining a stored input, whose own is not known. No witness counts as spending more.
pub(crate) const AMPLE_FUEL: u64 = 1 << 16;
/// The most runs of the twin that narrow a finding's bytes. A superset still helps the reader.
pub(crate) const MOST_REFINEMENTS: usize = 8;
/// This many of the errors before a finding are tried as its causes. That takes two runs of the twin at most.
pub(crate) const MOST_CAUSES: usize = 14;
/// More bytes than this are a stream of data, and not the few fields that a check could bound.
pub(crate) const MOST_FIELD_BYTES: usize = 16;
/// A witness whose runs have taken this many microseconds gets its stack and sinks, but no more runs for its bytes. A
/// pursuit turns to no further branch after as long.
pub(crate) const DETAIL_TIME: u64 = 1_000_000;
/// The age, in doublings of executed sites, at which the twin first stops on an input that seems to have no end.
pub(crate) const NEAR_HORIZON: u8 = 15;
/// A pursuit goes on this many times in a row. A wrong value is seldom used more checks away than that.
pub(crate) const PURSUIT_DEPTH: u32 = 3;
/// A pursuit turns this many of the branches after an error.
pub(crate) const PURSUED_BRANCHES: usize = 4;
/// The runs for each of those branches. They are few, since a campaign may have hundreds of findings.
pub(crate) const PURSUIT_BUDGET: usize = 100;
/// A pursuit makes a wrapped size at most this: one page, which a run overruns within its fuel.
pub(crate) const SMALL_BLOCK: u128 = 4096;
/// The most executions that a wrong value has reached among which a pursuit chooses first.
pub(crate) const MOST_PURSUIT_CANDIDATES: usize = 256;
/// This many bytes of a shifted value are changed, to see whether the shift can lose bits.
pub(crate) const WIDENED_BYTES: usize = 4;
/// The values that those bytes get, which are far from both 0 and -1.
pub(crate) const FAR_FROM_SMALL: [u8; 2] = [0x55, 0xaa];

/// The age at which the twin has surely done all that a run of this much fuel does. A unit of fuel is 2^7 turns, and
/// a turn is taken to have up to 2^7 sites.
pub(crate) fn horizon(fuel: u64) -> u8 {
    (fuel.max(1).ilog2() + 14).clamp(22, 27) as u8
}

// The campaign.

/// The least pause between two looks at other fuzzers' folders.
pub(crate) const IMPORT_INTERVAL: Duration = Duration::from_secs(2);
/// How often the totals are saved and shown.
pub(crate) const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// How often the priorities and the guards are saved. They are far larger than the totals.
pub(crate) const SAVE_INTERVAL: Duration = Duration::from_secs(30);
/// The pause between two saves is at least this many times as long as the last one took.
pub(crate) const PAUSE_PER_SAVE: u32 = 100;
/// When those are first saved, so that `brink sites` soon has something to show.
pub(crate) const FIRST_SAVE: Duration = Duration::from_secs(5);
/// How long a campaign that has been stopped goes on to replay and examine its last findings.
pub(crate) const GRACE: Duration = Duration::from_secs(2);
/// How often the workers' supervisor looks for an interruption.
pub(crate) const SUPERVISOR_TICK: Duration = Duration::from_millis(100);
/// How long a worker with nothing to do waits for the others to make work.
pub(crate) const IDLE_PAUSE: Duration = Duration::from_millis(5);

// A harness's own mutator

/// The share of the turns of mutation that it gets. The rest find what it would never make.
pub(crate) const CUSTOM_TURNS: f64 = 0.8;
/// The mutants in one batch. A mutator that parses its input is slow, and all must be made within one run's time limit.
pub(crate) const CUSTOM_MUTANTS: usize = 64;
/// The least room for a mutant, which is libFuzzer's default.
pub(crate) const CUSTOM_ROOM: usize = 4096;

// Options and variables.

/// Havoc adds no word to a command line that has this many, and makes none longer than this.
pub(crate) const MOST_SEARCHED_WORDS: usize = 48;
pub(crate) const LONGEST_SEARCHED_WORD: usize = 256;
/// Meaningless words are put into the command lines of this many seeds.
pub(crate) const MOST_PROBED_SEEDS: usize = 3;
/// Havoc learns this many phrases with one option. More would crowd out the other options.
pub(crate) const MOST_FORMS_PER_OPTION: usize = 6;
/// The most options that are taken from a program's messages.
pub(crate) const MOST_MENTIONED_OPTIONS: usize = 1024;
/// The most options, phrases and command lines that are tried.
pub(crate) const MOST_TRIALS: usize = 1 << 16;
/// A seed's extension is tested for this many different ones.
pub(crate) const MOST_EXTENSIONS: usize = 64;
/// One trial tells of this many options whether they feed an entry's guards.
pub(crate) const FEEDS_PER_TRIAL: usize = 8;

// Growth. Its search has numbers of its own, in `brink_growth`.

/// Nanoseconds for each byte of a grown input: to make it, and to read it in plain code.
pub(crate) const BYTE_COST: u64 = 2;
/// How much slower a run is with all guards gauged.
pub(crate) const GAUGING_SLOWDOWN: u64 = 8;
/// The stage looks for a task after each this many microseconds of other work.
pub(crate) const GROWTH_INTERVAL: u64 = 5_000;
/// While another large run is under way on the machine, it asks again after this many microseconds.
pub(crate) const LARGE_RUN_RETRY: u64 = 100_000;
/// How often it lets the campaign save what it knows.
pub(crate) const GROWTH_SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// No longer entry is grown, and no longer input is followed for a grown finding.
pub(crate) const LONGEST_GROWN_ENTRY: usize = 1 << 20;
/// A grown witness of up to this many bytes is stored as it is, and examined in full.
pub(crate) const LONGEST_PLAIN_WITNESS: u64 = 4096;
/// The most inputs that wait after meeting the time limit.
pub(crate) const MOST_STOPPED: usize = 8;
/// A large run of a search gets this many times its expected time, and this much more.
pub(crate) const LARGE_RUN_PATIENCE: (u32, Duration) = (4, Duration::from_secs(20));
/// The horizon of the run that tells whether a predicted error sizes memory.
pub(crate) const NEAR_GROWN_HORIZON: u8 = 23;

/// The fuel for a gauged run on `size` bytes: two million turns, and 64 more for each byte.
pub(crate) fn gauging_fuel(size: u64) -> u64 {
    (1 << 14) + size / 2
}

/// A run of the 32-bit judge takes as long as this many processes of the fast program, since ASan must start.
pub(crate) const JUDGE_PROCESSES: u64 = 40;
