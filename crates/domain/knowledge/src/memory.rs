//! A thread's notes and a person's profile.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use clew_briefing::{Memory, Redactor, revise};
use clew_identity::{
    Permit,
    action::{ReadNotes, WriteNotes},
};
use clew_protocol::{
    Actor, Code, MemoryOperation, MemoryTarget, Problem, Result, Timestamp, UserId, stored,
};
use clew_store::{AuditKind, Initiator, MemoryRow, Queue, TenantTx};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;

use crate::Knowledge;

/// How long a process goes on with a thread's memory before it reads it again.
const FRESH_FOR: Duration = Duration::from_secs(5);
const MAX_THREADS: i64 = 1_000;

/// One thread's notes, or the profile.
#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemoryPage {
    pub target: MemoryTarget,
    /// Empty for the profile, and for runs that name no project or thread.
    pub thread: String,
    pub entries: Vec<String>,
    pub updated_at: Timestamp,
}

impl Knowledge {
    /// At least as new as the revisions `seen`. A step waits for the database only if this process
    /// has nothing so new. Otherwise it goes on with what is known, and any reading is done beside it.
    pub async fn memory(
        &self,
        owner: Actor,
        thread: &str,
        seen: (i64, i64),
    ) -> Result<Arc<Memory>> {
        let key = (owner.tenant, owner.user, thread.to_owned());
        let is_new_enough =
            |it: &Memory| it.notes_revision >= seen.0 && it.profile_revision >= seen.1;
        match self.memories.0.get(&key).filter(|(memory, _)| is_new_enough(memory)) {
            None => self.fresh_memory(owner, thread).await,
            Some((memory, read_at)) if read_at.elapsed() < FRESH_FOR => Ok(memory),
            Some((memory, _)) => {
                self.memories.0.insert(key.clone(), (Arc::clone(&memory), Instant::now()));
                let knowledge = self.clone();
                tokio::spawn(async move { knowledge.fresh_memory(owner, &key.2).await });
                Ok(memory)
            }
        }
    }

    pub async fn fresh_memory(&self, owner: Actor, thread: &str) -> Result<Arc<Memory>> {
        let mut tenant = self.store.tenant(owner.tenant).await?;
        let memory = Arc::new(read(&mut tenant, owner.user, thread).await?);
        let key = (owner.tenant, owner.user, thread.to_owned());
        self.memories.0.insert(key, (Arc::clone(&memory), Instant::now()));
        Ok(memory)
    }

    /// Applies all of the operations or none. The caller has checked that the run is the owner's.
    pub async fn revise_memory(
        &self,
        owner: Actor,
        (target, thread): (MemoryTarget, &str),
        operations: &[MemoryOperation],
        redactor: &Redactor,
    ) -> Result<Arc<Memory>> {
        let mut tenant = self.store.tenant(owner.tenant).await?;
        tenant.join_queue(owner.user, Queue::Memory).await?;
        let Memory { notes, profile, .. } = read(&mut tenant, owner.user, thread).await?;
        let before = if target == MemoryTarget::User { profile } else { notes };
        let entries = revise(target, &before, operations, redactor)?;
        self.write(tenant, owner, (target, thread), &entries).await?;
        self.fresh_memory(owner, thread).await
    }

    /// All of the caller's own that has entries.
    pub async fn memories(&self, by: &Permit<ReadNotes>) -> Result<Vec<MemoryPage>> {
        let rows =
            self.store.tenant(by.actor().tenant).await?.memories(by.actor().user, None).await?;
        let page = |row: MemoryRow| {
            let target = if row.is_profile { MemoryTarget::User } else { MemoryTarget::Memory };
            let entries = entries(&row)?;
            Ok(MemoryPage {
                target,
                entries,
                thread: row.thread.into(),
                updated_at: row.updated_at,
            })
        };
        let pages: Vec<_> = rows.into_iter().map(page).collect::<Result<_>>()?;
        Ok(pages.into_iter().filter(|page| !page.entries.is_empty()).collect())
    }

    pub async fn forget(
        &self,
        by: &Permit<WriteNotes>,
        target: MemoryTarget,
        thread: &str,
    ) -> Result<()> {
        let (owner, mut tenant) = (by.actor(), self.store.tenant(by.actor().tenant).await?);
        tenant.join_queue(owner.user, Queue::Memory).await?;
        let Memory { notes, profile, .. } = read(&mut tenant, owner.user, thread).await?;
        match if target == MemoryTarget::User { profile } else { notes }.is_empty() {
            true => Ok(()),
            false => self.write(tenant, owner, (target, thread), &[]).await,
        }
    }

    async fn write(
        &self,
        mut tenant: TenantTx,
        owner: Actor,
        (target, thread): (MemoryTarget, &str),
        entries: &[String],
    ) -> Result<()> {
        let (json, of_thread) =
            (json!(entries).to_string(), (target == MemoryTarget::Memory).then_some(thread));
        let others = tenant.put_memory(owner.user, of_thread, json.as_bytes()).await?;
        if others >= MAX_THREADS && !entries.is_empty() {
            let message =
                format!("You have memory in {MAX_THREADS} threads, which is the limit. Clear one.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let detail = json!({"target": target, "entries": entries.len()});
        let (by, kind) = (Initiator::Member(owner), AuditKind::MemoryWrite);
        tenant.audit_detail(by, kind, owner.user.uuid(), detail).await?;
        tenant.commit().await?;
        self.memories.0.remove_if(|(tenant, user, thread)| {
            (*tenant, *user) == (owner.tenant, owner.user)
                && of_thread.is_none_or(|it| it == thread)
        });
        Ok(())
    }
}

async fn read(tenant: &mut TenantTx, user: UserId, thread: &str) -> Result<Memory> {
    let mut memory = Memory::default();
    for row in tenant.memories(user, Some(thread)).await? {
        match row.is_profile {
            true => (memory.profile, memory.profile_revision) = (entries(&row)?, row.revision),
            false => (memory.notes, memory.notes_revision) = (entries(&row)?, row.revision),
        }
    }
    Ok(memory)
}

fn entries(row: &MemoryRow) -> Result<Vec<String>> {
    stored(&row.entries)
}
