//! Changing one item as a person does in an editor: only over the version that they have seen.

use clew_briefing::Kind;
use clew_identity::{Permit, Principal, action::ReadKnowledge};
use clew_protocol::{Code, Problem, Result, TextFile};
use clew_runtime::offload;

use crate::{
    Change, ItemChange, Knowledge, Shelving,
    files::read_item,
    sync::{Plan, writer},
};

/// The version of an item that an editor showed.
#[derive(Clone, Copy, Debug)]
pub struct OpenedItem<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub version: i32,
}

impl Knowledge {
    /// What a push would warn of in the item in `files`.
    pub async fn warnings(
        &self,
        by: &Permit<ReadKnowledge>,
        shelving: &Shelving,
        files: Vec<TextFile>,
    ) -> Result<Vec<String>> {
        let ((_, shelf), at) = (self.current_shelf(by.actor()).await?, shelving.clone());
        let read = offload(move || read_item(files, &at, &shelf)).await?;
        Ok(read.map_or_else(|problem| problem.details, |read| read.warnings))
    }

    /// Saves the item in `files`, or with no files removes the one that was opened. It is refused if
    /// that would replace or remove anything but the version that was opened.
    pub async fn edit_knowledge(
        &self,
        caller: &Principal,
        shelving: &Shelving,
        opened: Option<OpenedItem<'_>>,
        files: Vec<TextFile>,
    ) -> Result<Option<ItemChange>> {
        let actor = writer(caller, shelving)?;
        let (place, removes) = (shelving.place(actor)?, files.is_empty());
        let ((_, shelf), at) = (self.current_shelf(actor).await?, shelving.clone());
        let read = offload(move || read_item(files, &at, &shelf)).await??.items;

        let mut tenant = self.store.tenant(actor.tenant).await?;
        let generation = tenant.next_generation().await?;
        let version_seen = |kind, name: &str| {
            opened.filter(|it| (it.kind, it.name) == (kind, name)).map(|it| it.version)
        };
        let heads = tenant.knowledge_heads(place).await?;
        let plan = Plan::of(read, heads, |kind, name| {
            Change::removed_if(removes && version_seen(kind, name).is_some())
        });
        plan.authorize(caller, shelving)?;
        for ItemChange { kind, name, version, change } in &plan.items {
            let replaced = match change {
                Change::Updated => version - 1,
                Change::Removed => *version,
                Change::Added | Change::Unchanged | Change::Kept | Change::Skipped => continue,
            };
            let message = match version_seen(*kind, name) {
                Some(seen) if seen == replaced => continue,
                Some(_) => format!("The {kind} `{name}` has been saved since you opened it."),
                None => format!("There is a {kind} `{name}` already."),
            };
            return Err(Problem::new(Code::RevisionConflict, message + " Nothing was changed."));
        }
        if plan.store(&mut tenant, actor, place, generation).await? {
            tenant.commit().await?;
        }
        Ok(plan.items.into_iter().find(|item| item.change != Change::Kept))
    }
}
