//! Taking secrets out of what a run is sent beside its answers, before it is stored.

use std::{collections::HashSet, mem};

use clew_briefing::Redactor;
use clew_json::Json;
use clew_protocol::{
    Actor, Annotation, Intervention, LockRun, Question, ReminderChange, Request, Result, RunAccess,
    Stop, UpdateNote, VersionId, stored,
};
use clew_runtime::offload;
use serde_json::{Map, Value};

use super::random_key;
use crate::Engine;

/// Something that a command would store in its run.
enum Said<'a> {
    Text(&'a mut String),
    /// With those of its texts that came from an event.
    Payload(&'a mut Value, Option<&'a mut Vec<Vec<String>>>),
    /// The name may tell that the value is a secret.
    Variable(&'a str, &'a mut Value),
    Variables(&'a mut Map<String, Value>),
}

impl Engine {
    /// `None` unless one of the workflows, or the policy of this generation, has `redactAnswers`.
    pub(crate) async fn answer_redactor(
        &self,
        actor: Actor,
        versions: &[VersionId],
        generation: i64,
    ) -> Result<Option<Redactor>> {
        let mut of_workflow = false;
        for &version in versions {
            of_workflow |=
                self.library.program(actor.tenant, version).await?.workflow.redacts_answers();
        }
        if !of_workflow && generation == 0 {
            return Ok(None);
        }
        let shelf = self.knowledge.shelf(actor.tenant, generation).await?;
        Ok((of_workflow || shelf.policy().redacts_answers()).then(|| shelf.redactor(&random_key())))
    }

    /// The request as its run may store it.
    pub async fn redact(&self, mut command: Request) -> Result<Request> {
        let Some((access, _)) = said_in(&mut command) else { return Ok(command) };
        let (actor, run) = (access.for_owner(), access.run);
        let mut tenant = self.store.tenant(actor.tenant).await?;
        // The command itself says that there is no such run, or that it is somebody else's.
        let versions = tenant.versions_of_line(run).await?;
        if versions.is_empty() {
            return Ok(command);
        }
        let generation = tenant.knowledge_state(actor.user).await?.generation;
        drop(tenant);
        let redactor = match command {
            // Its reason goes out in a notification, and those never hold a secret.
            Request::LockRun(..) => self.privacy.redactors_of(actor.tenant, vec![run]).await?.pop(),
            _ => self.answer_redactor(actor, &versions, generation).await?,
        };
        let Some(redactor) = redactor else { return Ok(command) };
        offload(move || {
            let said = said_in(&mut command).into_iter().flat_map(|(_, said)| said);
            said.for_each(|said| said.redact(&redactor));
            command
        })
        .await
    }

    /// An answer for the row of its attempt's lock. Whether the run will take it is not known by then, and
    /// a refused one may have to be kept redacted. No node reads this copy.
    pub(crate) async fn redact_locked(&self, access: RunAccess, json: Vec<u8>) -> Result<Vec<u8>> {
        let redactor =
            self.knowledge.current_shelf(access.for_owner()).await?.1.redactor(&random_key());
        offload(move || {
            let answer = redactor.json(stored::<Json>(&json)?.node());
            Ok(if redactor.count() == 0 { json } else { answer.to_bytes() })
        })
        .await?
    }
}

fn said_in(request: &mut Request) -> Option<(RunAccess, Vec<Said<'_>>)> {
    Some(match request {
        Request::UpdateNote(access, UpdateNote(text))
        | Request::LockRun(access, LockRun { reason: text })
        | Request::Stop(access, Stop { reason: text, .. })
        | Request::Annotation(
            access,
            Annotation::Title(text, _)
            | Annotation::Reminder(
                ReminderChange::Add { text, .. } | ReminderChange::Update { text, .. },
                _,
            ),
        ) => (*access, vec![Said::Text(text)]),
        Request::Annotation(access, Annotation::Question(Some(Question { question, options }))) => {
            (*access, options.iter_mut().chain([question]).map(Said::Text).collect())
        }
        Request::Recover(access, recover) => (*access, vec![Said::Variables(&mut recover.values)]),
        Request::SetVariable(access, change) => {
            let values = [&mut change.value].into_iter().chain(&mut change.decoded);
            (*access, values.map(|value| Said::Variable(&change.name, value)).collect())
        }
        Request::Intervention(access, Intervention::Signal { payload, fired, .. }) => {
            (*access, vec![Said::Payload(payload, fired.as_mut().and_then(|it| it.texts.as_mut()))])
        }
        _ => return None,
    })
}

impl Said<'_> {
    fn redact(self, redactor: &Redactor) {
        match self {
            Self::Text(text) => redactor.in_place(text),
            Self::Payload(value, texts) => {
                *value = redactor.value(value.take());
                texts.into_iter().for_each(|texts| redact_texts(redactor, texts, value));
            }
            Self::Variable(name, value) => *value = redactor.field(name, value.take()),
            Self::Variables(values) => *values = redactor.fields(mem::take(values)),
        }
    }
}

/// Brings an event's texts into line with the values that have them, which are redacted already.
pub(crate) fn redact_texts(redactor: &Redactor, texts: &mut Vec<Vec<String>>, values: &Value) {
    fn gather<'a>(value: &'a Value, texts: &mut HashSet<&'a str>) {
        texts.extend(value.as_str());
        texts.extend(value.as_object().into_iter().flat_map(Map::keys).map(String::as_str));
        let fields = value.as_object().into_iter().flat_map(Map::values);
        fields.chain(value.as_array().into_iter().flatten()).for_each(|inner| gather(inner, texts));
    }
    if redactor.count() == 0 {
        return;
    }
    let mut kept = HashSet::new();
    gather(values, &mut kept);
    texts.retain_mut(|pieces| {
        let whole = redactor.text(&pieces.concat()).into_owned();
        pieces.iter_mut().for_each(|piece| redactor.in_place(piece));
        // A secret may lie across pieces, or only its field's name may tell that it is one.
        if pieces.concat() != whole {
            *pieces = vec![String::new(), whole.clone()];
        }
        kept.contains(&*whole)
    });
}
