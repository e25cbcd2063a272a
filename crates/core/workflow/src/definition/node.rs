//! The node types.

use std::{
    collections::HashSet,
    sync::{Arc, OnceLock},
    time::Duration,
};

use indexmap::IndexMap;
use serde_json::Value;

use super::{Assignment, Guidance, HoldNode, NodeOutline, Parallel, Text};
use crate::{
    condition::Condition,
    expression::Expression,
    fault::{Located, Place},
    path::Path,
    schema::AnswerSchema,
    variables::Datum,
};

/// The output that a failed node takes.
pub(crate) const ERROR: &str = "error";

/// The SHA-256 of some of a node's fields, by which two versions are compared.
pub(crate) type Digest = [u8; 32];

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) id: Arc<str>,
    pub(crate) place: Place,
    pub(crate) action: Action,
    /// By output name.
    pub(crate) connections: IndexMap<String, Connection>,
    pub(crate) outline: NodeOutline,
    /// The fields that decide where a run goes from here, as they were written. Two versions of a
    /// node steer alike if these and their connections are the same.
    pub(crate) terms: Digest,
    /// All that it says and does, less its name, its connections and what is only for display.
    pub(crate) content: Digest,
    /// For a gate, once a run has asked: the nodes that it [guards](crate::guard::Guard::guards).
    pub(crate) guarded: OnceLock<HashSet<Box<str>>>,
}

#[derive(Debug)]
pub(crate) struct Connection {
    pub(crate) target: Located<String>,
    /// The target's position among the nodes, unless the connection dangles.
    pub(crate) index: Option<usize>,
    pub(crate) label: Option<Label>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    Plain,
    /// Also gives the cause and the exit of a cycle.
    Cycle,
}

#[derive(Debug)]
pub(crate) enum Action {
    Start {
        initial_data: IndexMap<Arc<str>, Located<Arc<Datum>>>,
    },
    End {
        final_output: Vec<String>,
        is_failure: bool,
    },
    /// An agent directive or a teleport.
    Directive(Box<Directive>),
    /// `is_binary` marks the older form, with one `condition` that is true or false.
    Condition {
        routing: Routing,
        is_binary: bool,
    },
    Expression(Vec<Located<Expression>>),
    Subgraph(Subgraph),
    Parallel(Box<Parallel>),
    Lock {
        reason: Text,
    },
    Notification(Notification),
    /// `read-run` or `read-workflow`.
    ReadFacts {
        subject: Subject,
        name: Text,
    },
    ReadNote(ReadNote),
    WriteNote(WriteNote),
    UpsertNote(Box<UpsertNote>),
    Materialize(Materialize),
    /// An approval, evidence or a wait.
    Hold(Box<HoldNode>),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Subject {
    Run,
    Workflow,
}

#[derive(Debug)]
pub(crate) struct Directive {
    /// Only a teleport has a hint.
    pub(crate) hint: Option<String>,
    pub(crate) text: Text,
    pub(crate) completion_condition: Text,
    pub(crate) schema: Option<AnswerSchema>,
    pub(crate) routing: Routing,
    pub(crate) gate: Option<Gate>,
    pub(crate) guidance: Option<Guidance>,
    pub(crate) assignment: Assignment,
}

/// Expressions to run, then cases, of which the first true one picks the output.
#[derive(Debug, Default)]
pub(crate) struct Routing {
    pub(crate) expressions: Vec<Located<Expression>>,
    pub(crate) cases: Vec<Case>,
}

#[derive(Debug)]
pub(crate) struct Case {
    pub(crate) when: Condition,
    pub(crate) output: Located<String>,
}

#[derive(Debug)]
pub(crate) struct Gate {
    pub(crate) when: Option<Condition>,
    pub(crate) settings: HumanGate,
    /// What the person reads in place of the directive.
    pub(crate) message: Option<Text>,
    /// Those that take one click, each with the words on its button.
    pub(crate) answers: Vec<(String, serde_json::Map<String, serde_json::Value>)>,
    /// The one field in which what the person types replaces what a button says.
    pub(crate) comment: Option<String>,
}

/// Marks a task as one that waits for a person.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HumanGate {
    pub label: Option<String>,
    /// Whether the person is told, once for each wait.
    pub notify: bool,
    pub remind_after: Option<Duration>,
}

