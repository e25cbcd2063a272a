//! Where a run works, and for whom.

use clew_protocol::{
    AgentProfile, Audience, Code, Problem, Result, StartContext, TaskScope, check_slug, excerpt,
};
use serde::{Deserialize, Serialize};

use crate::{
    Redactor, Shelf, View, glob::normal_path, is_safe_path, project_context, text::one_line,
};

const MAX_FILES: usize = 50;
const MAX_FILE_BYTES: usize = 256 * 1024;
const MAX_NAME_BYTES: usize = 200;
const MAX_STACKS: usize = 20;
const MAX_PATHS: usize = 50;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Setting {
    pub project: Option<String>,
    /// Whose notes the run shares.
    pub thread: String,
    pub(crate) language: Option<String>,
    pub(crate) agent: AgentProfile,
    /// The start's, and what the steps' results have added.
    pub(crate) scope: TaskScope,
    /// Whether the start said anything that only a brief can answer.
    pub(crate) wants_brief: bool,
    /// Whether it had a system message or context files, which stay in its history entry.
    pub has_uploads: bool,
}

pub fn check_project(name: &str) -> Result<()> {
    check_slug("project", name, 1..=64)
}

/// Checks what a start says, and takes the secrets out before any of it is stored.
pub fn admit(context: &mut StartContext, shelf: &Shelf, redactor: &Redactor) -> Result<()> {
    let StartContext { project, thread_key, language, agent, system_message, context_files } =
        context;
    for text in [&mut *project, thread_key, language, system_message] {
        text.take_if(|text| text.trim().is_empty());
    }
    project.as_deref().map(check_project).transpose()?;
    let mut short = vec![("language", language, 60)];
    if let Some(AgentProfile { model, provider, platform, os, cwd, context_window }) = agent {
        context_window.take_if(|tokens| *tokens == 0);
        short.extend([("agent.model", model, 100), ("agent.provider", provider, 100)]);
        short.extend([
            ("agent.platform", platform, 60),
            ("agent.os", os, 100),
            ("agent.cwd", cwd, 500),
        ]);
    }
    for (field, text, limit) in short {
        Problem::check_length(field, text.as_deref().unwrap_or_default(), limit)?;
        *text = text.take().map(|text| one_line(&redactor.text(&text), usize::MAX));
        text.take_if(|text| text.is_empty());
    }
    Problem::check_length("threadKey", thread_key.as_deref().unwrap_or_default(), 200)?;
    Problem::check_length("systemMessage", system_message.as_deref().unwrap_or_default(), 8_000)?;
    system_message.iter_mut().for_each(|text| redactor.in_place(text));

    if context_files.len() > MAX_FILES
        || context_files.iter().any(|it| it.text.len() > MAX_FILE_BYTES)
    {
        let message = format!("`contextFiles` takes {MAX_FILES} files, of 256 KiB each at most.");
        return Err(Problem::new(Code::LimitExceeded, message));
    }
    for file in context_files {
        file.path = redactor.text(&normal_path(&file.path)).into_owned();
        let why = match &file.path {
            path if shelf.policy().denies(path) => {
                "may hold secrets, and must not be uploaded".into()
            }
            path if !is_safe_path(path) => "is not a path from the repository's root".into(),
            path if !project_context::is_known(path) => {
                format!("is no context file. These are: {}", project_context::KNOWN)
            }
            _ => {
                let text = file.text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
                file.text = redactor.text(text.trim()).into_owned();
                continue;
            }
        };
        let path = excerpt(&file.path, 100);
        return Err(Problem::invalid(format!("`contextFiles`: '{path}' {why}. Leave it out.")));
    }
    Ok(())
}

impl Setting {
    /// `context` has been [admitted](admit). The audience stands in for what it leaves out.
    pub fn new(context: &StartContext, audience: &Audience, view: View<'_>) -> Self {
        let has_uploads = context.system_message.is_some() || !context.context_files.is_empty();
        let mut agent = context.agent.clone().unwrap_or_default();
        agent.model = agent.model.or(audience.model().map(Into::into));
        agent.platform = agent.platform.or(audience.agent().map(Into::into));
        let language = context.language.clone().or(view.setting(|policy| policy.language.clone()));
        let is_scoped = view.setting(|policy| policy.memory.thread_scoped).unwrap_or(true);
        let thread = context.thread_key.as_ref().or(context.project.as_ref()).filter(|_| is_scoped);
        Self {
            project: context.project.clone(),
            thread: thread.cloned().unwrap_or_default(),
            wants_brief: has_uploads || context.agent.is_some() || language.is_some(),
            scope: TaskScope::default(),
            language,
            agent,
            has_uploads,
        }
    }

    /// What a branch of this run is started with. Its agent is another.
    pub fn for_branch(&self) -> (StartContext, TaskScope) {
        let thread_key = Some(self.thread.clone()).filter(|thread| !thread.is_empty());
        let (project, language) = (self.project.clone(), self.language.clone());
        (
            StartContext { project, thread_key, language, ..StartContext::default() },
            self.scope.clone(),
        )
    }

    pub(crate) fn platform(&self) -> String {
        self.agent.platform.as_deref().unwrap_or_default().to_lowercase().replace([' ', '_'], "-")
    }

    /// Whether nobody is there to be asked.
    pub(crate) fn is_unattended(&self) -> bool {
        matches!(self.platform().as_str(), "ci" | "webhook")
    }

    /// Adds to what is known of the task. Past a number of paths, the oldest are forgotten.
    pub fn widen(&mut self, more: &TaskScope) {
        let name = |text: &String| one_line(text, MAX_NAME_BYTES);
        let merge = |known: &mut Vec<String>, more: Vec<String>, limit: usize| {
            known.retain(|it| !more.contains(it));
            known.extend(more.into_iter().filter(|it| !it.is_empty()));
            known.drain(..known.len().saturating_sub(limit));
        };
        let TaskScope { kind, stacks, paths } = &mut self.scope;
        *kind = more.kind.as_ref().map(name).filter(|kind| !kind.is_empty()).or(kind.take());
        merge(stacks, more.stacks.iter().take(MAX_STACKS).map(name).collect(), MAX_STACKS);
        let more_paths = more.paths.iter().take(MAX_PATHS).map(|path| normal_path(&name(path)));
        merge(paths, more_paths.collect(), MAX_PATHS);
    }
}
