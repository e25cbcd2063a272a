//! A push that is too large for one request. Its parts change nothing until the last one names them.

use std::time::Duration;

use clew_briefing::{Policy, knowledge::DENIED};
use clew_identity::{Permit, action::WriteKnowledge};
use clew_protocol::{Actor, Code, Problem, Result, TextFile, to_store};
use clew_runtime::offload;
use clew_store::PartLimits;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Knowledge, LeftOutFile, files::Upload};

/// Of a push's parts, as JSON. It is more than a tenant keeps, since copies of a skill count once there.
pub const MAX_PUSH_BYTES: u32 = 96 << 20;
const LIMITS: PartLimits =
    PartLimits { count: 100, bytes: MAX_PUSH_BYTES, lifetime: Duration::from_secs(60 * 60) };

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct KnowledgePart {
    /// Each with its path in the folder. An item's files may be in several parts.
    pub files: Vec<TextFile>,
}

impl Upload {
    /// Drops the text of each file that must never be stored, not even in a part.
    pub(crate) fn screen(&mut self, policy: &Policy) {
        let denied = self.files.extract_if(.., |file| policy.denies(&file.path));
        self.unreadable
            .extend(denied.map(|file| LeftOutFile { path: file.path, reason: DENIED.into() }));
    }
}

impl Knowledge {
    /// Returns its id.
    pub async fn add_knowledge_part(
        &self,
        by: &Permit<WriteKnowledge>,
        KnowledgePart { files }: KnowledgePart,
    ) -> Result<Uuid> {
        let (actor, id) = (by.actor(), Uuid::now_v7());
        let (_, shelf) = self.current_shelf(actor).await?;
        let content = offload(move || {
            let mut upload = Upload::from(files);
            upload.screen(shelf.policy());
            to_store(&upload)
        })
        .await??;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        tenant.add_knowledge_part(id, actor.user, &content, LIMITS).await?;
        tenant.commit().await?;
        Ok(id)
    }

    /// They are used up whatever becomes of the push, so that a refused one leaves nothing behind.
    pub(crate) async fn take_parts(&self, by: Actor, ids: &[Uuid]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let limits = format!("{} parts and {} MiB", LIMITS.count, LIMITS.bytes >> 20);
        let too_large = || {
            let message =
                format!("A push has at most {limits}. Nothing was changed. Push less at once.");
            Problem::new(Code::LimitExceeded, message)
        };
        if ids.len() > LIMITS.count as usize {
            return Err(too_large());
        }
        let (mut tenant, mut parts) = (self.store.tenant(by.tenant).await?, Vec::new());
        for id in ids {
            parts.extend(tenant.take_knowledge_part(*id, by.user).await?);
            if parts.iter().map(Vec::len).sum::<usize>() > LIMITS.bytes as usize {
                return Err(too_large());
            }
        }
        tenant.commit().await?;
        if parts.len() < ids.len() {
            let message = format!(
                "A part of this push is not there, so nothing was changed. A part serves once, for an \
                 hour, and you keep your last {limits}. Push again."
            );
            return Err(Problem::new(Code::NotFound, message));
        }
        Ok(parts)
    }
}
