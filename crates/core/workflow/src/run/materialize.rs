//! The node that hands files to the agent. The host keeps them, and serves them at its URL.

use std::collections::HashSet;

use clew_json::Node;

use super::{
    Bundle, Next, Refusal, Task, Verdict,
    machine::{Flow, Machine, Stop},
    state::Status,
};
use crate::{
    File,
    definition::{FileContent, Materialize},
    limits::{Limit, MAX_BUNDLE_BYTES},
    schema::check_empty_answer,
    template::{Renderer, UNDEFINED},
    text::{clip, plain_path},
};

const MAX_PATH_BYTES: usize = 1024;

impl Machine {
    pub(super) fn materialize(&mut self, node: &Materialize) -> Result<Flow, Stop> {
        let url = self.lookups.bundle_url()?;
        // Files are not shown in the step, so they have a limit of their own.
        let step = self.budget.render_apart(MAX_BUNDLE_BYTES);
        let rendered = self.render_files(node, url);
        self.budget.resume_rendering(step);
        let mut bundle = match rendered {
            Err(Limit::RenderedBytes) => {
                return Err(Stop::failed("The files come to more than the limit of 10 MiB."));
            }
            rendered => rendered?,
        };
        if self.lookups.is_pending() {
            return Err(Stop::Pending);
        }
        bundle.check_paths().map_err(Stop::failed)?;

        let task = bundle.task(&self.environment.execution_id);
        self.budget.render(task.directive.len())?;
        self.state.status = Status::Waiting;
        self.bundle = Some(bundle);
        Ok(Flow::Pause(Next::Task(task)))
    }

    /// A refusal presents the node again, with a new URL.
    pub(super) fn confirm_files(&mut self, input: Node<'_>) -> Result<Flow, Stop> {
        match check_empty_answer(input) {
            Ok(nothing) => {
                self.write_result(nothing)?;
                self.follow_main_output()
            }
            Err(errors) => {
                self.verdict = Verdict::Refused(Refusal { errors, expected: Vec::new() });
                Ok(Flow::Stay)
            }
        }
    }

    fn render_files(&mut self, node: &Materialize, url: String) -> Result<Bundle, Limit> {
        let scope = self.state.frame().scope(&self.environment);
        let mut renderer = Renderer::new(scope, &mut self.budget).with_sources(&mut self.lookups);
        let base_path = renderer.render(&node.base_path)?;
        let mut files = Vec::new();
        for file in &node.files {
            let default = match &file.content {
                FileContent::From(name) => {
                    scope.registry.get(name).and_then(|g| g.default.as_ref())
                }
                FileContent::Empty => None,
            };
            let content = default.map(|default| renderer.render_authored(default)).transpose()?;
            files.push(File {
                path: renderer.render(&file.path)?,
                content: content.unwrap_or_default(),
            });
        }
        Ok(Bundle { url, base_path, files })
    }
}

impl Bundle {
    /// What an answer has put into a path must not lead out of the folder, or into the step's text.
    fn check_paths(&mut self) -> Result<(), String> {
        let is_sound = |path: &str| {
            (1..=MAX_PATH_BYTES).contains(&path.len())
                && !path.contains(char::is_control)
                && !path.contains(UNDEFINED)
        };
        let quoted = |path: &str| format!("{:?}", clip(path, 200));
        if !is_sound(&self.base_path) {
            return Err(format!("The basePath {} names no folder.", quoted(&self.base_path)));
        }
        for file in &mut self.files {
            file.path = plain_path(&file.path).filter(|path| is_sound(path)).ok_or_else(|| {
                format!("The path {} is not a plain path below basePath.", quoted(&file.path))
            })?;
        }
        let mut paths = HashSet::new();
        if let Some(second) = self.files.iter().find(|file| !paths.insert(file.path.as_str())) {
            return Err(format!("Two files have the path {}.", quoted(&second.path)));
        }
        let mut folders = self.files.iter().flat_map(|File { path, .. }| {
            path.match_indices('/').filter_map(|(end, _)| path.get(..end))
        });
        match folders.find(|folder| paths.contains(folder)) {
            Some(both) => Err(format!("The path {} is both a file and a folder.", quoted(both))),
            None => Ok(()),
        }
    }

    /// A line for each file.
    pub fn inventory(&self) -> String {
        let line = |file: &File| format!("- {} ({} bytes)\n", file.path, file.content.len());
        self.files.iter().map(line).collect()
    }

    fn task(&self, run: &str) -> Task {
        let (folder, url) = (shell_quoted(&self.base_path), shell_quoted(&self.url));
        let directive = format!(
            "Put these files in the folder {folder}:\n{}\n\
             This command does it, for the next 5 minutes:\n\n\
             mkdir -p -- {folder} && curl -fsS {url} | tar -xf - -C {folder}\n\n\
             If you cannot run it, call session({{ action: \"materialize\", executionId: \"{run}\" }}) \
             and write the files yourself. If the time has passed, answer {{\"expired\": true}} to \
             be given this task anew.",
            self.inventory(),
        );
        let completion_condition = "Each of the files is in the folder.".to_owned();
        Task { directive, completion_condition, input_schema: None }
    }
}

fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