#[derive(Debug)]
pub(crate) struct Subgraph {
    pub(crate) graph_id: Located<String>,
    pub(crate) inputs: Vec<Mapping>,
    pub(crate) outputs: Vec<Mapping>,
}

#[derive(Debug)]
pub(crate) struct Mapping {
    pub(crate) from: Path,
    pub(crate) to: Path,
}

#[derive(Debug)]
pub(crate) struct Notification {
    pub(crate) message: Text,
    pub(crate) format: Format,
    pub(crate) silent: bool,
    pub(crate) plan_list: PlanList,
    pub(crate) has_progress_image: bool,
    pub(crate) channel: Channel,
}

/// How much of the run's plan follows a notification's text.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PlanList {
    /// The count, and the item in hand.
    Progress,
    Full,
    None,
}

#[derive(Debug)]
pub(crate) enum Channel {
    Telegram { chat_id: Option<Text>, timeout: Option<Duration>, reply_markup: Option<Value> },
    User { attachment: Option<Arc<Attachment>> },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Format {
    Plain,
    Markdown,
    Html,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub is_image: bool,
    pub base64: String,
    pub filename: String,
    pub mime_type: String,
}

#[derive(Debug, Default)]
pub(crate) struct NoteFilter {
    pub(crate) tag: Option<Text>,
    pub(crate) key_contains: Option<Text>,
}

#[derive(Debug)]
pub(crate) struct ReadNote {
    pub(crate) output_variable: String,
    pub(crate) filter: NoteFilter,
    pub(crate) single_mode: bool,
}

#[derive(Debug)]
pub(crate) struct WriteNote {
    pub(crate) source: NoteSource,
    pub(crate) tags: Vec<Text>,
}

#[derive(Debug)]
pub(crate) enum NoteSource {
    Single { key: Text, value: Text },
    Batch(Path),
}

#[derive(Debug)]
pub(crate) struct UpsertNote {
    pub(crate) key: Text,
    pub(crate) value: Text,
    pub(crate) search: NoteFilter,
    pub(crate) tags: Vec<Text>,
    pub(crate) output_variable: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Materialize {
    pub(crate) base_path: Text,
    pub(crate) files: Vec<MaterializedFile>,
}

impl Materialize {
    /// The globals whose defaults it renders.
    pub(crate) fn globals(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter_map(|file| match &file.content {
            FileContent::From(global) => Some(global.as_str()),
            FileContent::Empty => None,
        })
    }
}

#[derive(Debug)]
pub(crate) struct MaterializedFile {
    pub(crate) written_path: String,
    pub(crate) path: Text,
    pub(crate) content: FileContent,
}

#[derive(Debug)]
pub(crate) enum FileContent {
    Empty,
    /// The default of the named global.
    From(Located<String>),
}

impl Node {
    pub(crate) fn is_start(&self) -> bool {
        matches!(self.action, Action::Start { .. })
    }

    pub(crate) fn is_end(&self) -> bool {
        matches!(self.action, Action::End { .. })
    }

    /// Whether it is an end that says `"outcome": "failed"`.
    pub(crate) fn is_failed_end(&self) -> bool {
        matches!(self.action, Action::End { is_failure: true, .. })
    }

    pub(crate) fn directive(&self) -> Option<&Directive> {
        match &self.action {
            Action::Directive(directive) => Some(directive),
            _ => None,
        }
    }

    /// Whether it shows nothing, and does nothing outside the run.
    pub(crate) fn only_routes(&self) -> bool {
        use Action::{Condition, End, Expression, Start};
        matches!(self.action, Condition { .. } | Expression(_) | Start { .. } | End { .. })
    }

    pub(crate) fn subgraph(&self) -> Option<&Subgraph> {
        match &self.action {
            Action::Subgraph(subgraph) => Some(subgraph),
            _ => None,
        }
    }

