//! The stable layer: what does not change in a run, and so is written once for it.

use std::sync::Arc;

use clew_protocol::{AgentProfile, BlockRecord, BlockState, StartContext};

use super::{
    Scene,
    sheet::{Sheet, paragraph, record},
};
use crate::{
    Kind, Redactor,
    fill::fill,
    injection::{any_sign, notice, screened},
    project_context::{self, File},
    text::{fenced, head, one_line, tail},
};

const CONTEXT_BYTES: u32 = 8_000;
const POINTER_BYTES: usize = 300;
const CATALOG_BYTES: usize = 3_000;

impl Scene<'_> {
    pub(super) fn write_brief(&self, sheet: &mut Sheet<'_>, uploads: &StartContext) {
        let setting = &self.journal.setting;
        // The system prompt has these, but knows of no project or workflow.
        for (id, title) in [("identity", "Who you are"), ("rules", "Rules")] {
            if sheet.texts.resolve(id).is_overridden() {
                sheet.fixed_text(id, title);
            }
        }
        sheet.fixed_text("precedence", "What comes first");
        sheet.fixed_text("completion", "Finishing");
        if !self.memory.is_withheld {
            sheet.fixed_text("memory_guide", "Keeping memory");
            sheet.fixed_text("search_guide", "Recalling earlier runs");
        }
        sheet.fixed_text("skills_guide", "Skills");

        let AgentProfile { model, provider, os, cwd, .. } = &setting.agent;
        let hints =
            model.as_deref().map(|model| sheet.texts.model_hints(model)).unwrap_or_default();
        let hints: String = hints.iter().map(|id| paragraph(&sheet.member(id))).collect();
        sheet.data("model", "How to work", hints.trim());
        if setting.agent.platform.is_some() {
            let own = format!("platform.{}", setting.platform());
            let resolved = sheet.texts.resolve(&own);
            let is_known = resolved.is_off || !resolved.text.is_empty();
            let hint = sheet.member(if is_known { &own } else { "platform.generic" });
            sheet.data("platform", "Your client", &hint);
        }
        sheet.data("environment", "Environment", &facts([("System", os), ("Working folder", cwd)]));
        let tenant = Some(self.view.shelf.tenant.clone());
        sheet.data(
            "scope",
            "Scope",
            &facts([("Organization", &tenant), ("Project", &setting.project)]),
        );
        sheet.data("language", "Language", &facts([("Language", &setting.language)]));
        self.write_project_context(sheet, uploads);
        let message = uploads.system_message.as_deref().map(fenced).unwrap_or_default();
        sheet.data("caller", "From whoever started this run", &message);
        sheet.data("catalog", "Skill catalog", &self.catalog(sheet.redactor));
        let started = Some(self.journal.started.day().to_string());
        let stamp = facts([("Started", &started), ("Model", model), ("Provider", provider)]);
        sheet.data("stamp", "This run", &stamp);
    }

    /// The run's own, and those of its project that it did not bring.
    pub fn context_file(&self, uploads: &StartContext, path: &str) -> Option<String> {
        let file = self.context_files(uploads).into_iter().find(|file| file.path == path)?;
        screened(file.text).ok().map(Into::into)
    }

    fn context_files<'t>(&'t self, uploads: &'t StartContext) -> Vec<File<'t>> {
        let uploaded = uploads.context_files.iter();
        let mut files: Vec<_> = uploaded
            .map(|file| File { path: &file.path, text: &file.text, source: "run", version: None })
            .collect();
        for entry in self.view.all(Kind::Context).map(|shelved| &shelved.entry) {
            if uploads.context_files.iter().all(|file| file.path != entry.name) {
                let (source, version) = (entry.home.source(), Some(entry.version.into()));
                files.push(File { path: &entry.name, text: &entry.item.body, source, version });
            }
        }
        files.retain(|file| !file.text.is_empty());
        files
    }

    fn write_project_context(&self, sheet: &mut Sheet<'_>, uploads: &StartContext) {
        let setting = &self.journal.setting;
        let files = self.context_files(uploads);
        let chosen =
            project_context::choose(files, setting.agent.cwd.as_deref(), &setting.platform());
        let note = |file: &File<'_>, state, why: &str, sent: &str| {
            let record =
                record(&format!("context:{}", file.path), file.source, state, why.into(), sent);
            Arc::new(BlockRecord { version: file.version, ..record })
        };
        let mut shown = Vec::new();
        for (file, why_not) in chosen {
            match why_not {
                Some(why) => sheet.records.push(note(&file, BlockState::Off, why, "")),
                None => {
                    let screened = screened(file.text);
                    let purpose = project_context::on_request(&file, &setting.scope.paths);
                    let is_on_request = purpose.is_some();
                    let text = match purpose {
                        Some(purpose) => match any_sign(&purpose) {
                            Some(sign) => notice(sign),
                            None => one_line(&sheet.redactor.text(&purpose), POINTER_BYTES),
                        },
                        None => sheet.redactor.text(screened.as_deref().unwrap_or_default()).into(),
                    };
                    shown.push((file, is_on_request, screened.map(|it| it == file.text), text));
                }
            }
        }
        let opening = (!shown.is_empty()).then(|| sheet.open("project_context", "Project context"));
        let Some(opening) = opening.flatten() else { return };

        let room = self.view.setting(|policy| policy.context.max_bytes).unwrap_or(CONTEXT_BYTES);
        let sizes: Vec<_> = shown.iter().map(|(.., text)| text.len()).collect();
        let mut data = String::new();
        for ((file, is_on_request, is_whole, text), share) in
            shown.iter().zip(fill(&sizes, room as usize))
        {
            let reference = format!("`context:{}`", file.path);
            let (state, why, body) = match *is_whole {
                Err(sign) => {
                    (BlockState::Off, sign, format!("Withheld: it {sign}. Tell the person."))
                }
                _ if *is_on_request => (
                    BlockState::Listed,
                    "its globs and alwaysApply leave it out",
                    format!("On request, as {reference}. {}", head(text, share)),
                ),
                Ok(false) if share == text.len() => {
                    (BlockState::Clipped, "a suspect passage is withheld", fenced(text))
                }
                _ if share == text.len() => (BlockState::Full, "first by priority", fenced(text)),
                _ if share == 0 => {
                    (BlockState::Listed, "past context.maxBytes", format!("Read {reference}."))
                }
                _ => {
                    let (start, end) = (head(text, share * 7 / 10), tail(text, share / 5));
                    let gap = format!("[Cut. Read {reference} from offset {}.]", start.len());
                    (
                        BlockState::Clipped,
                        "past context.maxBytes",
                        fenced(&format!("{start}\n{gap}\n{end}")),
                    )
                }
            };
            let sent = format!("\n\n### {}\n\n{body}", file.path);
            sheet.records.push(note(file, state, why, &sent));
            data += &sent;
        }
        sheet.close_over(opening, &data);
    }

    /// One line for each skill.
    pub fn skill_index<'t>(&'t self, redactor: &'t Redactor) -> impl Iterator<Item = String> + 't {
        self.view.all(Kind::Skill).map(|skill| {
            let description = self.view.shelf.quote(skill, &skill.entry.item.summary, redactor);
            format!("- `{}`: {}\n", skill.entry.reference(), one_line(&description, 300))
        })
    }

    fn catalog(&self, redactor: &Redactor) -> String {
        let mut text = String::new();
        for (listed, line) in self.skill_index(redactor).enumerate() {
            if text.len() + line.len() > CATALOG_BYTES {
                let more = self.view.all(Kind::Skill).count() - listed;
                return format!("{text}- {more} more: read `index:skills`, or search.");
            }
            text += &line;
        }
        text.trim_end().into()
    }
}

fn facts<const N: usize>(facts: [(&str, &Option<String>); N]) -> String {
    let known =
        facts.into_iter().filter_map(|(name, it)| Some(format!("{name}: {}", it.as_ref()?)));
    known.collect::<Vec<_>>().join("\n")
}
