//! Where a setting's value comes from: its `CLEW_` variable, else its key in a TOML file. A secret
//! may also be read from the file that `CLEW_…_FILE` or `…_file` names.

use std::{
    collections::HashMap, fmt, fs, io, num::NonZeroU32, path::PathBuf, str::FromStr, time::Duration,
};

use url::Url;

use super::{
    reference::{self, Setting, Unset},
    values::{List, Origins, PublicUrl},
};

/// How many slips of the finger still make a name a mistyped one.
const MAX_SLIPS: usize = 2;

#[derive(Debug, thiserror::Error)]
pub enum SettingError {
    #[error("cannot read {}, which {named_by} names: {cause}", path.display())]
    Unreadable { named_by: String, path: PathBuf, cause: io::Error },
    #[error("the settings file is not valid TOML, at line {line}: {reason}")]
    Syntax { line: usize, reason: String },
    #[error("{name} is not valid: {reason}")]
    Invalid { name: String, reason: String },
    #[error("{0} is set both directly and from a file; remove one")]
    SetTwice(String),
    #[error("the settings file has the unknown key `{0}`; `clew settings` lists the keys")]
    Unknown(String),
    #[error("{name} is no setting; did you mean {meant}?")]
    Mistyped { name: String, meant: String },
}

/// A secret setting. Its `Debug` hides it.
#[derive(Clone, derive_more::From, derive_more::Debug)]
#[debug("Sensitive(..)")]
pub struct Sensitive(String);

