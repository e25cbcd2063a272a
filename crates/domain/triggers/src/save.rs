//! Making, changing, pausing and deleting a trigger.

use clew_identity::{Permit, action::ManageTriggers};
use clew_protocol::{
    Actor, Code, Problem, Provider, Result, Source, Timestamp, Trigger, TriggerName, UserId,
    subject_hash, to_store,
};
use clew_runtime::offload;
use clew_store::{AuditKind, Initiator, NewTrigger, TenantTx, TriggerRow};
use clew_trigger::{Action, Definition, Saved, check_secret, parse_overlap};
use serde_json::{Value, json};

use crate::{
    Triggers, not_found,
    obstacles::{Obstacle, Wanted, find_account},
    read_stored,
};

const MAX_TRIGGERS: i64 = 20_000;
const FAULTS_LISTED: usize = 20;

/// What a save does to the stored secret.
enum Secret {
    Kept {
        overlap_seconds: Option<i32>,
    },
    /// The new one, and on a second line the old one if they overlap.
    Set {
        lines: String,
        overlap_seconds: i32,
    },
}

impl Triggers {
    /// Returns the trigger, and whether it is new.
    pub async fn set(
        &self,
        by: &Permit<ManageTriggers>,
        name: &TriggerName,
        written: Value,
    ) -> Result<(Trigger, bool)> {
        let actor = by.actor();
        let Saved { mut settings, definition, .. } = read_written(name, written).await?;
        let (workflow, run_as) =
            self.resolve(actor, &definition, settings.run_as.as_deref()).await?;

        let mut tenant = self.store.tenant(actor.tenant).await?;
        let count = tenant.reserve_trigger(name).await?;
        if count.is_some_and(|count| count > MAX_TRIGGERS) {
            let message = "An organization may have 20,000 triggers. Delete one first.";
            return Err(Problem::new(Code::LimitExceeded, message));
        }
        let row = tenant.lock_trigger(name).await?.ok_or_else(|| not_found(name))?;
        let earlier = count.is_none().then(|| read_stored(&row).ok()).flatten();
        let secret = match definition.provider() {
            Some(provider) => {
                self.new_secret(&mut tenant, &row, provider, &mut settings.on).await?
            }
            None => Secret::Kept { overlap_seconds: None },
        };
        let (is_secret_new, overlap_seconds) = match secret {
            Secret::Kept { overlap_seconds } => (false, overlap_seconds),
            Secret::Set { lines, overlap_seconds } => {
                let sealed = self.courier.seal(actor.tenant, &row.secret_name, &lines.into())?;
                tenant.put_secret(&sealed).await?;
                (true, Some(overlap_seconds))
            }
        };

        let is_paused = settings.paused.take().unwrap_or(row.is_paused);
        // A time that has come and has no firing yet must not be lost to a save.
        let keeps_time =
            earlier.is_some_and(|it| it.definition.schedule() == definition.schedule());
        let due_at = row.due_at.filter(|_| keeps_time).or_else(|| next_time(&definition, row.now));
        let new = NewTrigger {
            settings: to_store(&settings)?,
            due_at: due_at.filter(|_| !is_paused),
            workflow,
            run_as,
            is_paused,
            per_minute: definition.max_per_minute.try_into().unwrap_or(i32::MAX),
            overlap_seconds,
        };
        tenant.update_trigger(row.id, &new).await?;
        // A push of the same file hides no failure.
        let is_same =
            (&new.settings, &new.workflow, run_as) == (&row.settings, &row.workflow, row.run_as);
        if count.is_none() && (is_secret_new || !is_same) {
            tenant.refresh_trigger(row.id).await?;
        }
        let detail = json!({
            "trigger": name, "on": definition.describe(), "workflow": new.workflow,
            "signal": settings.signal.as_ref().map(|signal| &signal.name), "runAs": run_as,
            "pool": settings.pool, "senders": settings.senders, "paused": is_paused,
            "newSecret": is_secret_new, "overlapSeconds": overlap_seconds.filter(|it| *it > 0),
            "settingsHash": subject_hash(&json!(settings).to_string()),
        });
        let by = Initiator::Member(actor);
        tenant.audit_detail(by, AuditKind::TriggerSet, row.id.uuid(), detail).await?;
        Ok((self.commit_and_show(tenant, &row).await?, count.is_some()))
    }

