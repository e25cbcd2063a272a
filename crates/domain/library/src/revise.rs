//! Editing a workflow: applying a change to its published definition, to its draft, or to both.

use std::sync::Arc;

use clew_identity::{Permit, action::Author};
use clew_protocol::{Actor, Problem, Result};
use clew_runtime::{Tries, offload};
use clew_store::AuditKind;

use crate::{
    Changes, Library, Reference, Saved,
    definition::Object,
    read::parse,
    save::{Draft, Extras, Over, Target, contended},
};

/// What an edit has made of a definition, where that would go, and what the edit has to say.
type Revised<T> = (Target, Draft, T);

impl Library {
    pub async fn edit(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        changes: Changes,
        expected_revision: Option<i32>,
    ) -> Result<Saved> {
        let change = move |definition: &mut _| changes.clone().apply(definition);
        let (saved, counts) =
            self.revise(by, reference, expected_revision, AuditKind::WorkflowEdit, change).await?;
        Ok(Saved { changes: Some(counts), ..saved })
    }

    /// Saves what `change` makes of the current definition. If another save gets in first, it is
    /// applied again, to that one.
    pub(crate) async fn revise<T: Send + 'static>(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
        audited_as: AuditKind,
        change: impl Fn(&mut Object) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(Saved, T)> {
        self.revise_with(by, reference, expected_revision, audited_as, Extras::default(), change)
            .await
    }

    pub(crate) async fn revise_with<T: Send + 'static>(
        &self,
        by: &Permit<Author>,
        reference: &Reference,
        expected_revision: Option<i32>,
        audited_as: AuditKind,
        extras: Extras,
        change: impl Fn(&mut Object) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(Saved, T)> {
        let (change, actor) = (Arc::new(change), by.actor());
        let mut tries = Tries::default();
        while tries.allow_another().await {
            let (mut tenant, current) = self.editable(by, reference).await?;
            current.check_revision(expected_revision)?;
            let published = tenant.definition(current.version).await?.1;
            let waiting = tenant.draft(current.id).await?;
            let is_protected = tenant.is_protected(current.id).await? == Some(true);
            drop(tenant);
            let apply = async |source: Vec<u8>| {
                let change = Arc::clone(&change);
                let (effect, definition) = offload(move || {
                    let mut definition = parse(&source)?;
                    Ok::<_, Problem>((change(&mut definition)?, definition))
                })
                .await??;
                let draft = self.draft(current.as_owner(actor), definition.into()).await?;
                let draft = draft.with(extras.clone());
                Ok::<_, Problem>((
                    self.after(actor, &current, &draft, audited_as).await?,
                    draft,
                    effect,
                ))
            };
            let over = Over::Draft(waiting.as_ref().map(|it| it.id));
            let saved = match waiting {
                None => self.save_with(actor, over, apply(published).await?).await?,
                // Edits add up in the draft of a protected workflow, and in the one that an editor has open.
                Some(waiting) if is_protected || extras.edition.is_some() => {
                    self.save_with(actor, over, apply(waiting.definition).await?).await?
                }
                Some(waiting) => {
                    let both = (apply(published).await, apply(waiting.definition).await);
                    self.save_beside_a_draft(actor, over, both).await?
                }
            };
            if let Some(saved) = saved {
                return Ok(saved);
            }
        }
        Err(contended())
    }

    /// An edit that harms no gate does not wait behind one that does. It is made in the draft too, so
    /// that publishing that does not undo it.
    async fn save_beside_a_draft<T>(
        &self,
        actor: Actor,
        over: Over,
        (of_published, of_draft): (Result<Revised<T>>, Result<Revised<T>>),
    ) -> Result<Option<(Saved, T)>> {
        let (target, draft, effect) = match of_published {
            Ok(revised) if revised.0.weakenings.is_empty() => revised,
            _ => return self.save_with(actor, over, of_draft?).await,
        };
        let Some(saved) = self.save(actor, target, Over::Anything, &draft).await? else {
            return Ok(None);
        };
        if let Ok((target, rebased, _)) = of_draft
            && !target.weakenings.is_empty()
            && saved.draft.is_none()
        {
            self.save(actor, target.next(), over, &rebased).await?;
        }
        Ok(Some((saved, effect)))
    }

    async fn save_with<T>(
        &self,
        actor: Actor,
        over: Over,
        (target, draft, effect): Revised<T>,
    ) -> Result<Option<(Saved, T)>> {
        Ok(self.save(actor, target, over, &draft).await?.map(|saved| (saved, effect)))
    }
}
