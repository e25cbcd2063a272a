//! What the manual and the error messages know of a setting.

use self::Unset::{Optional, Secret, Value};

pub(super) struct Setting {
    pub(super) key: &'static str,
    pub(super) unset: Unset,
    pub(super) meaning: &'static str,
}

pub(super) enum Unset {
    /// With its default, as its variable would spell it.
    Value(&'static str),
    /// With words for what holds if it is unset.
    Optional(&'static str),
    /// The same, and it may be read from a file.
    Secret(&'static str),
}

/// Variables that stand for options of the command line.
const OPTIONS: [&str; 5] = ["CONFIG", "DATA_DIR", "SERVER", "TOKEN", "TOKEN_FILE"];

impl Setting {
    fn is_secret(&self) -> bool {
        matches!(self.unset, Secret(_))
    }

    fn variable(&self) -> String {
        format!("CLEW_{}", self.key.to_uppercase())
    }

    fn row(&self) -> String {
        let mark = if self.is_secret() { " †" } else { "" };
        let default = match self.unset {
            Value(text) => format!("`{text}`"),
            Optional(words) | Secret(words) => words.into(),
        };
        format!("| `{}`{mark} | {default} | {} |\n", self.variable(), self.meaning.trim())
    }
}

/// Every variable that one of Clew's programs reads.
pub(super) fn variables(settings: &[Setting]) -> Vec<String> {
    let secrets = settings.iter().filter(|setting| setting.is_secret());
    let files = secrets.map(|secret| secret.variable() + "_FILE");
    let options = OPTIONS.map(|option| format!("CLEW_{option}"));
    settings.iter().map(Setting::variable).chain(files).chain(options).collect()
}

/// As a page of Markdown.
pub(super) fn page(settings: &[Setting]) -> String {
    let rows: String = settings.iter().map(Setting::row).collect();
    format!(
        "# Settings reference\n\n\
         `clew settings` prints this page. [Configuration](configuration.md#settings) says how to \
         give a setting.\nA secret (†) may be read from the file that `CLEW_…_FILE` names.\n\n\
         | Variable | Default | Meaning |\n|---|---|---|\n{rows}"
    )
}
