//! Bringing stored knowledge into line with a folder of files, in one commit.

use std::collections::BTreeMap;

use clew_briefing::{Home, Kind};
use clew_identity::{
    Principal,
    action::{Govern, WriteKnowledge, WriteNotes},
};
use clew_protocol::{Actor, Code, Problem, Result, TextFile, excerpt};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, KnowledgeHead, KnowledgePlace, NewKnowledge, TenantTx};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{
    Knowledge, LeftOutFile, Shelving,
    files::{Items, Upload},
};

/// Items and MiB: of all that a tenant shares, and of one person's own.
const SHARED_LIMITS: (i64, i64) = (10_000, 64);
const PERSONAL_LIMITS: (i64, i64) = (100, 1);
const MAX_AUDITED: usize = 50;

#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SyncKnowledge {
    /// Each with its path in the folder, such as `skills/deploy/SKILL.md`.
    pub files: Vec<TextFile>,
    /// The ids of parts that hold more of the files. Each is used up, whatever the answer is.
    #[serde(default)]
    pub parts: Vec<Uuid>,
    /// Files that the folder has, and that could not be read. They count as not valid.
    #[serde(default)]
    pub unreadable: Vec<LeftOutFile>,
    /// Leaves out the items that are not valid, and saves the others.
    #[serde(default)]
    pub skip_invalid: bool,
    /// Removes the stored items that these files do not have.
    #[serde(default)]
    pub prune: bool,
    /// Says what would change, and changes nothing.
    #[serde(default)]
    pub dry_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = KnowledgeChange)]
pub enum Change {
    Added,
    Updated,
    Removed,
    Unchanged,
    /// It is stored, and is not among the files.
    Kept,
    /// It stays as it is stored, since it may be one that was left out.
    Skipped,
}

impl Change {
    pub(crate) fn removed_if(is_removed: bool) -> Self {
        if is_removed { Self::Removed } else { Self::Kept }
    }

