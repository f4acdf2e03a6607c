//! Runs to try for a program that no test has run, made up from the files that the other programs have read.

use std::collections::BTreeMap;
use std::path::Path;

use crate::recording::{ReadFile, Run};

/// Files of this many extensions are tried, and this many of each.
const MOST_EXTENSIONS: usize = 8;
const MOST_OF_EACH: usize = 3;

/// The smallest files that `runs` have read, of the most frequent extensions. Each has its name alone as its path.
fn samples(runs: &[Run]) -> Vec<ReadFile> {
    let mut by_extension = BTreeMap::<_, BTreeMap<_, _>>::new();
    for run in runs {
        let piped = run.stdin.iter().map(|copy| ReadFile { path: "input".into(), copy: copy.clone() });
        for file in run.reads.iter().cloned().chain(piped) {
            let (path, len) = (Path::new(&file.path), file.copy.metadata().map_or(0, |data| data.len()));
            let extension = path.extension().map(|it| format!(".{}", it.display())).unwrap_or_default();
            if len > 0 {
                let sample = ReadFile { path: format!("input{extension}"), copy: file.copy };
                by_extension.entry(extension).or_default().entry(len).or_insert(sample);
            }
        }
    }
    let mut all = Vec::from_iter(by_extension.into_values());
    all.sort_by_key(|files| std::cmp::Reverse(files.len()));
    all.into_iter().take(MOST_EXTENSIONS).flat_map(|files| files.into_values().take(MOST_OF_EACH)).collect()
}

/// For each sample: the file as the only word, the file and an output, and standard input. Last comes a run with nothing.
pub(crate) fn from(runs: &[Run]) -> Vec<Run> {
    let forms = |file: ReadFile| {
        let named = |rest: &[&str]| Run {
            words: [&*file.path].iter().chain(rest).map(|&word| word.into()).collect(),
            reads: vec![file.clone()],
            ..Run::default()
        };
        [named(&[]), named(&["output"]), Run { stdin: Some(file.copy.clone()), ..Run::default() }]
    };
    samples(runs).into_iter().flat_map(forms).chain([Run::default()]).collect()
}
