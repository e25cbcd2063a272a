//! The `settings` tool.

use clew_identity::{Principal, action::ReadSettings};
use clew_library::{SettingFilter, list_settings, setting_warning};
use clew_protocol::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Tools, show::show};

#[derive(Debug)]
pub(crate) enum SettingsCall {
    Get(SettingFilter),
    Set { key: String, value: Value },
    Reset(String),
    List(SettingFilter),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Get,
    Set,
    Reset,
    List,
}

pub(crate) fn parse(arguments: &mut Arguments) -> Result<SettingsCall> {
    Ok(match arguments.required("action")? {
        Action::Get => SettingsCall::Get(SettingFilter {
            key: arguments.name("key")?,
            category: arguments.name("category")?,
        }),
        Action::Set => SettingsCall::Set {
            key: arguments.required("key")?,
            value: arguments.required("value")?,
        },
        Action::Reset => SettingsCall::Reset(arguments.required("key")?),
        Action::List => {
            SettingsCall::List(SettingFilter { key: None, category: arguments.name("category")? })
        }
    })
}

impl Tools {
    pub(crate) async fn run_settings_tool(
        &self,
        caller: &Principal,
        call: SettingsCall,
    ) -> Result<String> {
        match call {
            SettingsCall::Get(filter) => {
                show(self.library.settings(&caller.permit()?, &filter).await?).await
            }
            SettingsCall::Set { key, value } => {
                let warning = setting_warning(&key, &value);
                self.library.change_setting(caller, &key, value).await?;
                match warning {
                    Some(warning) => {
                        show(json!({"key": key, "updated": true, "warning": warning})).await
                    }
                    None => show(json!({"key": key, "updated": true})).await,
                }
            }
            SettingsCall::Reset(key) => {
                self.library.reset_setting(caller, &key).await?;
                show(json!({"key": key, "updated": true})).await
            }
            SettingsCall::List(filter) => {
                caller.permit::<ReadSettings>()?;
                show(list_settings(&filter)?).await
            }
        }
    }
}