impl Sensitive {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

pub(super) struct Sources {
    settings: &'static [Setting],
    environment: HashMap<String, String>,
    file: toml::Table,
}

/// A value, and what the operator called it.
struct Found {
    name: String,
    text: String,
}

impl Sources {
    pub(super) fn new(
        settings: &'static [Setting],
        environment: HashMap<String, String>,
        toml: &str,
    ) -> Result<Self, SettingError> {
        // The parser's own message quotes the line, which may hold a secret.
        let file = toml.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| toml.get(..span.start)).unwrap_or_default();
            let line = before.matches('\n').count() + 1;
            SettingError::Syntax { line, reason: error.message().to_owned() }
        })?;
        Ok(Self { settings, environment, file })
    }

    pub(super) fn get<T: FromStr<Err: fmt::Display>>(
        &mut self,
        key: &str,
    ) -> Result<Option<T>, SettingError> {
        let in_file = self.in_file(key)?;
        let parse = |Found { name, text }| {
            text.parse()
                .map_err(|error: T::Err| SettingError::Invalid { name, reason: error.to_string() })
        };
        self.in_environment(key).or(in_file).map(parse).transpose()
    }

    /// For a setting that has a default. That of a list is empty, unless the reference gives one.
    pub(super) fn value<T: FromStr<Err: fmt::Display>>(
        &mut self,
        key: &str,
    ) -> Result<T, SettingError> {
        let invalid =
            |error: T::Err| SettingError::Invalid { name: key.into(), reason: error.to_string() };
        let default = match self.settings.iter().find(|setting| setting.key == key) {
            Some(Setting { unset: Unset::Value(text), .. }) => text,
            _ => "",
        };
        self.get(key)?.map_or_else(|| default.parse().map_err(invalid), Ok)
    }

    pub(super) fn positive(&mut self, key: &str) -> Result<u32, SettingError> {
        self.value(key).map(NonZeroU32::get)
    }

    /// Seconds, which must not be 0.
    pub(super) fn period(&mut self, key: &str) -> Result<Duration, SettingError> {
        self.positive(key).map(seconds)
    }

    pub(super) fn delay(&mut self, key: &str) -> Result<Duration, SettingError> {
        self.value(key).map(seconds)
    }

    pub(super) fn delays(&mut self, key: &str) -> Result<Vec<Duration>, SettingError> {
        Ok(self.list(key)?.into_iter().map(seconds).collect())
    }

    pub(super) fn list<T: FromStr<Err: fmt::Display>>(
        &mut self,
        key: &str,
    ) -> Result<Vec<T>, SettingError> {
        self.value(key).map(|List(items)| items)
    }

    pub(super) fn origins(&mut self, key: &str) -> Result<Vec<String>, SettingError> {
        self.value(key).map(|Origins(origins)| origins)
    }

    pub(super) fn url(&mut self, key: &str) -> Result<Url, SettingError> {
        self.value(key).map(|PublicUrl(url)| url)
    }

    pub(super) fn secret(&mut self, key: &str) -> Result<Option<Sensitive>, SettingError> {
        let file_key = format!("{key}_file");
        let in_file = (self.in_file(key)?, self.in_file(&file_key)?);
        let chosen = match (self.in_environment(key), self.in_environment(&file_key)) {
            (None, None) => in_file,
            in_environment => in_environment,
        };
        match chosen {
            (None, None) => Ok(None),
            (Some(direct), None) => Ok(Some(Sensitive(direct.text))),
            (Some(direct), Some(_)) => Err(SettingError::SetTwice(direct.name)),
            (None, Some(Found { name, text })) => match fs::read_to_string(&text) {
                Ok(secret) => Ok(Some(Sensitive(secret.trim().to_owned()))),
                Err(cause) => {
                    Err(SettingError::Unreadable { named_by: name, path: text.into(), cause })
                }
            },
        }
    }

    /// Refuses a variable that is nearly a known one, and returns the other unknown ones.
    pub(super) fn unknown_variables(&self) -> Result<Vec<String>, SettingError> {
        let known = reference::variables(self.settings);
        let is_unknown = |name: &&String| name.starts_with("CLEW_") && !known.contains(name);
        let mut unknown: Vec<_> = self.environment.keys().filter(is_unknown).cloned().collect();
        unknown.sort();
        for name in &unknown {
            let slips = |known: &&String| {
                let plain = name.strip_suffix("_FILE").filter(|plain| plain == known);
                strsim::osa_distance(plain.unwrap_or(name), known)
            };
            if let Some(meant) = known.iter().min_by_key(slips).filter(|it| slips(it) <= MAX_SLIPS)
            {
                return Err(SettingError::Mistyped { name: name.clone(), meant: meant.clone() });
            }
        }
        Ok(unknown)
    }

    /// Refuses a key of the file that no setting has asked for.
    pub(super) fn finish(self) -> Result<(), SettingError> {
        self.file.into_iter().next().map_or(Ok(()), |(key, _)| Err(SettingError::Unknown(key)))
    }

    /// An empty variable counts as unset, as Compose and Helm templates leave them.
    fn in_environment(&self, key: &str) -> Option<Found> {
        let name = format!("CLEW_{}", key.to_uppercase());
        let text = self.environment.get(&name)?.trim().to_owned();
        (!text.is_empty()).then_some(Found { name, text })
    }

    fn in_file(&mut self, key: &str) -> Result<Option<Found>, SettingError> {
        let Some(value) = self.file.remove(key) else { return Ok(None) };
        let name = format!("`{key}` in the settings file");
        match as_text(value) {
            Some(text) => Ok(Some(Found { name, text })),
            None => Err(SettingError::Invalid {
                name,
                reason: "expected text or a whole number".into(),
            }),
        }
    }
}

fn seconds(count: u32) -> Duration {
    Duration::from_secs(count.into())
}

/// A value as its variable would spell it.
fn as_text(value: toml::Value) -> Option<String> {
    match value {
        toml::Value::String(text) => Some(text),
        toml::Value::Integer(number) => Some(number.to_string()),
        toml::Value::Boolean(flag) => Some(flag.to_string()),
        toml::Value::Array(items) => {
            Some(items.into_iter().map(as_text).collect::<Option<Vec<_>>>()?.join(","))
        }
        _ => None,
    }
}
