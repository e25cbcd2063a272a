//! Workflows as files: reading one whole, and saving one only if it says something new.

use clew_identity::{
    Permit,
    action::{Author, ReadWorkflows},
};
use clew_protocol::{Code, Problem, Result, WorkflowId};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, Visibility, WorkflowKey};
use clew_workflow::{Fault, Workflow};
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::{
    Library, Located, Reference, Seen, WorkflowFile,
    check::Checked,
    claimed::{claimed_maintainers, claimed_visibility, field, slug_of},
    claimed_name, content_of,
    maintainers::{find_maintainers, name_maintainers},
    read::parse,
    reference::maintained,
    save::Extras,
    source::check_edition,
};

#[derive(Debug, Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct StoredWorkflow {
    pub workflow_id: WorkflowId,
    pub slug: String,
    pub owner_handle: String,
    /// The handles of those who edit it as its owner does.
    pub maintainers: Vec<String>,
    pub visibility: Visibility,
    pub revision: i32,
    /// A workflow file, with the `slug`, `visibility` and `maintainers` that the workflow has now.
    #[schema(value_type = Object)]
    pub definition: Map<String, Value>,
}

/// Which workflow a definition is saved as.
#[derive(Debug)]
pub enum Onto {
    /// A new one.
    Nothing,
    /// The one that the definition names, if the caller owns or maintains it, else a new one.
    Namesake,
    Named {
        reference: Reference,
        expected_revision: Option<i32>,
    },
    /// The one that an editor opened.
    Opened {
        reference: Reference,
        seen: Seen,
    },
}

#[derive(Debug)]
pub struct Pushed {
    pub outcome: PushOutcome,
    /// `None` if it is yet to be created.
    pub workflow_id: Option<WorkflowId>,
    pub slug: String,
    pub revision: i32,
    pub visibility: Visibility,
    /// Says so if it is only a draft, why, and where a person publishes it.
    pub draft: Option<String>,
    pub warnings: Vec<Fault>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum PushOutcome {
    Created,
    Updated,
    /// It would weaken a gate, or the workflow is protected, so a person has still to publish it.
    Drafted,
    Unchanged,
}

/// The faults stay apart, so that a caller who has the file can give each its line.
#[derive(Debug, derive_more::From)]
pub enum PushError {
    Invalid {
        count: usize,
        errors: Vec<Fault>,
    },
    #[from]
    Refused(Problem),
}

impl Library {
    pub async fn stored(
        &self,
        by: &Permit<ReadWorkflows>,
        reference: &Reference,
    ) -> Result<StoredWorkflow> {
        let (located, source) = self.source(by, reference).await?;
        let maintainers = self.maintainers(by.actor(), &located).await?;
        let Located { id: workflow_id, slug, owner_handle, visibility, revision, .. } = located;
        let mut definition = offload(move || parse(&source)).await??;
        definition.shift_insert(0, "slug".into(), json!(slug));
        definition.shift_insert(1, "visibility".into(), json!(visibility));
        name_maintainers(&mut definition, maintainers.clone());
        Ok(StoredWorkflow {
            workflow_id,
            slug,
            owner_handle,
            maintainers,
            visibility,
            revision,
            definition,
        })
    }

