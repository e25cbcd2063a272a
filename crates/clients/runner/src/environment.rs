//! What a command inherits from the runner's environment. Pure.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::PathBuf,
};

/// A variable with one of these in its name holds a secret, whatever its value looks like.
const SECRET_WORDS: [&str; 5] = ["TOKEN", "SECRET", "PASSWORD", "_KEY", "CREDENTIAL"];

fn names_a_secret(name: &str) -> bool {
    SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word))
}

/// All is, but the pool's token under any name, and Clew's own secrets.
pub(crate) fn is_inherited(name: &OsStr, value: &OsStr, token: &str) -> bool {
    let name = name.to_string_lossy();
    let is_ours = name.starts_with("CLEW_") && (names_a_secret(&name) || name.contains("_URL"));
    !is_ours && !value.to_string_lossy().contains(token)
}

/// So that a script finds `clew run answer`, wherever the runner was started from.
pub(crate) fn path_with_clew(
    path: Option<OsString>,
    clew: Option<PathBuf>,
) -> Option<(OsString, OsString)> {
    let path = path.unwrap_or("/usr/local/bin:/usr/bin:/bin".into());
    let folders = env::split_paths(&path).chain([clew?.parent()?.into()]);
    Some(("PATH".into(), env::join_paths(folders).ok()?))
}

/// The values that must not show in an agent's output, such as its model's key.
pub(crate) fn secrets(variables: &[(OsString, OsString)]) -> impl Iterator<Item = String> {
    let secret = variables.iter().filter(|(name, _)| names_a_secret(&name.to_string_lossy()));
    // Output is redacted line by line.
    secret.filter_map(|(_, value)| value.to_str()).flat_map(str::lines).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_token_and_the_servers_secrets_stay_behind() {
        for (name, value, expected) in [
            ("PATH", "/bin", true),
            ("GEMINI_API_KEY", "key", true),
            ("CLEW_LOG", "debug", true),
            ("COPY", "Bearer the-token", false),
            ("CLEW_TOKEN_FILE", "/run/token", false),
            ("CLEW_OPERATOR_TOKEN", "other", false),
            ("CLEW_ENCRYPTION_KEYS", "00", false),
            ("CLEW_DATABASE_URL", "postgres://", false),
        ] {
            assert_eq!(
                is_inherited(name.as_ref(), value.as_ref(), "the-token"),
                expected,
                "{name}"
            );
        }
    }
}
