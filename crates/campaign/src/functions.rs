//! Which functions a build has. A later build is compared with that, to tell a renamed function from another one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

const DIGITS: usize = 8;

/// A hash of each function's name and its file's name. JSON has them as one string of hexadecimal digits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FunctionSet(BTreeSet<u32>);

fn hash(file_name: &str, function: &str) -> u32 {
    twox_hash::XxHash64::oneshot(0, format!("{file_name}\0{function}").as_bytes()) as u32
}

impl FunctionSet {
    /// Adds a function.
    pub fn insert(&mut self, file_name: &str, function: &str) {
        self.0.insert(hash(file_name, function));
    }

    /// Whether the set has this function.
    pub fn has(&self, file_name: &str, function: &str) -> bool {
        self.0.contains(&hash(file_name, function))
    }

    /// Adds all the functions of `other`.
    pub fn extend(&mut self, other: FunctionSet) {
        self.0.extend(other.0);
    }
}

impl From<FunctionSet> for String {
    fn from(set: FunctionSet) -> String {
        set.0.iter().map(|hash| format!("{hash:0DIGITS$x}")).collect()
    }
}

impl TryFrom<String> for FunctionSet {
    type Error = &'static str;

    fn try_from(text: String) -> Result<FunctionSet, Self::Error> {
        let parse = |start| u32::from_str_radix(text.get(start..start + DIGITS)?, 16).ok();
        let hashes = (0..text.len()).step_by(DIGITS).map(parse).collect::<Option<_>>();
        hashes.map(FunctionSet).ok_or("`functions` is no list of hashes")
    }
}
