//! What an agent asks for while it works on a step. Each call is counted, in a write to the run.

use std::sync::Arc;

use clew_briefing::{Allowance, Memory, Nudge, PastText, Reference, page};
use clew_identity::beyond_claim;
use clew_json::Json;
use clew_protocol::{
    Consultation, Consulted, Decider, DecisionEntry, DecisionKind, EntryKind, MemoryTarget,
    Problem, Read, Recovery, Result, RunAccess, Timestamp, stored,
};
use clew_runtime::{Tries, offload};
use clew_store::{Alongside, PastInputRow, RunSummaryRow};
use clew_workflow::RunState;
use serde_json::{Value, json};

use super::{Briefing, journal_of, keep_journal, reader};
use crate::{
    Engine,
    amend::{amendment, store_state},
    load::Loaded,
    refusals::{check_idle, contended, finished},
};

const SEARCHED_BYTES: i64 = 2 << 20;
const MAX_QUERY_CHARS: usize = 500;

/// What was looked up or saved. That is done once, however often the write to the run is tried.
#[derive(Clone, Default)]
struct Done {
    text: String,
    next_offset: Option<usize>,
    found_nothing: bool,
    memory: Option<Arc<Memory>>,
}

impl Engine {
    pub async fn consult(&self, access: RunAccess, request: Consultation) -> Result<Consulted> {
        if access.claim.is_some() && matches!(request, Consultation::Memory { .. }) {
            return Err(
                beyond_claim("keep memory. Go on without it").recover_by(Recovery::Diagnose)
            );
        }
        let (mut tries, mut done) = (Tries::default(), None);
        while tries.allow_another().await {
            let Loaded { summary: run, state, .. } = self.load(access).await?;
            let mut briefing = self.briefing(access, journal_of(&state, access.run)?).await?;
            briefing.reader = reader(access);
            if run.attempt.is_none() {
                // What was given can still be read, and a lesson can still be kept.
                if matches!(request, Consultation::Note { .. } | Consultation::Limit) {
                    return Err(finished(run.id));
                }
                let Done { text, next_offset, .. } =
                    self.serve(&briefing, &state, &request).await?;
                return Ok(Consulted { text, next_offset });
            }
            check_idle(&run)?;
            if let Some(answer) =
                self.consult_live(&run, state, briefing, &request, &mut done).await?
            {
                return answer;
            }
        }
        Err(contended())
    }

    /// `None` if another write got in first. The inner error is a limit, which has been stored.
    async fn consult_live(
        &self,
        run: &RunSummaryRow,
        mut state: RunState,
        mut briefing: Briefing,
        request: &Consultation,
        done: &mut Option<Done>,
    ) -> Result<Option<Result<Consulted>>> {
        let (access, journal) = (briefing.access, &mut briefing.journal);
        let explain = |limit: Problem, is_parked: bool| {
            limit.with_details(is_parked.then(|| self.where_to_decide(run.id)))
        };
        if let Some(obstacle) = journal.obstacle() {
            return Err(explain(obstacle, journal.parked().is_some()));
        }
        access.claim.into_iter().for_each(|claim| journal.begin_no_sooner_than(claim.since));
        let allowance = Allowance::of(state.guidance(), &journal.setting);
        let is_read = matches!(request, Consultation::Read { .. } | Consultation::Search { .. });
        let counted = match request {
            Consultation::Limit if !state.is_on_task() => {
                return Err(Problem::invalid("The run is on no task, so no limit applies."));
            }
            Consultation::Limit => Err(journal
                .reach_limit("The client has used up its calls for this step.".into(), &allowance)),
            _ => journal.count_call(is_read, &allowance, Timestamp::now()),
        };

        let (kind, input, answer) = match counted {
            Err(limit) => {
                let message = limit.message.clone();
                let answer = match request {
                    Consultation::Limit => {
                        Ok(Consulted { text: message.clone(), next_offset: None })
                    }
                    _ => Err(explain(limit, journal.parked().is_some())),
                };
                (EntryKind::Limit, json!(message), answer)
            }
            Ok(nudge) => {
                let served = match done.take() {
                    Some(served) => served,
                    None => self.serve(&briefing, &state, request).await?,
                };
                let (kind, input, answer) =
                    briefing.take_note(&state, request, done.insert(served), nudge)?;
                (kind, input, Ok(answer))
            }
        };
        let mut write = amendment(access, run, kind, Some(&input));
        briefing.announce_parking(&mut write);
        keep_journal(&mut state, &briefing.journal)?;
        store_state(&mut write, &mut state);
        Ok(self.amend(access, write, &Alongside::default()).await?.then_some(answer))
    }

    async fn serve(
        &self,
        briefing: &Briefing,
        state: &RunState,
        request: &Consultation,
    ) -> Result<Done> {
        let &Briefing { access, reader, ref journal, ref shelf, .. } = briefing;
        let (owner, redactor) = (access.for_owner(), shelf.redactor(&journal.key));
        match request.clone() {
            Consultation::Read { reference, offset } => {
                let whole = self.referent(briefing, state, Reference::parse(&reference)?).await?;
                let whole = whole.ok_or_else(|| Reference::not_found(&reference))?;
                let Consulted { text, next_offset } =
                    offload(move || page(reference.trim(), &whole, offset, &redactor)).await??;
                Ok(Done { text, next_offset, ..Done::default() })
            }
            Consultation::Search { query } => {
                Problem::check_length("query", &query, MAX_QUERY_CHARS)?;
                let mut tenant = self.store.tenant(owner.tenant).await?;
                let rows = match access.claim {
                    Some(_) => Vec::new(),
                    None => tenant.past_inputs(owner.user, journal.run, SEARCHED_BYTES).await?,
                };
                drop(tenant);
                let (shelf, project) = (Arc::clone(shelf), journal.setting.project.clone());
                let search = move || {
                    let past = rows.into_iter().filter_map(past_text).collect();
                    shelf.view(reader, project.as_deref()).search(&query, past, &redactor)
                };
                let found = offload(search).await?;
                Ok(Done { text: found.text, found_nothing: found.is_empty, ..Done::default() })
            }
            Consultation::Memory { target, operations } => {
                let place = (target, journal.setting.thread.as_str());
                let memory =
                    self.knowledge.revise_memory(access.by, place, &operations, &redactor).await?;
                let entries =
                    if target == MemoryTarget::User { &memory.profile } else { &memory.notes };
                let (used, cap) = (Memory::used(entries), Memory::cap(target));
                let text = format!(
                    "Saved: {used} of {cap} characters are used. It shows from the next step."
                );
                Ok(Done { text, memory: Some(memory), ..Done::default() })
            }
            Consultation::Note { .. } | Consultation::Limit => Ok(Done::default()),
        }
    }

