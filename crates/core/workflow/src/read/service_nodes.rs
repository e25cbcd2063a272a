//! Reads the node types that reach outside a run: notes, facts, notifications, locks and files.

use std::{sync::Arc, time::Duration};

use super::field::{Field, Object};
use crate::{
    definition::{
        Action, Attachment, Channel, FileContent, Format, Materialize, MaterializedFile,
        NoteFilter, NoteSource, Notification, PlanList, ReadNote, Subject, Text, UpsertNote,
        WriteNote,
    },
    fault::Severity,
    path::{Dialect, Path},
    template::Template,
};

const MAX_MESSAGE_CHARS: usize = 4096;

pub(super) fn lock(node: &Object<'_>) -> Action {
    Action::Lock { reason: node.required("reason").template() }
}

pub(super) fn read_run(node: &Object<'_>) -> Action {
    Action::ReadFacts { subject: Subject::Run, name: node.required("executionId").template() }
}

pub(super) fn read_workflow(node: &Object<'_>) -> Action {
    Action::ReadFacts { subject: Subject::Workflow, name: node.required("workflowId").template() }
}

pub(super) fn telegram_notification(node: &Object<'_>) -> Action {
    let message = message(node);
    let chat_id = node.read("chatId", Field::template);
    let format = format(node.read("parseMode", |mode| mode.one_of(&["Markdown", "HTML"])));
    let silent = node.read("disableNotification", Field::boolean).unwrap_or_default();
    let timeout = node.read("timeout", |timeout| timeout.integer(1_000..=30_000));
    let timeout = timeout.map(|millis| Duration::from_millis(millis.into()));
    let reply_markup = node.read("replyMarkup", |markup| {
        markup.object();
        markup.value.cloned()
    });
    let has_progress_image = node.read("attachProgressImage", Field::boolean).unwrap_or_default();
    let channel = Channel::Telegram { chat_id, timeout, reply_markup: reply_markup.flatten() };
    Action::Notification(Notification {
        message,
        format,
        silent,
        plan_list: PlanList::None,
        has_progress_image,
        channel,
    })
}

pub(super) fn user_notification(node: &Object<'_>) -> Action {
    let message = message(node);
    let format = format(node.read("format", |name| name.one_of(&["plain", "markdown", "html"])));
    let silent = node.read("silent", Field::boolean).unwrap_or_default();
    let plan_list = match node.read("planList", |list| list.one_of(&["progress", "full", "none"])) {
        Some("full") => PlanList::Full,
        Some("none") => PlanList::None,
        _ => PlanList::Progress,
    };
    let has_progress_image = node.read("attachProgressImage", Field::boolean).unwrap_or_default();
    let attachment = node.read("attachment", |field| {
        field.ensure(!has_progress_image, "left out when \"attachProgressImage\" is true");
        Arc::new(field.closed_object(attachment))
    });
    Action::Notification(Notification {
        message,
        format,
        silent,
        plan_list,
        has_progress_image,
        channel: Channel::User { attachment },
    })
}

fn format(name: Option<&str>) -> Format {
    match name {
        Some("markdown" | "Markdown") => Format::Markdown,
        Some("html" | "HTML") => Format::Html,
        _ => Format::Plain,
    }
}

fn message(node: &Object<'_>) -> Text {
    let field = node.required("message");
    let fits = |text: &str| text.chars().count() <= MAX_MESSAGE_CHARS;
    let expected = format!("at most {MAX_MESSAGE_CHARS} characters long");
    field.located(Template::parse(field.string_that(fits, &expected)))
}

fn attachment(attachment: &Object<'_>) -> Attachment {
    let is_image = attachment.required("kind").one_of(&["image", "document"]) == "image";
    attachment.required("encoding").one_of(&["base64"]);
    let text = |key| attachment.required(key).filled_string().to_owned();
    Attachment {
        is_image,
        base64: text("data"),
        filename: text("filename"),
        mime_type: text("mimeType"),
    }
}

pub(super) fn read_note(node: &Object<'_>) -> Action {
    let filter = |filter: &Object<'_>| {
        let NoteFilter { tag, key_contains } = note_filter(filter);
        NoteFilter { tag, key_contains: filter.read("keySearch", Field::template).or(key_contains) }
    };
    Action::ReadNote(ReadNote {
        output_variable: node.required("outputVariable").name().item,
        filter: node.read("filter", |field| field.open_object(filter)).unwrap_or_default(),
        single_mode: node.read("singleMode", Field::boolean).unwrap_or_default(),
    })
}

pub(super) fn write_note(node: &Object<'_>) -> Action {
    let source = node.required("source");
    let source = if node.read("batchMode", Field::boolean).unwrap_or_default() {
        node.read("key", Field::string);
        let path = source.filled_string();
        if path.contains("{{") {
            source.report(Severity::Warning, || {
                let message = "In batch mode the source is a path, not a template.";
                source.place.fault("braced-path", message, "Remove the braces.")
            });
        }
        NoteSource::Batch(Path::split(path, Dialect::Mapping))
    } else {
        NoteSource::Single { key: node.required("key").template(), value: source.template() }
    };
    Action::WriteNote(WriteNote { source, tags: node.list("tags", Field::template) })
}

pub(super) fn upsert_note(node: &Object<'_>) -> Action {
    Action::UpsertNote(Box::new(UpsertNote {
        key: node.required("keyTemplate").template(),
        value: node.required("value").template(),
        search: node.read("search", |field| field.open_object(note_filter)).unwrap_or_default(),
        tags: node.list("tags", Field::template),
        output_variable: node.read("outputVariable", |name| name.name().item),
    }))
}

fn note_filter(filter: &Object<'_>) -> NoteFilter {
    NoteFilter {
        tag: filter.read("tag", Field::template),
        key_contains: filter.read("keyPattern", Field::template),
    }
}

pub(super) fn materialize(node: &Object<'_>) -> Action {
    let base_path = node.required("basePath");
    let files = node.required("files").items_within(1..=usize::MAX);
    Action::Materialize(Materialize {
        base_path: base_path.located(Template::parse(base_path.filled_string())),
        files: files.iter().map(|field| field.closed_object(file)).collect(),
    })
}

fn file(file: &Object<'_>) -> MaterializedFile {
    let path = file.required("path");
    let written_path = path.string().to_owned();
    let from = file.read("from", Field::name);
    let content = file.read("content", |content| {
        content.string_that(
            str::is_empty,
            "empty: a file's text comes from a global, through \"from\"",
        )
    });
    if file.fields.is_some() && from.is_some() == content.is_some() {
        file.field.error(
            "invalid-file",
            "A file needs either \"from\" or \"content\", and not both.",
            "Name a global in \"from\", or write \"content\": \"\" for an empty file.",
        );
    }
    MaterializedFile {
        path: path.located(Template::parse(&written_path)),
        written_path,
        content: from.map_or(FileContent::Empty, FileContent::From),
    }
}
