//! `policy.yaml`: the numbers and switches of a tenant, a project or a person.

use serde::Deserialize;
use serde_json::Value;

use super::front_matter::Fields;
use crate::{glob::Glob, redact::user_regex};

const TENANT_ONLY: [&str; 4] = ["redactAnswers", "secretPatterns", "deniedPaths", "prompt"];
const DENIED_PATHS: [&str; 8] =
    [".env*", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", ".netrc"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    pub(crate) language: Option<String>,
    pub(crate) budget: Budget,
    pub(crate) knowledge: Knowledge,
    pub(crate) context: Context,
    pub(crate) memory: Memory,
    prompt: Prompt,
    pub(crate) redact_answers: bool,
    #[serde(skip)]
    pub(crate) secret_patterns: Vec<String>,
    #[serde(skip)]
    denied_paths: Vec<Glob>,
    #[serde(skip)]
    keys: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Budget {
    pub(crate) step_bytes: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Knowledge {
    pub(crate) max_skills: Option<u32>,
    pub(crate) rank_above: Option<u32>,
    pub(crate) split: Option<Split>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Split {
    skills: f64,
    standards: f64,
    docs: f64,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Context {
    pub(crate) max_bytes: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Memory {
    pub(crate) thread_scoped: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Prompt {
    log: Log,
}

/// What is kept, and shown, of what each step was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Log {
    #[default]
    Manifest,
    Full,
    Off,
}

impl Split {
    pub(crate) fn parts(self) -> [f64; 3] {
        [self.skills, self.standards, self.docs]
    }
}

impl Policy {
    pub fn redacts_answers(&self) -> bool {
        self.redact_answers
    }

    pub fn secret_patterns(&self) -> &[String] {
        &self.secret_patterns
    }

    pub(super) fn read(fields: Fields) -> Result<Self, String> {
        let secret_patterns = fields.texts("secretPatterns")?;
        let denied_paths = fields.globs(&["deniedPaths"])?;
        let keys = fields.0.keys().cloned().collect();
        let mut rest = fields.0;
        rest.retain(|key, value| {
            !matches!(key.as_str(), "secretPatterns" | "deniedPaths") && !value.is_null()
        });
        let policy: Self = serde_path_to_error::deserialize(Value::Object(rest))
            .map_err(|error| error.to_string())?;

        let within = |n: Option<u32>, least, most| n.is_none_or(|n| (least..=most).contains(&n));
        let mut shares = policy.knowledge.split.into_iter().flat_map(Split::parts);
        for (is_kept, rule) in [
            (
                within(policy.budget.step_bytes, 1_000, 1_000_000),
                "`budget.stepBytes` is from 1000 to 1000000",
            ),
            (
                within(policy.context.max_bytes, 500, 100_000),
                "`context.maxBytes` is from 500 to 100000",
            ),
            (within(policy.knowledge.max_skills, 0, 20), "`knowledge.maxSkills` is at most 20"),
            (
                shares.all(|share| (0.0..=1.0).contains(&share)),
                "each share of `knowledge.split` is from 0 to 1",
            ),
            (
                policy.language.as_ref().is_none_or(|it| it.len() <= 60),
                "`language` is at most 60 bytes",
            ),
            (secret_patterns.len() <= 20, "there are at most 20 `secretPatterns`"),
        ] {
            if !is_kept {
                return Err(rule.into());
            }
        }
        secret_patterns.iter().try_for_each(|pattern| user_regex(pattern).map(drop))?;
        Ok(Self { secret_patterns, denied_paths, keys, ..policy })
    }

    /// A key that it sets and only a tenant's may. An agent chooses its project, so nothing that
    /// guards secrets can depend on one.
    pub fn key_past_a_project(&self) -> Option<&str> {
        self.keys.iter().map(String::as_str).find(|key| TENANT_ONLY.contains(key))
    }

    pub fn key_past_a_person(&self) -> Option<&str> {
        self.keys.iter().map(String::as_str).find(|key| *key != "language")
    }

    pub fn log(&self) -> Log {
        self.prompt.log
    }

    /// Whether a file of this name must never be uploaded.
    pub fn denies(&self, path: &str) -> bool {
        let usual = DENIED_PATHS.iter().filter_map(|pattern| Glob::new(pattern).ok());
        usual.chain(self.denied_paths.iter().cloned()).any(|glob| glob.matches(path))
    }
}
