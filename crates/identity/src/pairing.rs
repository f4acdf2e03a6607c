//! Naming the findings of a campaign, and pairing them with those of another.

use std::collections::{HashMap, HashSet};

use brink_campaign::{Finding, FunctionSet};

use crate::identity::{Identity, Likeness};
use crate::names::file_name;

/// For each of `findings`, a name that no other has: its identity's hash, and its number among those with that hash.
/// One that a resumed campaign has carried to a new build keeps the name that it had.
pub fn fingerprints(findings: &[&Finding]) -> Vec<String> {
    // A finding that is gone leaves its name to the same error, if that is found anew at another line.
    let mut order = Vec::from_iter(0..findings.len());
    order.sort_by_key(|&index| match findings[index] {
        Finding { fingerprint: None, .. } => 1,
        Finding { gone, .. } => 2 * u8::from(*gone),
    });
    let (mut names, mut taken, mut counts) =
        (vec![String::new(); findings.len()], HashSet::new(), HashMap::new());
    for index in order {
        let finding = findings[index];
        let hash = Identity::of(finding).hash(&finding.place.function);
        let mut number = || {
            let count: &mut u32 = counts.entry(hash).or_default();
            *count += 1;
            format!("{hash:016x}:{count}")
        };
        let mut name = finding.fingerprint.clone().unwrap_or_else(&mut number);
        while !taken.insert(name.clone()) {
            name = number();
        }
        names[index] = name;
    }
    names
}

/// What two identities must share to be compared in one round.
fn key(identity: &Identity, likeness: Likeness) -> [&str; 3] {
    match likeness {
        Likeness::Moved => [&identity.operation, identity.text.code.as_deref().unwrap_or_default(), ""],
        _ => [&identity.operation, &identity.function, file_name(&identity.file)],
    }
}

/// Adds to `pairs`, which has for each of `new` the index of the one of `old` that it is. Each of `old` stands for one
/// at most, so a pasted copy of a line is new. `functions` are those of the new build.
pub fn pair(
    new: &[Identity],
    old: &[Identity],
    functions: Option<&FunctionSet>,
    pairs: &mut [Option<usize>],
) {
    type Fits = fn(&Identity, &Identity) -> bool;
    // The surest pairs are made first.
    let rounds: [(Likeness, Fits); 5] = [
        (Likeness::Same, |a, b| a.file == b.file && a.line == b.line),
        (Likeness::Same, |a, b| a.file == b.file),
        (Likeness::Same, |_, _| true),
        (Likeness::Retyped, |_, _| true),
        (Likeness::Moved, |_, _| true),
    ];
    let has_vanished =
        |old: &Identity| functions.is_some_and(|all| !all.has(file_name(&old.file), &old.function));
    for (likeness, fits) in rounds {
        let claimed = HashSet::<usize>::from_iter(pairs.iter().flatten().copied());
        let mut unclaimed = HashMap::<_, Vec<usize>>::new();
        for index in (0..old.len()).filter(|index| !claimed.contains(index)) {
            unclaimed.entry(key(&old[index], likeness)).or_default().push(index);
        }
        for (identity, paired) in new.iter().zip(&mut *pairs).filter(|(_, paired)| paired.is_none()) {
            let Some(group) = unclaimed.get_mut(&key(identity, likeness)) else { continue };
            let is_it = |old: &Identity| {
                fits(identity, old) && old.likeness(identity, || has_vanished(old)) == likeness
            };
            *paired = group.iter().position(|&index| is_it(&old[index])).map(|at| group.remove(at));
        }
    }
}
