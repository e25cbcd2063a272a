//! A run's present and past, for its page. Only its owner sees them as they are stored.

use clew_privacy::Screen;
use clew_protocol::{
    AttemptId, Audience, Basis, CurrentStep, Diagnose, DisplayStatus, EntryKind, EntryOutcome,
    ForPerson, GetStory, Inspect, LoggedError, Result, RunAccess, Shown, Story, StoryEntry,
};
use clew_runtime::offload;
use clew_store::{SHOWN_BYTES, TimelineRow};
use clew_workflow::GateWords;
use serde_json::Value;

use crate::{Engine, load::Loaded, receipt, screened, transfer::first_shown};

impl Engine {
    pub async fn story(
        &self,
        access: RunAccess,
        GetStory { before, limit }: GetStory,
    ) -> Result<Box<Story>> {
        let detail = self.inspect(access, Inspect).await?;
        let (mut step, mut trouble, mut for_person) = (None, None, None);
        let calling_node = detail.context.node_states.keys().next().cloned();
        if detail.summary.display_status.is_live() {
            let shown = self.current_step(access, CurrentStep(Audience::default())).await;
            step = shown.and_then(Shown::into_fields).ok().and_then(|presented| presented.step);
            if step.as_ref().is_none_or(|step| step.outcome == EntryOutcome::Failed) {
                trouble = Some(self.diagnose(access, Diagnose).await?).filter(|it| !it.continuable);
            }
            if let (Some(step), DisplayStatus::WaitingUser) = (&step, detail.summary.display_status)
            {
                for_person = self.for_person(access, step.attempt_id).await?;
            }
        }
        let mut tenant = self.store.tenant(access.tenant()).await?;
        let rows = tenant.timeline(access.run, before, limit).await?;
        let first_shown = first_shown(&mut tenant, access).await?;
        let mut asked = Vec::new();
        for rows in rows.chunks(receipt::READ_AT_ONCE) {
            let shown_in = rows.iter().filter_map(|row| row.presented_in);
            let shown_in = Vec::from_iter(shown_in.filter(|entry| *entry >= first_shown));
            let receipts = receipt::read(&mut tenant, access.run, &shown_in).await?;
            asked.extend(rows.iter().map(|row| {
                let step = &receipts.get(&row.presented_in?)?.presentation;
                Some((start_of(step.content.ask.directive()?), start_of(&step.to_string())))
            }));
        }
        drop(tenant);
        let mut screen = None;
        if !access.is_own() {
            let variables = detail.context.variables.clone().into();
            screen =
                Some(self.privacy.screen(access.tenant(), (access.run, before), variables).await?);
        }
        offload(move || {
            let entries =
                rows.into_iter().zip(asked).map(|(row, asked)| entry(row, asked, screen.as_ref()));
            let entries = entries.collect::<Result<_, _>>()?;
            let mut story = Story { detail, step, for_person, calling_node, trouble, entries };
            screen.iter().for_each(|screen| hide(&mut story, screen));
            Ok(Box::new(story))
        })
        .await?
    }

    /// If the run still waits on this attempt, and at a `humanGate`.
    async fn for_person(&self, access: RunAccess, attempt: AttemptId) -> Result<Option<ForPerson>> {
        let (Loaded { head, state, .. }, environment) =
            (self.load(access).await?, self.environment(access));
        offload(move || {
            let words = state.gate_words(&environment).filter(|_| head.attempt == Some(attempt));
            let GateWords { label, message, answers, comment } = words?;
            Some(ForPerson { label, message, answers, comment })
        })
        .await
    }
}

/// As the store cuts an input, which may be in the middle of a character.
fn start_of(text: &str) -> Vec<u8> {
    text.bytes().take(SHOWN_BYTES as usize).collect()
}

/// `asked` is the directive that the entry answers, and all that the agent was given with it.
fn entry(
    row: TimelineRow,
    asked: Option<(Vec<u8>, Vec<u8>)>,
    screen: Option<&Screen>,
) -> Result<StoryEntry> {
    let text = |bytes: &[u8]| match (String::from_utf8_lossy(bytes), screen) {
        (text, None) => text.into_owned(),
        (text, Some(screen)) if bytes.len() < SHOWN_BYTES as usize => screen.text(&text),
        (text, Some(screen)) => screen.cut_text(&text),
    };
    let stand_in =
        screen.zip(row.node_id.as_deref()).and_then(|(screen, node)| screen.stand_in(node));
    let presented_at = row.presented_at.filter(|_| asked.is_some());
    let (directive, given) = asked.unzip();
    let input = row.input.map(|json| {
        let screened =
            screen.and_then(|screen| Some(screen.value(serde_json::from_slice(&json).ok()?)));
        match screened {
            Some(value) => value.to_string(),
            // It has been cut, so it cannot be told which of a branch's variables may hold a note.
            None if row.kind == EntryKind::Start
                && screen.is_some_and(Screen::may_have_shown_notes) =>
            {
                String::new()
            }
            None => text(&json),
        }
    });
    let errors = LoggedError::lines(row.errors.as_deref())?.into_iter();
    Ok(StoryEntry {
        basis: Basis::of(row.kind, row.outcome, row.fingerprint.as_deref()),
        presented_in: row.presented_in,
        sequence: row.sequence,
        at: row.at,
        kind: row.kind,
        outcome: row.outcome,
        by_name: row.by_name,
        model: row.model,
        node_id: row.node_id,
        next_node_id: row.next_node_id,
        elapsed_ms: presented_at.map(|shown| row.at.epoch_millis() - shown.epoch_millis()),
        directive: directive.map(|directive| stand_in.unwrap_or_else(|| text(&directive))),
        // It has its owner's memory and personal knowledge in it.
        given: given.filter(|_| screen.is_none()).map(|given| text(&given)),
        answer: input.zip(row.input_bytes).map(fields).unwrap_or_default(),
        errors: errors.map(|error| screen.map(|it| it.text(&error)).unwrap_or(error)).collect(),
    })
}

fn fields((json, whole_bytes): (String, i32)) -> Vec<(String, String)> {
    let shown = |value| match value {
        Value::String(text) => text,
        value => format!("{value:#}"),
    };
    match serde_json::from_str(&json) {
        Ok(Value::Object(fields)) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| (name, shown(value))).collect()
        }
        Ok(value) => vec![(String::new(), shown(value))],
        Err(_) => vec![(String::new(), format!("{json}… [of {whole_bytes} bytes]"))],
    }
}

fn hide(story: &mut Story, screen: &Screen) {
    screened::detail(&mut story.detail, screen);
    story.trouble.iter_mut().for_each(|trouble| screened::diagnosis(trouble, screen));
    if let Some(ForPerson { message, .. }) = &mut story.for_person {
        // Nothing tells whether it prints a note.
        *message =
            message.take().filter(|_| !screen.may_have_shown_notes()).map(|it| screen.text(&it));
    }
    if let Some(step) = &mut story.step {
        (step.errors, step.sections, step.completion_condition) = Default::default();
        let shown = |text| screen.stand_in(&step.node_id).unwrap_or_else(|| screen.text(text));
        step.directive = step.directive.as_deref().map(shown);
    }
}
