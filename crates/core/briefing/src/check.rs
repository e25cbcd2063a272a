//! Holding a submitted diff against the standards that have patterns.

use std::sync::OnceLock;

use regex::Regex;

use crate::{diff::ChangedFile, glob::Glob, redact::user_regex, text::one_line};

/// Images, fonts, media and archives have no lines that a pattern could be meant for.
const NEVER_TEXT: &str =
    "png jpg jpeg gif webp avif ico pdf woff woff2 ttf otf mp3 mp4 wav webm zip gz jar wasm";

#[derive(Debug, Default)]
pub(crate) struct Check {
    pub(crate) globs: Vec<Glob>,
    pub(crate) must: Vec<String>,
    pub(crate) must_not: Vec<String>,
    pub(crate) command: Option<String>,
    /// Compiled when first needed: a shelf has many checks, and a step runs few.
    pub(crate) compiled: OnceLock<Result<[Vec<Regex>; 2], String>>,
}

impl Check {
    pub(crate) fn has_patterns(&self) -> bool {
        !self.must.is_empty() || !self.must_not.is_empty()
    }

    pub(crate) fn patterns(&self) -> &Result<[Vec<Regex>; 2], String> {
        let compile =
            |all: &[String]| all.iter().map(|one| user_regex(one)).collect::<Result<_, _>>();
        self.compiled.get_or_init(|| Ok([compile(&self.must)?, compile(&self.must_not)?]))
    }

    /// An attribute or one NUL byte makes Git call source code binary, which must not let it pass.
    fn unreadable(&self, path: &str) -> Option<String> {
        let extension = path.rsplit_once('.').map(|(_, it)| it.to_lowercase()).unwrap_or_default();
        let is_exempt = self.globs.is_empty() && NEVER_TEXT.split(' ').any(|it| it == extension);
        let advice = "is unreadable, since the diff calls it binary. Send `git diff --text`";
        (!is_exempt).then(|| format!("{} {advice}", one_line(path, 200)))
    }

    /// It quotes no line, since a line that breaks a standard may well hold a secret.
    pub(crate) fn faults(&self, file: &ChangedFile<'_>, path: &str) -> Vec<String> {
        let [must, must_not] = match self.patterns() {
            Ok(patterns) => patterns,
            Err(why) => return vec![format!("its check cannot run: {why}")],
        };
        if file.is_binary {
            return self.unreadable(path).into_iter().collect();
        }
        let path = one_line(path, 200);
        let forbidden = must_not.iter().filter_map(|pattern| {
            let (number, _) = file.added.iter().find(|(_, line)| pattern.is_match(line))?;
            Some(format!("{path}:{number} matches the forbidden `{pattern}`"))
        });
        // A diff shows only part of an old file, so there the pattern only must not be taken out.
        let lacking = must.iter().filter(|pattern| {
            (file.is_new || pattern.is_match(&file.removed.join("\n")))
                && !pattern.is_match(&file.after.join("\n"))
        });
        forbidden.chain(lacking.map(|pattern| format!("{path} lacks `{pattern}`"))).collect()
    }
}
