//! A run's present and past, as far as its viewer may see them.

use std::mem;

use clew_privacy::Screen;
use clew_protocol::{Diagnosis, PresentedStep, Problem, RunDetail};
use clew_runtime::offload;
use clew_store::{SHOWN_BYTES, TimelineRow};
use serde_json::Value;

use crate::{Entry, Insight, Seen};

/// What the engine says of a run, which it reads as its owner.
#[derive(Debug)]
pub struct Present {
    pub detail: Box<RunDetail>,
    pub step: Option<PresentedStep>,
    /// If it cannot go on.
    pub trouble: Option<Diagnosis>,
}

impl Insight {
    /// The present, and the entries before a sequence number, newest first. Only the run's owner
    /// gets them as they are stored.
    pub async fn story(
        &self,
        run: &Seen,
        mut present: Present,
        before: i64,
        limit: u32,
    ) -> Result<(Present, Vec<Entry>), Problem> {
        let (tenant, id) = (run.viewer.tenant, run.line.id);
        let mut rows = self.store.tenant(tenant).await?.timeline(id, before, limit).await?;
        let mut screen = None;
        if !run.is_own() {
            let variables = present.detail.context.variables.clone().into();
            screen = Some(self.privacy.screen(tenant, (id, before), variables).await?);
        }
        offload(move || {
            let Some(screen) = screen else {
                return (present, rows.into_iter().map(Entry::from).collect());
            };
            present.hide(&screen);
            rows.iter_mut().for_each(|row| hide_row(row, &screen));
            let mut entries: Vec<_> = rows.into_iter().map(Entry::from).collect();
            let errors = entries.iter_mut().flat_map(|entry| &mut entry.errors);
            errors.for_each(|error| *error = screen.text(error));
            (present, entries)
        })
        .await
    }
}

impl Present {
    fn hide(&mut self, screen: &Screen) {
        let RunDetail { summary, context, errors, awaiting_user, .. } = &mut *self.detail;
        (*errors, *awaiting_user) = Default::default();
        if let Value::Object(variables) = screen.variables(mem::take(&mut context.variables)) {
            context.variables = variables;
        }
        let causes = self.trouble.iter_mut().flat_map(|trouble| &mut trouble.causes);
        let said = [&mut summary.note, &mut summary.task_title, &mut summary.stop_reason];
        for text in causes.map(|cause| &mut cause.message).chain(said.into_iter().flatten()) {
            *text = screen.text(text);
        }
        if let Some(step) = &mut self.step {
            (step.errors, step.sections, step.completion_condition) = Default::default();
            let shown = |text| screen.stand_in(&step.node_id).unwrap_or_else(|| screen.text(text));
            step.directive = step.directive.as_deref().map(shown);
        }
    }
}

fn hide_row(row: &mut TimelineRow, screen: &Screen) {
    let text = |bytes: &[u8]| match bytes.len() < SHOWN_BYTES as usize {
        true => screen.text(&String::from_utf8_lossy(bytes)),
        false => screen.cut_text(&String::from_utf8_lossy(bytes)),
    };
    // It has its owner's memory and personal knowledge in it.
    row.given = None;
    let stand_in = row.node_id.as_deref().and_then(|node| screen.stand_in(node));
    row.directive = row.directive.as_deref().map(|it| stand_in.unwrap_or_else(|| text(it)).into());
    row.input = row.input.as_deref().map(|json| match serde_json::from_slice(json) {
        Ok(value) => screen.value(value).to_string().into(),
        Err(_) => text(json).into(),
    });
}