    fn is_stored(self) -> bool {
        matches!(self, Self::Added | Self::Updated | Self::Removed)
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ItemChange {
    pub kind: Kind,
    pub name: String,
    pub version: i32,
    pub change: Change,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Synced {
    pub items: Vec<ItemChange>,
    /// What `skipInvalid` has left out.
    pub left_out: Vec<LeftOutFile>,
    pub warnings: Vec<String>,
}

/// What is to be stored and what is to end.
#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) items: Vec<ItemChange>,
    retired: Vec<i64>,
    added: Vec<NewKnowledge>,
    /// The first change that takes an administrator.
    governed: Option<String>,
}

impl Knowledge {
    /// Takes the caller and not a permit, since what changes decides which one is needed.
    pub async fn sync_knowledge(
        &self,
        caller: &Principal,
        shelving: &Shelving,
        SyncKnowledge { files, parts, unreadable, skip_invalid, prune, dry_run }: SyncKnowledge,
    ) -> Result<Synced> {
        let actor = writer(caller, shelving)?;
        let place = shelving.place(actor)?;
        let ((_, shelf), at) = (self.current_shelf(actor).await?, shelving.clone());
        let parts = self.take_parts(actor, &parts).await?;
        let read = offload(move || {
            let mut upload = Upload { files, unreadable };
            for part in parts {
                let part: Upload = serde_json::from_slice(&part).map_err(Problem::internal)?;
                upload.files.extend(part.files);
                upload.unreadable.extend(part.unreadable);
            }
            let stored = shelf.stored_skills(&match &at.project {
                Some(project) => Home::Project(project.clone()),
                None if at.personal => Home::Personal(actor.user),
                None => Home::Tenant,
            });
            upload.read(|folder| folder.sort_over(&stored), &at, &shelf)
        })
        .await??;
        let read = if skip_invalid { read } else { read.whole()? };

        let mut tenant = self.store.tenant(actor.tenant).await?;
        // A dry run writes nothing, not even to roll it back, and so waits for no other writer.
        let generation = if dry_run { None } else { Some(tenant.next_generation().await?) };
        let heads = tenant.knowledge_heads(place).await?;
        let is_at_stake = read.at_stake(&heads);
        let plan = Plan::of(read.items, heads, |kind, name| match is_at_stake(kind, name) {
            true => Change::Skipped,
            false => Change::removed_if(prune),
        });
        plan.authorize(caller, shelving)?;
        match generation {
            None => plan.check_limits(&mut tenant, place).await?,
            Some(generation) => {
                if plan.store(&mut tenant, actor, place, generation).await? {
                    tenant.commit().await?;
                }
            }
        }
        let left_out = read.left_out.into_iter();
        let left_out =
            left_out.map(|it| LeftOutFile { path: it.fault.path, reason: it.fault.message });
        Ok(Synced { items: plan.items, left_out: left_out.collect(), warnings: read.warnings })
    }

    /// Runs that have started keep it. A shared item's versions stay readable, and a worker purges
    /// those of a personal one.
    pub async fn remove_knowledge(
        &self,
        caller: &Principal,
        shelving: &Shelving,
        kind: Kind,
        name: &str,
    ) -> Result<()> {
        let actor = writer(caller, shelving)?;
        let (place, mut tenant) = (shelving.place(actor)?, self.store.tenant(actor.tenant).await?);
        let generation = tenant.next_generation().await?;
        let heads = tenant.knowledge_heads(place).await?;
        let plan = Plan::of(Vec::new(), heads, |its_kind, its_name| {
            Change::removed_if((its_kind, its_name) == (kind, name))
        });
        plan.authorize(caller, shelving)?;
        match plan.store(&mut tenant, actor, place, generation).await? {
            true => Ok(tenant.commit().await?),
            false => Err(not_found(kind, name)),
        }
    }
}

pub(crate) fn not_found(kind: Kind, name: &str) -> Problem {
    Problem::new(Code::NotFound, format!("There is no such {kind} '{}' here.", excerpt(name, 100)))
}

pub(crate) fn writer(caller: &Principal, shelving: &Shelving) -> Result<Actor> {
    Ok(match shelving.personal {
        true => caller.permit::<WriteNotes>()?.actor(),
        false => caller.permit::<WriteKnowledge>()?.actor(),
    })
}

impl Plan {
    /// `fate` says what becomes of each stored item that was not `read`.
    pub(crate) fn of(
        read: Items,
        heads: Vec<KnowledgeHead>,
        fate: impl Fn(Kind, &str) -> Change,
    ) -> Self {
        let keyed =
            |head: KnowledgeHead| Some(((Kind::parse(&head.kind)?, head.name.clone()), head));
        let mut heads: BTreeMap<_, _> = heads.into_iter().filter_map(keyed).collect();
        let mut plan = Self::default();
        for (kind, mut new) in read {
            let head = heads.remove(&(kind, new.name.clone()));
            new.version = head.as_ref().map_or(1, |head| head.version + 1);
            match head.filter(|head| head.is_live) {
                Some(head)
                    if (&head.digest, head.is_required) == (&new.digest, new.is_required) =>
                {
                    plan.list(kind, head.name, head.version, Change::Unchanged, false);
                }
                head => {
                    let change = if head.is_some() { Change::Updated } else { Change::Added };
                    let is_required =
                        new.is_required || head.as_ref().is_some_and(|it| it.is_required);
                    plan.list(kind, new.name.clone(), new.version, change, is_required);
                    plan.retired.extend(head.map(|head| head.id));
                    plan.added.push(new);
                }
            }
        }
        for ((kind, name), head) in heads.into_iter().filter(|(_, head)| head.is_live) {
            let change = fate(kind, &name);
            plan.retired.extend((change == Change::Removed).then_some(head.id));
            plan.list(kind, name, head.version, change, head.is_required);
        }
        plan
    }

    fn list(&mut self, kind: Kind, name: String, version: i32, change: Change, is_required: bool) {
        let is_governed = is_required || matches!(kind, Kind::Role | Kind::Prompt | Kind::Policy);
        if is_governed && change.is_stored() {
            self.governed.get_or_insert_with(|| format!("This would change the {kind} `{name}`."));
        }
        self.items.push(ItemChange { kind, name, version, change });
    }

    pub(crate) fn authorize(&self, caller: &Principal, shelving: &Shelving) -> Result<()> {
        match self.governed.clone().filter(|_| !shelving.personal) {
            Some(why) => caller.permit::<Govern>().map(drop).map_err(|it| it.with_details([why])),
            None => Ok(()),
        }
    }

    async fn check_limits(&self, tenant: &mut TenantTx, place: KnowledgePlace<'_>) -> Result<()> {
        if self.added.is_empty() {
            return Ok(());
        }
        let (items, bytes) = tenant.knowledge_usage(place, &self.retired).await?;
        let added_bytes: usize = self.added.iter().map(NewKnowledge::bytes).sum();
        let (max_items, max_mib) =
            if place.owner.is_some() { PERSONAL_LIMITS } else { SHARED_LIMITS };
        if items + self.added.len() as i64 > max_items || bytes + added_bytes as i64 > max_mib << 20
        {
            let message = format!(
                "That would pass the limit of {max_items} items and {max_mib} MiB. Nothing was \
                 changed. Remove some."
            );
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        Ok(())
    }

    /// False if there is nothing to store.
    pub(crate) async fn store(
        &self,
        tenant: &mut TenantTx,
        by: Actor,
        place: KnowledgePlace<'_>,
        generation: i64,
    ) -> Result<bool> {
        if self.retired.is_empty() && self.added.is_empty() {
            return Ok(false);
        }
        self.check_limits(tenant, place).await?;
        tenant.change_knowledge(place, by.user, generation, &self.retired, &self.added).await?;
        let changed = self.items.iter().filter(|it| it.change.is_stored());
        let detail = json!({
            "generation": generation,
            "project": place.project,
            "personal": place.owner.is_some(),
            "count": changed.clone().count(),
            "items": changed.take(MAX_AUDITED).collect::<Vec<_>>(),
        });
        let kind = AuditKind::KnowledgeChange;
        tenant.audit_detail(Initiator::Member(by), kind, by.tenant.uuid(), detail).await?;
        Ok(true)
    }
}
