//! Replies as anyone but the run's owner gets them: without its secrets, and without its owner's
//! notes and memory.

use std::mem;

use clew_privacy::Screen;
use clew_protocol::{
    Ask, Branch, Branches, Content, Diagnosis, History, HistoryEntry, News, Presentation, Resumed,
    RunDetail, Shown, Stopped,
};
use serde_json::Value;

pub(crate) fn detail(detail: &mut RunDetail, screen: &Screen) {
    let RunDetail {
        summary, context, errors, awaiting_user, active_lock, metadata_revisions, ..
    } = detail;
    if let Value::Object(variables) = screen.variables(mem::take(&mut context.variables)) {
        context.variables = variables;
    }
    // The first repeats variables under other names, and the digest would confirm a guess at them.
    (context.node_states, metadata_revisions.context) = Default::default();
    errors.clear();
    let said = [&mut summary.note, &mut summary.task_title, &mut summary.stop_reason];
    let asked =
        awaiting_user.iter_mut().flat_map(|it| it.options.iter_mut().chain([&mut it.question]));
    let reason = active_lock.iter_mut().map(|lock| &mut lock.reason);
    texts(said.into_iter().flatten().chain(asked).chain(reason), screen);
}

pub(crate) fn diagnosis(diagnosis: &mut Diagnosis, screen: &Screen) {
    texts(diagnosis.causes.iter_mut().map(|cause| &mut cause.message), screen);
}

pub(crate) fn history(history: &mut History, screen: &Screen) {
    history.entries.iter_mut().for_each(|it| entry(it, screen));
}

pub(crate) fn news(news: &mut News, screen: &Screen) {
    news.entries.iter_mut().for_each(|it| entry(it, screen));
}

pub(crate) fn shown(shown: &mut Shown, screen: &Screen) {
    if let Shown::Step(step) = shown {
        presentation(step, screen);
    }
}

pub(crate) fn resumed(resumed: &mut Resumed, screen: &Screen) {
    presentation(&mut resumed.presentation, screen);
}

pub(crate) fn branches(page: &mut Branches, screen: &Screen) {
    for Branch { item, output, error, .. } in &mut page.branches {
        // No name tells what an item was copied from.
        *item = item.take().filter(|_| !screen.may_have_shown_notes()).map(|it| screen.value(it));
        *output = output.take().map(|output| match output {
            Value::Object(variables) => screen.variables(variables),
            other => screen.value(other),
        });
        texts(error, screen);
    }
}

pub(crate) fn stopped(stopped: &mut Stopped, screen: &Screen) {
    texts([&mut stopped.stop_reason], screen);
}

fn entry(entry: &mut HistoryEntry, screen: &Screen) {
    let node = entry.node_id.as_deref().unwrap_or_default();
    entry.directive.iter_mut().for_each(|text| rendered(text, node, screen));
    entry.input = entry.input.take().map(|input| screen.value(input));
    texts(&mut entry.errors, screen);
}

/// Only its task is left. The rest was assembled for the owner's agent.
fn presentation(Presentation { open, content, .. }: &mut Presentation, screen: &Screen) {
    let mut ask = mem::take(&mut content.ask);
    let node = open.as_ref().map_or("", |open| &open.node_id);
    if let Ask::Answer { refused, .. } = &mut ask {
        *refused = None;
    }
    match &mut ask {
        Ask::Answer { directive, criteria, .. } | Ask::Wait { directive, criteria } => {
            rendered(directive, node, screen);
            // Criteria can print all that a directive can, and nothing tells which do.
            *criteria = "Only the run's owner sees these.".into();
        }
        Ask::Retry { failure, .. } => texts([failure], screen),
        Ask::Conclude { next_actions, .. } | Ask::Fail { next_actions, .. } => next_actions.clear(),
    }
    *content = Content { ask, aside: content.aside, ..Content::default() };
    open.iter_mut().for_each(|open| (open.errors, open.advice) = Default::default());
}

fn rendered(text: &mut String, node: &str, screen: &Screen) {
    *text = screen.stand_in(node).unwrap_or_else(|| screen.text(text));
}

fn texts<'a>(all: impl IntoIterator<Item = &'a mut String>, screen: &Screen) {
    all.into_iter().for_each(|text| *text = screen.text(text));
}
