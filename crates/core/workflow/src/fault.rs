//! What is wrong with a definition, where, and how to fix it.

use std::{fmt, ops::Range, sync::Arc};

use serde::Serialize;

use crate::text::clip;

/// A report lists at most this many errors, and as many warnings.
const MAX_FAULTS: usize = 1_000;
const MAX_MESSAGE_CHARS: usize = 600;

/// The faults of a definition. Warnings never make it invalid.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    pub errors: Vec<Fault>,
    pub warnings: Vec<Fault>,
}

impl Report {
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }

    pub(crate) fn error(&mut self, fault: Fault) {
        self.add(Severity::Error, || fault);
    }

    pub(crate) fn warn(&mut self, fault: Fault) {
        self.add(Severity::Warning, || fault);
    }

    /// Adds a fault, which is not even worded once the report is full.
    pub(crate) fn add(&mut self, severity: Severity, fault: impl FnOnce() -> Fault) {
        let faults = match severity {
            Severity::Error => &mut self.errors,
            Severity::Warning => &mut self.warnings,
        };
        if faults.len() < MAX_FAULTS {
            faults.push(fault());
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("The workflow is invalid.")?;
        self.errors.iter().try_for_each(|fault| write!(f, "\n{}: {fault}", fault.pointer))
    }
}

impl std::error::Error for Report {}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Severity {
    Error,
    Warning,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, derive_more::Display)]
#[serde(rename_all = "camelCase")]
#[display("{message}")]
pub struct Fault {
    /// A stable name for the kind of fault, in kebab case.
    pub code: &'static str,
    /// A JSON pointer to the value at fault. For a missing field, to the object that lacks it.
    pub pointer: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_id: Option<String>,
    pub message: String,
    pub fix: String,
    #[serde(skip)]
    pub focus: Focus,
}

impl Fault {
    pub(crate) fn on_key(self) -> Self {
        Self { focus: Focus::Key, ..self }
    }

    pub(crate) fn within(self, bytes: Range<usize>) -> Self {
        Self { focus: Focus::Text(bytes), ..self }
    }
}

/// The part to underline, of what a fault's pointer names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Focus {
    Value,
    Key,
    /// A byte range of the decoded string.
    Text(Range<usize>),
}

/// A position in a definition.
#[derive(Debug, Clone, Default)]
pub(crate) struct Place {
    /// Places share their ancestors, so that a long key is not copied for each value below it.
    last: Option<Arc<Segment>>,
    node_id: Option<Arc<str>>,
}

#[derive(Debug)]
struct Segment {
    parent: Option<Arc<Segment>>,
    key: String,
}

impl Place {
    pub(crate) fn at(&self, key: impl fmt::Display) -> Self {
        let segment = Segment { parent: self.last.clone(), key: key.to_string() };
        Self { last: Some(Arc::new(segment)), node_id: self.node_id.clone() }
    }

    pub(crate) fn in_node(self, id: Arc<str>) -> Self {
        Self { node_id: Some(id), ..self }
    }

    /// How a message names the value here: `"directive"`, or `"tags"[2]` for an item.
    pub(crate) fn name(&self) -> String {
        let Some(last) = &self.last else { return "The workflow".to_owned() };
        match &last.parent {
            // The parent is the top-level list of nodes.
            Some(parent)
                if parent.parent.is_none()
                    && let Some(id) = &self.node_id =>
            {
                format!("The node \"{}\"", clip(id, 64))
            }
            Some(parent) if crate::text::is_digits(&last.key) => {
                format!("\"{}\"[{}]", clip(&parent.key, 64), clip(&last.key, 64))
            }
            _ => format!("\"{}\"", clip(&last.key, 64)),
        }
    }

    pub(crate) fn fault(
        &self,
        code: &'static str,
        message: impl AsRef<str>,
        fix: impl AsRef<str>,
    ) -> Fault {
        let segments = std::iter::successors(self.last.as_deref(), |s| s.parent.as_deref());
        let mut keys: Vec<_> = segments.map(|s| clip(&s.key, MAX_MESSAGE_CHARS)).collect();
        keys.reverse();
        Fault {
            code,
            pointer: keys.iter().flat_map(|key| ["/".to_owned(), escape_pointer(key)]).collect(),
            node_id: self.node_id.as_deref().map(|id| clip(id, MAX_MESSAGE_CHARS).into_owned()),
            message: clip(message.as_ref(), MAX_MESSAGE_CHARS).into_owned(),
            fix: clip(fix.as_ref(), MAX_MESSAGE_CHARS).into_owned(),
            focus: Focus::Value,
        }
    }
}

fn escape_pointer(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

/// A compiled part of a definition that remembers where it was written.
#[derive(Debug, Clone, derive_more::Deref)]
pub(crate) struct Located<T> {
    #[deref]
    pub(crate) item: T,
    pub(crate) place: Place,
}
