//! YAML 1.2, as far as it can be JSON. A key is always the text that was written.

mod scalar;
mod write;

use std::{collections::HashMap, ops::Range};

use clew_workflow::limits::{MAX_DEFINITION_BYTES, MAX_JSON_DEPTH};
use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput, Tag};

pub(crate) use self::write::write;
use crate::{
    Flaw,
    node::{Fields, Node},
    number::is_unkeepable,
};

const QUOTE_IT: &str = "Put quotes around text that begins with {{, or write it under a `|`.";

/// What becomes of a number that cannot be kept exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unkeepable {
    Refused,
    Text,
}

pub(crate) fn parse(text: &str, unkeepable: Unkeepable) -> Result<Option<Node>, Flaw> {
    let mut reader = Reader {
        text,
        unkeepable,
        events: Parser::new_from_str(text),
        anchors: HashMap::new(),
        aliased_weight: 0,
        path: Vec::new(),
    };
    let mut root = None;
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(root),
            (Event::StreamStart { .. } | Event::DocumentStart { .. }, _) => {}
            (Event::DocumentEnd { .. }, _) => {}
            // As after a last `---`.
            (Event::Scalar { style, .. }, _) if style.is_omitted() => {}
            (event, bytes) if root.is_none() => root = Some(reader.node(event, bytes)?),
            (_, bytes) => {
                let fix = "Keep one in each file.";
                return Err(unsupported(bytes, "A second YAML document begins here.", fix));
            }
        }
    }
}

struct Reader<'a> {
    text: &'a str,
    unkeepable: Unkeepable,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    /// What aliases have added. A few lines of them can stand for gigabytes.
    aliased_weight: usize,
    /// The keys that lead to the value being read. An item of a list has an empty one.
    path: Vec<String>,
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<(Event<'a>, Range<usize>), Flaw> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, span.byte_range().unwrap_or_default())),
            Some(Err(error)) => Err(explain(self.text, &error)),
            None => Ok((Event::stream_end(), self.text.len()..self.text.len())),
        }
    }

    fn node(&mut self, event: Event<'a>, bytes: Range<usize>) -> Result<Node, Flaw> {
        if self.path.len() > MAX_JSON_DEPTH {
            return Err(Flaw::too_deep(bytes));
        }
        let (anchor, node) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, bytes),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                check_tag(tag.as_deref(), "str", &bytes)?;
                let is_text = !style.is_plain() || tag.is_some() || self.is_at_connection_name();
                let value = match is_text {
                    true => value.into(),
                    false if is_unkeepable(&value) => {
                        if self.unkeepable == Unkeepable::Refused {
                            let key = self.path.iter().rfind(|key| !key.is_empty());
                            return Err(Flaw::unkeepable(bytes, key.map_or("", String::as_str)));
                        }
                        value.into()
                    }
                    false => scalar::resolve(&value, self.text, &bytes)?,
                };
                (anchor_id, Node::scalar(bytes, value))
            }
            Event::SequenceStart { anchor_id, tag, .. } => {
                check_tag(tag.as_deref(), "seq", &bytes)?;
                (anchor_id, self.array(bytes.start)?)
            }
            Event::MappingStart { anchor_id, tag, .. } => {
                check_tag(tag.as_deref(), "map", &bytes)?;
                (anchor_id, self.object(bytes.start)?)
            }
            _ => return Err(Flaw::new("invalid-yaml", bytes, "A value is missing.", "Add it.")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        Ok(node)
    }

    /// A case's `output: true` names the connection `true:`, which is text like any key.
    fn is_at_connection_name(&self) -> bool {
        self.path == ["nodes", "", "cases", "", "output"]
    }

    fn member(&mut self, key: &str, event: Event<'a>, bytes: Range<usize>) -> Result<Node, Flaw> {
        self.path.push(key.into());
        let node = self.node(event, bytes);
        self.path.pop();
        node
    }

    fn array(&mut self, start: usize) -> Result<Node, Flaw> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, end) => return Node::array(start..end.end, items),
                (event, bytes) => items.push(self.member("", event, bytes)?),
            }
        }
    }

    fn object(&mut self, start: usize) -> Result<Node, Flaw> {
        let mut fields = Fields::default();
        loop {
            let (key, at) = match self.next()? {
                (Event::MappingEnd { .. }, end) => return Node::object(start..end.end, fields),
                (Event::Scalar { value, style, .. }, at) if value == "<<" && style.is_plain() => {
                    let message = "`<<` merges objects in YAML 1.1, and is a key in YAML 1.2.";
                    return Err(unsupported(at, message, "Write the fields out."));
                }
                (Event::Scalar { value, .. }, at) => (value.into_owned(), at),
                (_, at) => {
                    let message = "YAML reads this as a key, and a key must be text.";
                    return Err(Flaw::new("invalid-yaml", at, message, QUOTE_IT));
                }
            };
            let (event, bytes) = self.next()?;
            let value = self.member(&key, event, bytes)?;
            fields.add(self.text, (key, at), value)?;
        }
    }

    fn alias(&mut self, anchor: usize, bytes: Range<usize>) -> Result<Node, Flaw> {
        let Some(node) = self.anchors.get(&anchor) else {
            let message = "This alias names a key, or the value that it is inside.";
            return Err(unsupported(bytes, message, "Write the value out."));
        };
        self.aliased_weight += node.weight;
        if self.aliased_weight > MAX_DEFINITION_BYTES {
            let limit = MAX_DEFINITION_BYTES >> 20;
            let message =
                format!("Its aliases make the file larger than the limit of {limit} MiB.");
            return Err(Flaw::new(
                "too-large",
                bytes,
                message,
                "Use fewer, or split the workflow.",
            ));
        }
        Ok(node.clone())
    }
}

