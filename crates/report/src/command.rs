//! The shell commands that show a finding again, and check its fix.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use brink_campaign::{Campaign, Finding, StoredFinding};

use crate::wording::steers;

/// `word` as a shell reads it. One that cannot be shown as it is gets escapes, in the `$'…'` of bash, zsh and POSIX.1-2024.
pub(crate) fn quote(word: &OsStr) -> String {
    let plain = word.to_str().filter(|text| !text.contains(|c| steers(c) || c == '\t'));
    match plain.map(|text| if text == "@@" { Ok(text.into()) } else { shlex::try_quote(text) }) {
        Some(Ok(quoted)) => quoted.into(),
        _ => format!("$'{}'", word.as_bytes().escape_ascii()),
    }
}

fn replay_of(input: &Path, finding: &Finding) -> String {
    let program = Vec::from_iter(finding.setup.start.command.iter().map(|word| quote(word)));
    format!("brink replay {} -- {}", quote(input.as_os_str()), program.join(" "))
}

pub(crate) fn absolute(path: PathBuf) -> PathBuf {
    std::path::absolute(&path).unwrap_or(path)
}

/// The command for a finding, in the current folder. It needs no options, since `brink replay` reads those that are
/// stored beside the input.
pub(crate) fn replay(campaign: &Campaign, stored: &StoredFinding) -> String {
    match std::env::current_dir().is_ok_and(|here| here == stored.finding.setup.start.folder) {
        true => replay_of(&campaign.folder.join(&stored.input), &stored.finding),
        false => replay_anywhere(campaign, stored),
    }
}

/// The same for any folder.
pub(crate) fn replay_anywhere(
    campaign: &Campaign,
    StoredFinding { finding, input, .. }: &StoredFinding,
) -> String {
    let command = replay_of(&absolute(campaign.folder.join(input)), finding);
    format!("(cd {} && {command})", quote(finding.setup.start.folder.as_os_str()))
}

/// The command that tells whether a finding still occurs, for any folder.
pub(crate) fn check(campaign: &Campaign, finding: &Finding) -> String {
    format!("brink check {} {}", quote(absolute(campaign.folder.clone()).as_os_str()), finding.id())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_any_word() {
        let words: [&[u8]; 7] =
            [b"", b"@@", b"it's $HOME!", b"a\nb\t\\'", b"\x1b[2J0", b"caf\xe9", "\u{202e}é".as_bytes()];
        for word in words {
            let quoted = quote(OsStr::from_bytes(word));
            let echoed = Command::new("bash").args(["-c", &format!("printf %s {quoted}")]).output().unwrap();
            assert!(echoed.stdout == word && !quoted.contains(steers), "{quoted}");
        }
    }
}