    /// A `dry_run` says what would happen, and changes nothing.
    pub async fn push(
        &self,
        by: &Permit<Author>,
        WorkflowFile { definition, source }: WorkflowFile,
        onto: Onto,
        dry_run: bool,
    ) -> Result<Pushed, PushError> {
        let target = self.target(by, &definition, &onto).await;
        let reader =
            target.iter().flatten().next().map_or(by.actor(), |it| it.as_owner(by.actor()));
        let Checked { definition, validation, .. } = self.check(reader, definition).await?;
        if !validation.valid {
            let (count, errors) = (validation.error_count, validation.errors);
            return Err(PushError::Invalid { count, errors });
        }
        let file = WorkflowFile { definition, source };
        let mut created = Pushed {
            outcome: PushOutcome::Created,
            workflow_id: None,
            slug: slug_of(&file.definition),
            revision: 1,
            visibility: claimed_visibility(&file.definition).unwrap_or_default(),
            draft: None,
            warnings: Vec::new(),
        };
        let pushed = match target? {
            Some(current) => self.update(by, current, file, &onto, dry_run).await?,
            None if dry_run => {
                let names = claimed_maintainers(&file.definition).unwrap_or_default();
                let mut tenant =
                    self.store.tenant(by.actor().tenant).await.map_err(Problem::from)?;
                find_maintainers(&mut tenant, &names).await.map(|_| created)?
            }
            None => {
                // Overwriting is what two pushes that create at once must come to.
                let saved = self.create(by, file, matches!(onto, Onto::Namesake)).await?;
                created.workflow_id = Some(saved.workflow_id);
                Pushed { slug: saved.slug, revision: saved.revision, ..created }
            }
        };
        Ok(Pushed { warnings: validation.warnings, ..pushed })
    }

    /// Notes that the workflow is in a folder which the caller keeps in step with the server.
    pub async fn note_push(&self, by: &Permit<Author>, id: WorkflowId) -> Result<()> {
        let (actor, mut tenant) = (by.actor(), self.store.tenant(by.actor().tenant).await?);
        let is_theirs = maintained(&mut tenant, actor.user, WorkflowKey::Id(id)).await?.is_some();
        if is_theirs && tenant.note_push(id, actor.user).await? {
            let (by, detail) = (Initiator::Member(actor), json!({"fromFolder": true}));
            tenant.audit_detail(by, AuditKind::WorkflowEdit, id.uuid(), detail).await?;
            tenant.commit().await?;
        }
        Ok(())
    }

    async fn target(
        &self,
        by: &Permit<Author>,
        definition: &Value,
        onto: &Onto,
    ) -> Result<Option<Located>> {
        if let Onto::Opened { reference, .. } = onto {
            return Ok(Some(self.editable(by, reference).await?.1));
        }
        if let Onto::Named { reference, expected_revision } = onto {
            let (_, current) = self.editable(by, reference).await?;
            return current.check_revision(*expected_revision).map(|()| Some(current));
        }
        // An administrator's file must not land on a colleague's workflow that shares its slug.
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        for name in [claimed_name(definition), slug_of(definition)] {
            match (
                maintained(&mut tenant, by.actor().user, Reference::parse(&name)?.key()).await?,
                onto,
            ) {
                (Some(theirs), Onto::Namesake) => return Ok(Some(theirs)),
                (Some(theirs), _) if by.is_persons() => {
                    return Err(taken(&theirs, "Edit that, or give"));
                }
                (Some(theirs), _) => return Err(taken(&theirs, "Pass `overwrite=true`, or give")),
                (None, _) => {}
            }
        }
        Ok(None)
    }

