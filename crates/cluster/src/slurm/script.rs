//! The batch script's text. Two programs read it, so there are two ways of quoting: `sbatch`'s and the shell's.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use super::{FOLDER, Instances, Plan, REPORT, Work};

/// The time that a task gets from Slurm beyond its budget, to start and to stop in.
const MARGIN: Duration = Duration::from_secs(300);

/// `word` as one word for Bash, on one line and with no control character.
pub(super) fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let Some(text) = word.to_str().filter(|text| !text.contains(char::is_control)) else {
        return format!("$'{}'", word.as_encoded_bytes().escape_ascii());
    };
    let is_flag =
        |flag: &str| flag.starts_with('-') && flag.chars().all(|c| c == '-' || c.is_ascii_alphanumeric());
    match text.split_once('=') {
        Some((flag, value)) if is_flag(flag) => {
            format!("{flag}={}", shlex::try_quote(value).unwrap_or_default())
        }
        _ => shlex::try_quote(text).unwrap_or_default().into(),
    }
}

/// Each of `words` after a space.
fn quote_all(words: &[OsString]) -> String {
    words.iter().map(|word| format!(" {}", quote(word))).collect()
}

/// The line that gives `sbatch` one option, which holds no control character.
fn directive(option: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=.,:/%@+".contains(c);
    if option.chars().all(is_plain) {
        format!("#SBATCH {option}\n")
    } else {
        format!("#SBATCH \"{}\"\n", option.replace('\\', r"\\").replace('"', "\\\""))
    }
}

impl Plan {
    /// The option that sends a job's output to the log `name`, in which Slurm's patterns hold.
    pub(super) fn output_option(&self, name: &str) -> String {
        format!("--output={}/{name}", self.logs().to_string_lossy().replace('%', "%%"))
    }

    /// The options for `sbatch`. Of two with one name, the later holds.
    pub(super) fn sbatch_options(&self) -> Vec<String> {
        let mut options = vec![
            "--job-name=brink".to_owned(),
            format!("--array=1-{}", self.tasks),
            "--nodes=1".to_owned(),
            "--ntasks=1".to_owned(),
            format!("--cpus-per-task={}", self.cores),
            "--requeue".to_owned(),
            "--open-mode=append".to_owned(),
            self.output_option("%A_%a.log"),
        ];
        if let Work::Campaign(Instances { budget, .. }) = &self.work {
            let minutes = budget.time.map(|time| time.saturating_add(MARGIN).as_secs().div_ceil(60));
            options.extend(minutes.map(|minutes| format!("--time={minutes}")));
        }
        options.extend(self.options.iter().cloned());
        options
    }
}

/// The commands that merge a campaign, and those of one task.
fn campaign(
    Instances { is_project, name, has_main, budget, seed, options, command }: &Instances,
) -> (String, String) {
    let merge = format!(
        r#"  "$brink" report "$out" --format json >"$part"
  mv -- "$part" "$out/report.json"
  "$brink" report "$out" >"$part"
  mv -- "$part" "$out/{REPORT}""#
    );
    let role = if *has_main { "if ((task == 1)); then role=-M; else role=-S; fi" } else { "role=-S" };
    // The shell's numbers are signed.
    let seed = seed.map(|seed| format!(" --seed=$(({} + task - 1))", seed % (1 << 62))).unwrap_or_default();
    let (budget, options, command) = (budget.options(), quote_all(options), quote_all(command));
    let (subcommand, totals) = match is_project {
        true => ("project", brink_campaign::project::totals_in("$out".as_ref(), "$name")),
        false => ("fuzz", "$out/$name/stats.json".into()),
    };
    let totals = totals.display();
    let task = format!(
        r#"name={name}-$task
{role}

# A requeued task resumes its instance, with what is left of its budget.
mark=$out/{FOLDER}/${{SLURM_ARRAY_JOB_ID:-0}}_$task.start
((${{SLURM_RESTART_COUNT:-0}})) || rm -f -- "$mark"
left=$("$brink" slurm budget-left "{totals}" "$mark"{budget})
[[ $left != spent ]] || exit 0
read -ra budget <<<"$left"
exec "$brink" {subcommand} "$role=$name" ${{budget[@]+"${{budget[@]}}"}}{seed}{options} --{command}"#
    );
    (merge, task)
}

/// The commands that merge shards, and those of one task.
fn shards(command: &str, arguments: &[OsString], tasks: u32) -> (String, String) {
    let (command, arguments) = (quote(command), quote_all(arguments));
    let merge = format!(
        r#"  "$brink" {command}{arguments} >"$part"
  mv -- "$part" "$out/{REPORT}""#
    );
    (merge, format!(r#"exec "$brink" {command} --shard "$task/{tasks}"{arguments}"#))
}

pub(super) fn write(plan: &Plan) -> String {
    let directives = String::from_iter(plan.sbatch_options().iter().map(|option| directive(option)));
    let [brink, out, folder] = [&plan.brink, &plan.out, &plan.folder].map(quote);
    let (merge, task) = match &plan.work {
        Work::Campaign(instances) => campaign(instances),
        Work::Shards { command, arguments } => shards(command, arguments, plan.tasks),
    };
    format!(
        r#"#!/usr/bin/env bash
{directives}set -euo pipefail
brink={brink}
out={out}
cd {folder}

# Once the array has ended, a second job runs this script with the argument `merge`.
if [[ ${{1-}} == merge ]]; then
  part=$out/{FOLDER}/merging-${{SLURM_JOB_ID:-$$}}
  trap 'rm -f -- "$part"' EXIT
{merge}
  exit
fi

task=$SLURM_ARRAY_TASK_ID
echo "task $task starts on ${{SLURMD_NODENAME:-$HOSTNAME}}; restarts: ${{SLURM_RESTART_COUNT:-0}}"
{task}
"#
    )
}
