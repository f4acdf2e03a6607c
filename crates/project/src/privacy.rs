//! Keeping what is the user's own out of the seeds. Campaigns are cached, and exported tests are committed.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// A variable whose name has one of these is taken to hold a secret, if its value is at least this long.
const SECRET_WORDS: [&str; 6] = ["AUTH", "CREDENTIAL", "KEY", "PASS", "SECRET", "TOKEN"];
const SHORTEST_SECRET: usize = 6;

static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    let values = std::env::vars_os().filter(|(name, _)| is_secret(&name.to_string_lossy()));
    values.flat_map(|(_, value)| value.into_string()).filter(|value| value.len() >= SHORTEST_SECRET).collect()
});

/// `text` with an `x` for each byte of any secret of the user's environment.
pub(crate) fn masked(text: String) -> String {
    SECRETS.iter().fold(text, |text, secret| text.replace(secret, &"x".repeat(secret.len())))
}

/// Whether `path` is among the hidden files of the user's home folder, and not in the project in `top`.
pub(crate) fn is_personal(path: &Path, top: &Path) -> bool {
    let home = PathBuf::from(std::env::var_os("HOME").unwrap_or_default());
    let is_hidden = |rest: &Path| rest.as_os_str().as_encoded_bytes().starts_with(b".");
    home.is_absolute()
        && path.strip_prefix(&home).is_ok_and(is_hidden)
        && (home == top || !path.starts_with(top))
}