    async fn update(
        &self,
        by: &Permit<Author>,
        current: Located,
        WorkflowFile { definition, source }: WorkflowFile,
        onto: &Onto,
        dry_run: bool,
    ) -> Result<Pushed> {
        let (expected, seen) = match onto {
            Onto::Named { expected_revision, .. } => (*expected_revision, None),
            Onto::Opened { seen, .. } => (None, Some(*seen)),
            Onto::Nothing | Onto::Namesake => (None, None),
        };
        if seen.is_some() && field(&definition, "/slug").is_some_and(|slug| slug != current.slug) {
            return Err(Problem::invalid(format!(
                "A workflow keeps its slug, since agents, triggers and other workflows call it by \
                 that. Put '{}' back, or paste the text into a new workflow.",
                current.slug,
            )));
        }
        let edition = seen.map(|seen| seen.edition);
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        check_edition(&mut tenant, current.id, edition).await?;
        let (_, stored) = tenant.definition(current.version).await?;
        let is_protected = tenant.is_protected(current.id).await? == Some(true);
        let edits_a_draft = seen.is_some() && tenant.draft(current.id).await?.is_some();
        let mut maintainers = claimed_maintainers(&definition);
        if let Some(names) = &maintainers
            && find_maintainers(&mut tenant, names).await? == current.maintainers
        {
            maintainers = None;
        }
        let is_placed_anew = maintainers.is_some();
        drop(tenant);
        let (likeness, definition) =
            offload(move || (Likeness::of(&stored, &definition), definition)).await?;
        // In an editor, a line that was left as it was asks for no change.
        let visibility = claimed_visibility(&definition)
            .filter(|wanted| seen.is_none_or(|seen| seen.visibility != *wanted));
        let new_visibility = visibility.filter(|wanted| *wanted != current.visibility);
        let is_new = match (likeness?, onto) {
            (Likeness::Stranger, Onto::Namesake) => return Err(taken(&current, "Give")),
            // Saving again is how an owner puts a withdrawn workflow back in use.
            (likeness, _) => likeness != Likeness::Same || current.is_withdrawn,
        };
        let is_new = is_new || edits_a_draft || (is_protected && new_visibility.is_some());

        let reference = Reference::Id(current.id);
        let (draft, revision) = if dry_run {
            let next = offload(move || Workflow::compile(&definition))
                .await?
                .map_err(Problem::internal)?;
            let weakenings = self.weakenings_of(by.actor(), &current, next.into()).await?;
            let is_draft = is_new && (is_protected || !weakenings.is_empty());
            let notice = is_draft.then(|| self.draft_notice(current.id, &weakenings));
            (notice, current.revision + i32::from(is_new && !is_draft))
        } else if is_new {
            let replace = move |old: &mut Map<_, _>| {
                *old = definition.as_object().cloned().unwrap_or_default();
                Ok(())
            };
            let extras =
                Extras { source, visibility, maintainers, is_persons: by.is_persons(), edition };
            let kind = AuditKind::WorkflowEdit;
            let (saved, ()) =
                self.revise_with(by, &reference, expected, kind, extras, replace).await?;
            (saved.draft, saved.revision)
        } else {
            if let Some(source) = &source {
                self.keep_comments(by.actor(), &current, source, edition).await?;
            }
            if let Some(visibility) = new_visibility {
                self.set_visibility(by, &reference, visibility).await?;
            }
            if let Some(members) = &maintainers {
                self.set_maintainers(by, &reference, members).await?;
            }
            (None, current.revision)
        };
        let is_draft = draft.is_some();
        Ok(Pushed {
            outcome: match is_new || new_visibility.is_some() || is_placed_anew {
                true if is_draft => PushOutcome::Drafted,
                true => PushOutcome::Updated,
                false => PushOutcome::Unchanged,
            },
            workflow_id: Some(current.id),
            slug: current.slug,
            revision,
            visibility: new_visibility.filter(|_| !is_draft).unwrap_or(current.visibility),
            draft,
            warnings: Vec::new(),
        })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Likeness {
    Same,
    Edited,
    /// Only the slugs made from their names are alike.
    Stranger,
}

impl Likeness {
    fn of(stored: &[u8], new: &Value) -> Result<Self> {
        let old = Value::Object(parse(stored)?);
        let text = |definition| Value::Object(content_of(definition)).to_string();
        let names_itself = field(new, "/slug").or(field(new, "/id")).is_some();
        Ok(if text(&old) == text(new) {
            Self::Same
        } else if names_itself || field(&old, "/metadata/name") == field(new, "/metadata/name") {
            Self::Edited
        } else {
            Self::Stranger
        })
    }
}

fn taken(workflow: &Located, advice: &str) -> Problem {
    let slug = &workflow.slug;
    let message =
        format!("You already have a workflow '{slug}'. {advice} this one a `slug` of its own.");
    Problem::new(Code::AlreadyExists, message)
}
