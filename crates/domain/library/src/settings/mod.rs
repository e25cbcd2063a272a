//! Reading and changing the settings of a person and their tenant.

mod keys;

use std::collections::BTreeSet;

use clew_identity::{
    Permit, Principal,
    action::{ChangeSettings, ReadSettings},
};
use clew_knowledge::Prompt;
use clew_protocol::{Code, Problem, Result, excerpt};
use clew_store::{AuditKind, ChannelRow, Initiator};
use serde_json::{Map, Value, json};

pub(crate) use self::keys::PUBLIC_LINKS;
pub use self::keys::Setting;
use self::keys::{Part, SETTINGS, Source, prompt_text};
use crate::Library;

/// The keys that one tenant may have set, of which most would be prompts.
const MAX_STORED: i64 = 100;
/// Where some clients cut the system prompt.
const PROMPT_CHARS_SHOWN: usize = 2_048;

/// One key, else one category, else everything.
#[derive(Debug)]
pub struct SettingFilter {
    pub key: Option<String>,
    pub category: Option<String>,
}

pub fn list_settings(filter: &SettingFilter) -> Result<Vec<&'static Setting>> {
    match (&filter.key, &filter.category) {
        (Some(key), _) => Ok(vec![named(key)?]),
        (None, Some(category)) => in_category(category),
        (None, None) => Ok(SETTINGS.iter().collect()),
    }
}

/// What whoever sets this value should know.
pub fn setting_warning(key: &str, value: &Value) -> Option<String> {
    let (Prompt::System, _) = Prompt::of_key(key)? else { return None };
    let (start, _) = value.as_str()?.char_indices().nth(PROMPT_CHARS_SHOWN)?;
    let unseen = excerpt(value.as_str()?.get(start..)?, 60);
    Some(format!(
        "Some clients show only the first {PROMPT_CHARS_SHOWN} characters, and drop all from: {unseen}"
    ))
}

impl Library {
    pub async fn settings(
        &self,
        by: &Permit<ReadSettings>,
        filter: &SettingFilter,
    ) -> Result<Map<String, Value>> {
        let wanted = list_settings(filter)?;
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let (stored, channels) =
            (tenant.settings().await?, tenant.channels(by.actor().user).await?);
        let mut values = Map::new();
        for setting in wanted {
            let keys: BTreeSet<&str> = match &filter.key {
                Some(key) => [key.as_str()].into(),
                None if setting.is_pattern() => {
                    stored.keys().map(String::as_str).filter(|key| setting.has_key(key)).collect()
                }
                None => [setting.key].into(),
            };
            for key in keys {
                let value = match (&setting.source, stored.get(key)) {
                    (Source::Channel(kind, part), _) => {
                        part_of(channels.iter().find(|channel| channel.kind == *kind), part)
                    }
                    (_, Some(json)) => json.parse().map_err(Problem::internal)?,
                    (Source::Tenant { default, .. }, None) => {
                        default.parse().map_err(Problem::internal)?
                    }
                    (Source::Prompt(..), None) => self.prompts.inherited(key).into(),
                };
                values.insert(key.into(), value);
            }
        }
        Ok(values)
    }

    /// Takes the caller and not a permit, since the key decides which one is needed.
    pub async fn change_setting(&self, caller: &Principal, key: &str, value: Value) -> Result<()> {
        self.write_setting(caller, key, Some(value)).await
    }

    /// Goes back to what the key was before the tenant set it.
    pub async fn reset_setting(&self, caller: &Principal, key: &str) -> Result<()> {
        self.write_setting(caller, key, None).await
    }

    async fn write_setting(
        &self,
        caller: &Principal,
        key: &str,
        value: Option<Value>,
    ) -> Result<()> {
        let checked = match named(key)?.source {
            Source::Tenant { check, .. } => value.map(check),
            Source::Prompt(prompt, _) => value.map(|value| prompt_text(prompt, value)),
            Source::Channel(..) => {
                let message = format!(
                    "`{key}` is part of a delivery channel. PINs go there, so no token may change \
                     it. The operator of this server can: ask them."
                );
                return Err(Problem::new(Code::Forbidden, message));
            }
        };
        let actor = caller.permit::<ChangeSettings>()?.actor();
        let mut tenant = self.store.tenant(actor.tenant).await?;
        match checked.transpose()? {
            Some(value) => tenant.put_setting(key, &value.to_string()).await?,
            None => tenant.delete_setting(key).await?,
        }
        if tenant.count_settings().await? > MAX_STORED {
            let message = format!("At most {MAX_STORED} keys can be set. `reset` one of them.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let (by, detail) = (Initiator::Member(actor), json!({"key": key}));
        tenant.audit_detail(by, AuditKind::SettingSet, actor.tenant.uuid(), detail).await?;
        tenant.commit().await?;
        self.prompts.forget(actor.tenant);
        Ok(())
    }
}

fn part_of(channel: Option<&ChannelRow>, part: &Part) -> Value {
    match part {
        Part::Enabled => channel.is_some_and(|channel| channel.enabled).into(),
        Part::Destination => channel.map(|channel| channel.destination.as_str()).into(),
        Part::Secret => channel.map(|_| "[encrypted]").into(),
    }
}

fn named(key: &str) -> Result<&'static Setting> {
    SETTINGS.iter().find(|setting| setting.has_key(key)).ok_or_else(|| {
        let key = excerpt(key, 100);
        Problem::invalid(format!("There is no setting '{key}'. The action `list` names the keys."))
    })
}

fn in_category(category: &str) -> Result<Vec<&'static Setting>> {
    // One name for all channels.
    let is_in = |setting: &&Setting| match (category, &setting.source) {
        ("notifications", Source::Channel(..)) => true,
        _ => setting.category() == category,
    };
    let found: Vec<_> = SETTINGS.iter().filter(is_in).collect();
    if found.is_empty() {
        let mut categories: Vec<_> = SETTINGS.iter().map(Setting::category).collect();
        categories.dedup();
        return Err(Problem::invalid(format!(
            "There is no category '{}'. Use one of: notifications, {}.",
            excerpt(category, 100),
            categories.join(", "),
        )));
    }
    Ok(found)
}