    pub(crate) fn parallel(&self) -> Option<&Parallel> {
        match &self.action {
            Action::Parallel(parallel) => Some(parallel),
            _ => None,
        }
    }

    /// The workflows that it runs: as a subgraph, or in branches.
    pub(crate) fn graph_ids(&self) -> impl Iterator<Item = &Located<String>> {
        let callees = self.parallel().into_iter().flat_map(|parallel| &parallel.callees);
        self.subgraph().map(|it| &it.graph_id).into_iter().chain(callees.map(|it| &it.graph_id))
    }

    pub(crate) fn calls_another(&self) -> bool {
        matches!(self.action, Action::Subgraph(_) | Action::Parallel(_))
    }

    /// Whether nothing but the server may write its result, which a gate may stand behind.
    pub(crate) fn has_sealed_result(&self) -> bool {
        self.is_gate() || matches!(self.action, Action::Parallel(_) | Action::ReadFacts { .. })
    }

    pub(crate) fn hint(&self) -> Option<&str> {
        self.directive()?.hint.as_deref()
    }

    pub(crate) fn schema(&self) -> Option<&AnswerSchema> {
        self.directive()?.schema.as_ref()
    }

    pub(crate) fn gate(&self) -> Option<&Gate> {
        self.directive()?.gate.as_ref()
    }

    pub(crate) fn hold(&self) -> Option<&HoldNode> {
        match &self.action {
            Action::Hold(hold) => Some(hold),
            _ => None,
        }
    }

    /// Whether it is an approval or evidence.
    pub(crate) fn is_gate(&self) -> bool {
        self.hold().is_some_and(HoldNode::is_gate)
    }

    pub(crate) fn is_bypassable(&self) -> bool {
        self.hold().is_some_and(|hold| hold.is_bypassable)
    }

    pub(crate) fn guidance(&self) -> Option<&Guidance> {
        self.directive()?.guidance.as_ref()
    }

    pub(crate) fn routing(&self) -> Option<&Routing> {
        match &self.action {
            Action::Directive(directive) => Some(&directive.routing),
            Action::Condition { routing, .. } => Some(routing),
            _ => None,
        }
    }

    pub(crate) fn cases(&self) -> &[Case] {
        self.routing().map_or(&[], |routing| &routing.cases)
    }

    pub(crate) fn expressions(&self) -> &[Located<Expression>] {
        match &self.action {
            Action::Expression(expressions) => expressions,
            _ => self.routing().map_or(&[], |routing| &routing.expressions),
        }
    }

    pub(crate) fn initial_data(&self) -> impl Iterator<Item = (&Arc<str>, &Located<Arc<Datum>>)> {
        let initial_data = match &self.action {
            Action::Start { initial_data } => Some(initial_data),
            _ => None,
        };
        initial_data.into_iter().flatten()
    }

    pub(crate) fn initializes(&self, name: &str) -> bool {
        matches!(&self.action, Action::Start { initial_data } if initial_data.contains_key(name))
    }

    /// The output that the node takes when nothing picks another.
    pub(crate) fn main_output(&self) -> &'static str {
        let has = |output| self.connections.contains_key(output);
        match self.action {
            Action::Directive(_)
            | Action::Subgraph(_)
            | Action::Parallel(_)
            | Action::Materialize(_) => "success",
            Action::Lock { .. } => "unlocked",
            Action::Hold(ref hold) => hold.passing_output(),
            Action::Condition { is_binary: true, .. } if has("false") || !has("default") => "false",
            _ => "default",
        }
    }

    /// The templates in which references to notes and playbooks are resolved.
    pub(crate) fn referencing_texts(&self) -> Vec<&Text> {
        match &self.action {
            Action::Directive(directive) => vec![&directive.text, &directive.completion_condition],
            Action::Materialize(Materialize { base_path, files }) => {
                files.iter().map(|file| &file.path).chain([base_path]).collect()
            }
            _ => Vec::new(),
        }
    }
}