/// A tag may only say what the value would be in any case, or that it is text.
fn check_tag(tag: Option<&Tag>, allowed: &str, bytes: &Range<usize>) -> Result<(), Flaw> {
    if tag.is_none_or(|tag| tag.is_yaml_core_schema_tag(allowed)) {
        return Ok(());
    }
    let fix = "Remove it, or put quotes around text that begins with `!`.";
    Err(unsupported(bytes.clone(), "This value has a tag, which a workflow cannot hold.", fix))
}

fn unsupported(bytes: Range<usize>, message: &str, fix: &'static str) -> Flaw {
    Flaw::new("unsupported-yaml", bytes, message, fix)
}

fn explain(text: &str, error: &ScanError) -> Flaw {
    let at = text.floor_char_boundary(error.marker().byte_offset().unwrap_or_default());
    // After a colon, a pasted no-break space makes the key a text, and the fault shows later.
    if let Some(colon) = text.split_at(at).0.rfind(":\u{a0}")
        && text.get(colon..at).is_some_and(|since| since.matches('\n').count() <= 1)
    {
        let message = "A no-break space follows this colon, so YAML sees no key here.";
        return Flaw::new("invalid-yaml", colon..colon + 1, message, "Type a plain space instead.");
    }
    let line = text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or_default();
    let fix = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return Flaw::too_deep(at..at),
        _ if line.trim_start_matches(' ').starts_with('\t') => "Indent with spaces, not tabs.",
        _ if line.contains(": {{") => QUOTE_IT,
        _ if line.starts_with("```") => "Remove the Markdown fence around the YAML.",
        _ => {
            "Check the indentation, and put quotes around text that has `: ` or begins with a sign."
        }
    };
    Flaw::new("invalid-yaml", at..at, format!("The file is not valid YAML: {}.", error.info()), fix)
}

/// Where a part of a string stands in its literal, which may be indented, folded or escaped.
pub(crate) fn find_in_string(
    literal: &str,
    string: &str,
    part: &Range<usize>,
) -> Option<Range<usize>> {
    let wanted = string.get(part.clone()).filter(|wanted| !wanted.is_empty())?;
    let earlier = string.get(..part.start)?.matches(wanted).count();
    let (start, _) = literal.match_indices(wanted).nth(earlier)?;
    Some(start..start + wanted.len())
}
