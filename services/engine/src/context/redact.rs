//! Taking secrets out of what a run is sent beside its answers, before it is stored.

use std::mem;

use clew_json::Json;
use clew_prompt::Redactor;
use clew_protocol::{
    Actor, Annotation, Command, ExecutionId, Intervention, LockAction, Problem, Question,
    ReminderChange, VersionId,
};
use clew_runtime::offload;
use serde_json::{Map, Value};

use super::random_key;
use crate::{Engine, inspect::stored};

/// Something that a command would store in its run.
enum Said<'a> {
    Text(&'a mut String),
    Value(&'a mut Value),
    /// The name may tell that the value is a secret.
    Variable(&'a str, &'a mut Value),
    Variables(&'a mut Map<String, Value>),
}

impl Engine {
    /// `None` unless the workflow, or the policy of this generation, has `redactAnswers`.
    pub(crate) async fn answer_redactor(
        &self,
        actor: Actor,
        version: VersionId,
        generation: i64,
    ) -> Result<Option<Redactor>, Problem> {
        let of_workflow =
            self.library.program(actor.tenant, version).await?.workflow.redacts_answers();
        if !of_workflow && generation == 0 {
            return Ok(None);
        }
        let shelf = self.library.shelf(actor.tenant, generation).await?;
        Ok((of_workflow || shelf.policy().redacts_answers()).then(|| shelf.redactor(&random_key())))
    }

    pub(crate) async fn redact_command(
        &self,
        actor: Actor,
        mut command: Command,
    ) -> Result<Command, Problem> {
        let Some((run, _)) = said_in(&mut command) else { return Ok(command) };
        let mut tenant = self.store.tenant(actor.tenant).await?;
        // The command itself says that there is no such run, or that it is somebody else's.
        let Some(version) = tenant.run_version(run).await? else { return Ok(command) };
        let (generation, _) = tenant.context_standing(actor.user).await?;
        drop(tenant);
        let redactor = match command {
            // Its reason goes out in a notification, and those never hold a secret.
            Command::Lock { .. } => self.privacy.redactors_of(actor.tenant, vec![run]).await?.pop(),
            _ => self.answer_redactor(actor, version, generation).await?,
        };
        let Some(redactor) = redactor else { return Ok(command) };
        offload(move || {
            let said = said_in(&mut command).into_iter().flat_map(|(_, said)| said);
            said.for_each(|said| said.redact(&redactor));
            command
        })
        .await
    }

    /// An answer for the row of its claim. Whether the run will take it is not known by then, and
    /// a refused one may have to be kept redacted. No node reads this copy.
    pub(crate) async fn redact_claimed(
        &self,
        actor: Actor,
        json: Vec<u8>,
    ) -> Result<Vec<u8>, Problem> {
        let redactor = self.library.current_shelf(actor).await?.1.redactor(&random_key());
        offload(move || {
            let answer = redactor.json(stored::<Json>(&json)?.node());
            Ok(if redactor.count() == 0 { json } else { answer.to_bytes() })
        })
        .await?
    }
}

fn said_in(command: &mut Command) -> Option<(ExecutionId, Vec<Said<'_>>)> {
    Some(match command {
        Command::UpdateNote { run, note: text }
        | Command::Lock { run, action: LockAction::Lock { reason: text } } => {
            (*run, vec![Said::Text(text)])
        }
        Command::Stop(stop) => (stop.run, vec![Said::Text(&mut stop.reason)]),
        Command::Recover(recover) => (recover.run, vec![Said::Variables(&mut recover.values)]),
        Command::SetVariable(change) => {
            let values = [&mut change.value].into_iter().chain(&mut change.decoded);
            (change.run, values.map(|value| Said::Variable(&change.name, value)).collect())
        }
        Command::Annotate { run, annotation } => match annotation {
            Annotation::Title(text, _)
            | Annotation::Reminder(
                ReminderChange::Add { text, .. } | ReminderChange::Update { text, .. },
                _,
            ) => (*run, vec![Said::Text(text)]),
            Annotation::Question(Some(Question { question, options })) => {
                (*run, options.iter_mut().chain([question]).map(Said::Text).collect())
            }
            _ => return None,
        },
        Command::Intervene { run, intervention } => match &mut **intervention {
            Intervention::Signal { payload, .. } => (*run, vec![Said::Value(payload)]),
            _ => return None,
        },
        _ => return None,
    })
}

impl Said<'_> {
    fn redact(self, redactor: &Redactor) {
        match self {
            Self::Text(text) => redactor.in_place(text),
            Self::Value(value) => *value = redactor.value(value.take()),
            Self::Variable(name, value) => *value = redactor.field(name, value.take()),
            Self::Variables(values) => *values = redactor.fields(mem::take(values)),
        }
    }
}