    async fn referent(
        &self,
        briefing: &Briefing,
        state: &RunState,
        reference: Reference<'_>,
    ) -> Result<Option<Json>> {
        let (&Briefing { access, ref journal, .. }, scene) = (briefing, briefing.scene(state));
        let tenant = || self.store.tenant(access.tenant());
        let parse = |json: Option<Vec<u8>>| json.as_deref().map(stored).transpose();
        Ok(match reference {
            Reference::Artifact { name, version } => match (version, journal.version_of(name)) {
                (Some(wanted), Some(last)) if wanted < last => {
                    parse(tenant().await?.earlier_answer(journal.run, name, last - wanted).await?)?
                }
                (wanted, last) => {
                    scene.artifact(name).filter(|_| wanted.is_none() || wanted == last)
                }
            },
            Reference::InvalidOutput(1) => None,
            Reference::InvalidOutput(entry) => {
                parse(tenant().await?.kept_input(journal.run, entry).await?)?
            }
            Reference::Knowledge { kind, name, version, file } => {
                match (scene.view.item(kind, name, version), file) {
                    (Some((skill, _)), Some(path)) => self
                        .knowledge
                        .skill_file(access.tenant(), skill, path)
                        .await?
                        .map(Into::into),
                    (found, _) => found.map(|(_, text)| text.into()),
                }
            }
            Reference::ContextFile(path) => {
                scene.context_file(&self.uploads(access, journal).await?, path).map(Into::into)
            }
            Reference::StepIndex | Reference::SkillIndex => {
                let (briefing, state) = (briefing.clone(), state.clone());
                let is_of_step = reference == Reference::StepIndex;
                Some(offload(move || briefing.index(&state, is_of_step)).await?.into())
            }
        })
    }
}

impl Briefing {
    fn index(&self, state: &RunState, is_of_step: bool) -> String {
        let scene = self.scene(state);
        let redactor = scene.redactor();
        if is_of_step {
            scene.step_index(&redactor)
        } else {
            scene.skill_index(&redactor).collect()
        }
    }

    /// Enters a call in the journal. Returns its history entry's kind and input, and its answer.
    fn take_note(
        &mut self,
        state: &RunState,
        request: &Consultation,
        done: &Done,
        nudge: Option<Nudge>,
    ) -> Result<(EntryKind, Value, Consulted)> {
        let mut answer = Consulted { text: done.text.clone(), next_offset: done.next_offset };
        let redactor = self.shelf.redactor(&self.journal.key);
        let (reference, offset, own_nudge) = match request {
            Consultation::Read { reference, offset } => {
                (reference.trim(), *offset, self.journal.count_read(reference.trim(), *offset))
            }
            Consultation::Search { query } => (
                "search",
                0,
                done.found_nothing.then(|| self.journal.count_empty_search(query)).flatten(),
            ),
            Consultation::Note { text } => {
                let (kind, text) = (DecisionKind::Note, redactor.text(text).into_owned());
                let note = DecisionEntry {
                    kind,
                    actor: Decider::Agent,
                    text,
                    node: None,
                    artifact: None,
                    at: Timestamp::now(),
                };
                answer.text =
                    "Noted as your retelling. Only a person, in the console, can make it binding."
                        .into();
                return Ok((EntryKind::Decision, json!(self.journal.note(note)?), answer));
            }
            Consultation::Memory { .. } | Consultation::Limit => {
                self.journal.memory_seen = done.memory.as_ref().unwrap_or(&self.memory).revisions();
                return Ok((EntryKind::Memory, json!({}), answer));
            }
        };
        let (texts, mut nudges) = (self.scene(state).texts(), Vec::new());
        for nudge in own_nudge.into_iter().chain(nudge) {
            match (nudge, texts.nudge(nudge)) {
                (_, text) if text.is_empty() => continue,
                (Nudge::Reread, text) => answer = Consulted { text, next_offset: None },
                (_, text) => answer.text += &format!("\n\n{text}"),
            }
            nudges.push(nudge.to_string());
        }
        let read = Read {
            reference: redactor.text(reference).into(),
            offset,
            bytes: answer.text.len(),
            nudges,
        };
        Ok((EntryKind::Read, json!(read), answer))
    }
}

/// Of a start, only what describes its task. The rest is one thread's own.
fn past_text(PastInputRow { run, at, node_id: node, input }: PastInputRow) -> Option<PastText> {
    let sent: Json = serde_json::from_slice(&input).ok()?;
    let of_task = || Json::array(["task", "note"].into_iter().filter_map(|name| sent.get(name)));
    let value = if node.is_some() { sent } else { of_task() };
    Some(PastText { run, at, node, value })
}
