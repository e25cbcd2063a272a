//! An agent proposes a skill, and a person decides.

use clew_briefing::{Kind, Source};
use clew_identity::{
    Permit,
    action::{Promote, ReadKnowledge, WriteNotes},
};
use clew_protocol::{Code, Problem, Result, TextFile, Timestamp};
use clew_store::{AuditKind, Initiator, KnowledgeFilter, ProposalRow, TenantTx};
use serde::Serialize;
use serde_json::json;
use utoipa::ToSchema;
use uuid::Uuid;

use crate::{Change, Knowledge, KnowledgeItem, Shelving, files::read_item, read::item, sync::Plan};

const MAX_BYTES: usize = 24 * 1024;
const MAX_PER_PERSON: i64 = 20;
const MAX_LISTED: i64 = 100;

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Proposal {
    pub id: Uuid,
    pub name: String,
    pub project: Option<String>,
    /// The handle of the member whose agent proposed it.
    pub author: String,
    /// The whole `SKILL.md`.
    pub text: String,
    /// That of the skill that it would replace.
    pub replaces: Option<String>,
    /// That skill's version, if it was saved after this was proposed. Its changes are not in here.
    pub overtaken_by: Option<i32>,
    pub created_at: Timestamp,
}

impl Knowledge {
    /// No run sees it until it is promoted. Returns its id.
    pub async fn propose_skill(
        &self,
        by: &Permit<WriteNotes>,
        project: Option<String>,
        text: &str,
    ) -> Result<Uuid> {
        if text.len() > MAX_BYTES {
            let message = "`text` is larger than its limit of 24 KiB. Shorten the skill.";
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let (actor, id) = (by.actor(), Uuid::now_v7());
        project.as_deref().map(clew_briefing::check_project).transpose()?;
        let (_, shelf) = self.current_shelf(actor).await?;
        let text = shelf.redactor(&Uuid::new_v4().to_string()).text(text).into_owned();
        let skill = Source::of_skill(&text).map_err(|fault| Problem::invalid(fault.to_string()))?;

        let mut tenant = self.store.tenant(actor.tenant).await?;
        let project = project.unwrap_or_default();
        if tenant.propose_skill(id, actor.user, &project, &skill.name, &skill.text).await?
            >= MAX_PER_PERSON
        {
            let message =
                format!("{MAX_PER_PERSON} of your proposals are waiting. Ask for a review.");
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        tenant.audit(Initiator::Member(actor), AuditKind::SkillPropose, id).await?;
        tenant.commit().await?;
        Ok(id)
    }

    /// The hundred that have waited longest.
    pub async fn proposals(&self, by: &Permit<ReadKnowledge>) -> Result<Vec<Proposal>> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let mut proposals = Vec::new();
        for row in tenant.proposals(MAX_LISTED).await? {
            let ProposalRow { id, author_handle: author, project, name, content, created_at } = row;
            let project = Some(project).filter(|project| !project.is_empty());
            let current = skill(&mut tenant, project.as_deref(), &name).await?;
            let overtaken_by = newer_version(current.as_ref(), created_at);
            let replaces =
                current.and_then(|skill| skill.files.into_iter().next()).map(|file| file.text);
            proposals.push(Proposal {
                id,
                name,
                project,
                author,
                text: content.into(),
                replaces,
                overtaken_by,
                created_at,
            });
        }
        Ok(proposals)
    }

    /// It becomes the skill's next version, which keeps the skill's other files. A version that was
    /// saved after the proposal is replaced only if `over` names it.
    pub async fn promote_skill(
        &self,
        by: &Permit<Promote>,
        id: Uuid,
        over: Option<i32>,
    ) -> Result<()> {
        let actor = by.actor();
        let (_, shelf) = self.current_shelf(actor).await?;
        let mut tenant = self.store.tenant(actor.tenant).await?;
        let generation = tenant.next_generation().await?;
        let (project, name, text, proposed_at) =
            tenant.take_proposal(id).await?.ok_or_else(gone)?;
        let shelving =
            Shelving { project: Some(project).filter(|it| !it.is_empty()), personal: false };
        let place = shelving.place(actor)?;

        let current = skill(&mut tenant, place.project, &name).await?;
        if let Some(newer) =
            newer_version(current.as_ref(), proposed_at).filter(|it| Some(*it) != over)
        {
            let message = format!(
                "Version {newer} of `{name}` was saved after this was proposed, so nothing was changed. \
                 Compare the two before you replace it."
            );
            return Err(Problem::new(Code::RevisionConflict, message));
        }
        let others = current.into_iter().flat_map(|skill| skill.files).skip(1);
        let main = TextFile { path: format!("skills/{name}/SKILL.md"), text };
        let read = read_item([main].into_iter().chain(others).collect(), &shelving, &shelf)?.items;
        let plan = Plan::of(read, tenant.knowledge_heads(place).await?, |_, _| Change::Kept);
        plan.store(&mut tenant, actor, place, generation).await?;
        let detail = json!({"name": name});
        tenant.audit_detail(Initiator::Member(actor), AuditKind::SkillPromote, id, detail).await?;
        Ok(tenant.commit().await?)
    }

    pub async fn dismiss_skill(&self, by: &Permit<Promote>, id: Uuid) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        tenant.take_proposal(id).await?.ok_or_else(gone)?;
        tenant.audit(Initiator::Member(by.actor()), AuditKind::SkillDismiss, id).await?;
        Ok(tenant.commit().await?)
    }
}

fn gone() -> Problem {
    Problem::new(Code::NotFound, "This proposal has been decided or rewritten. Reload the page.")
}

fn newer_version(skill: Option<&KnowledgeItem>, than: Timestamp) -> Option<i32> {
    skill.filter(|skill| skill.created_at > than).map(|skill| skill.version)
}

/// The current skill of this name, with its files.
async fn skill(
    tenant: &mut TenantTx,
    project: Option<&str>,
    name: &str,
) -> Result<Option<KnowledgeItem>> {
    let (kind, place) =
        (Kind::Skill.to_string(), clew_store::KnowledgePlace { owner: None, project });
    let filter = KnowledgeFilter {
        kind: Some(&kind),
        name: Some(name),
        with_files: true,
        ..Default::default()
    };
    let current = tenant.knowledge(place, filter, 1, 1).await?.pop().filter(|row| row.is_live);
    current.map(item).transpose()
}