    /// Due times that pass meanwhile never fire.
    pub async fn pause(
        &self,
        by: &Permit<ManageTriggers>,
        name: &TriggerName,
        is_paused: bool,
    ) -> Result<Trigger> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = tenant.lock_trigger(name).await?.ok_or_else(|| not_found(name))?;
        if row.is_paused != is_paused {
            let (kind, due_at) = match is_paused {
                true => (AuditKind::TriggerPause, None),
                false => {
                    (AuditKind::TriggerResume, next_time(&read_stored(&row)?.definition, row.now))
                }
            };
            tenant.pause_trigger(row.id, is_paused, due_at).await?;
            audit(&mut tenant, by, kind, &row).await?;
        }
        self.commit_and_show(tenant, &row).await
    }

    /// Its runs go on.
    pub async fn delete(&self, by: &Permit<ManageTriggers>, name: &TriggerName) -> Result<()> {
        let mut tenant = self.store.tenant(by.actor().tenant).await?;
        let row = tenant.lock_trigger(name).await?.ok_or_else(|| not_found(name))?;
        tenant.delete_trigger(&row).await?;
        audit(&mut tenant, by, AuditKind::TriggerDelete, &row).await?;
        tenant.commit().await?;
        self.hooks.forget(by.actor().tenant, row.id);
        Ok(())
    }

    async fn commit_and_show(&self, mut tenant: TenantTx, row: &TriggerRow) -> Result<Trigger> {
        let (id, saved) = (tenant.id(), tenant.trigger_with_id(row.id).await?);
        let shown = self.shown(&mut tenant, saved.into_iter().collect()).await?.pop();
        tenant.commit().await?;
        self.hooks.forget(id, row.id);
        shown.ok_or_else(|| not_found(&row.name))
    }

    /// What its workflow and its service account are.
    async fn resolve(
        &self,
        by: Actor,
        definition: &Definition,
        run_as: Option<&str>,
    ) -> Result<(Option<String>, Option<UserId>)> {
        let Some(run_as) = run_as else { return Ok((None, None)) };
        let account = find_account(&mut self.store.tenant(by.tenant).await?, run_as).await??;
        let Action::Start(start) = &definition.action else { return Ok((None, Some(account))) };
        let wanted = Wanted::by(start, &start.workflow);
        Ok((Some(self.check_start(by.tenant, account, wanted).await??), Some(account)))
    }

    /// Takes the secret and its overlap out of `on`.
    async fn new_secret(
        &self,
        tenant: &mut TenantTx,
        row: &TriggerRow,
        provider: Provider,
        on: &mut Source,
    ) -> Result<Secret> {
        let overlap = on.overlap.take().as_deref().map(parse_overlap).transpose()?;
        let sealed = tenant.secret(&row.secret_name).await?;
        let lines = sealed.and_then(|sealed| self.courier.unseal(tenant.id(), &sealed).ok());
        let old = lines.as_ref().and_then(|lines| lines.expose().lines().next());
        let given = on.secret.take();
        let unfit = |message: String| Problem::from(Obstacle("/on/secret", message));
        let new = given.as_deref().map(str::trim).or(old).ok_or_else(|| {
            unfit(format!("A webhook needs a secret. Give the one that {} has.", provider.title()))
        })?;
        check_secret(Some(provider), new).map_err(|problem| unfit(problem.message))?;
        Ok(match (old, overlap.unwrap_or(0)) {
            // A file that is pushed again must not make an overlap longer.
            (Some(old), _) if old == new => {
                Secret::Kept { overlap_seconds: overlap.filter(|it| *it == 0) }
            }
            (Some(old), overlap_seconds @ 1..) => {
                Secret::Set { lines: format!("{new}\n{old}"), overlap_seconds }
            }
            _ => Secret::Set { lines: new.into(), overlap_seconds: 0 },
        })
    }
}

async fn read_written(name: &TriggerName, written: Value) -> Result<Saved> {
    let (saved, report) = offload(move || clew_trigger::read(&written)).await?;
    let faults = report.errors.iter().take(FAULTS_LISTED);
    let faults = faults.map(|it| (it.pointer.as_str(), format!("{} {}", it.message, it.fix)));
    let saved = saved.ok_or_else(|| refusal(faults))?;
    match &saved.name {
        Some(own) if own != name => {
            let message = format!("It says '{own}', and is saved as '{name}'. Leave it out.");
            Err(Obstacle("/name", message).into())
        }
        _ => Ok(saved),
    }
}

/// Each detail starts with the JSON pointer of its place.
fn refusal<'a>(faults: impl Iterator<Item = (&'a str, String)>) -> Problem {
    let line = |(pointer, message): (&str, _)| match pointer {
        "" => message,
        _ => format!("{pointer}: {message}"),
    };
    Problem::invalid("The trigger is not valid, and nothing was saved.")
        .with_details(faults.map(line))
}

impl From<Obstacle> for Problem {
    fn from(Obstacle(pointer, message): Obstacle) -> Self {
        refusal([(pointer, message)].into_iter())
    }
}

fn next_time(definition: &Definition, now: Timestamp) -> Option<Timestamp> {
    definition.schedule()?.after(now).next()
}

async fn audit(
    tenant: &mut TenantTx,
    by: &Permit<ManageTriggers>,
    kind: AuditKind,
    row: &TriggerRow,
) -> Result<()> {
    let (by, detail) = (Initiator::Member(by.actor()), json!({"trigger": row.name}));
    Ok(tenant.audit_detail(by, kind, row.id.uuid(), detail).await?)
}
