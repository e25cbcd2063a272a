//! The `notes` tool.

use clew_identity::Principal;
use clew_library::{ListNotes, SaveNote};
use clew_protocol::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{Arguments, Tools, show::show};

#[derive(Debug)]
pub(crate) enum NotesCall {
    List(ListNotes),
    Get { key: String, version: Option<i32> },
    Save(SaveNote),
    Delete(String),
    History(String),
    Stats,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Get,
    Save,
    Delete,
    History,
    Stats,
}

pub(crate) fn parse(arguments: &mut Arguments) -> Result<NotesCall> {
    Ok(match arguments.required("action")? {
        Action::List => NotesCall::List(ListNotes {
            tag: arguments.name("tag")?,
            key_search: arguments.name("keySearch")?,
            after_key: None,
            page: arguments.page_of(50)?,
        }),
        Action::Get => NotesCall::Get {
            key: arguments.required("key")?,
            version: arguments.optional("version")?,
        },
        Action::Save => NotesCall::Save(SaveNote {
            key: arguments.required("key")?,
            // Some clients decode a string that holds JSON before they send it.
            value: match arguments.required("value")? {
                Value::String(text) => text,
                other => other.to_string(),
            },
            tags: arguments.optional_list("tags")?,
            expected_version: None,
        }),
        Action::Delete => NotesCall::Delete(arguments.required("key")?),
        Action::History => NotesCall::History(arguments.required("key")?),
        Action::Stats => NotesCall::Stats,
    })
}

impl Tools {
    pub(crate) async fn run_notes_tool(
        &self,
        caller: &Principal,
        call: NotesCall,
    ) -> Result<String> {
        let library = &self.library;
        match call {
            NotesCall::List(query) => {
                show(library.list_notes(&caller.permit()?, query).await?).await
            }
            NotesCall::Get { key, version } => {
                show(library.note(&caller.permit()?, &key, version).await?).await
            }
            NotesCall::Save(note) => show(library.save_note(&caller.permit()?, note).await?).await,
            NotesCall::Delete(key) => {
                library.delete_note(&caller.permit()?, &key, None).await?;
                show(json!({"deleted": true, "key": key})).await
            }
            NotesCall::History(key) => {
                show(library.note_history(&caller.permit()?, &key).await?).await
            }
            NotesCall::Stats => show(library.note_stats(&caller.permit()?).await?).await,
        }
    }
}
