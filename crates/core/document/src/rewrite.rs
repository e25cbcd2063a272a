//! Changing what a file says while keeping what its author wrote beside that.

use std::{collections::HashMap, ops::Range};

use serde_json::Value;

use crate::{
    Document, Syntax,
    node::{Content, Node},
};

impl Document {
    /// A text that reads as `value`, with this file's comments. If only single values differ, the
    /// layout stays too. A comment goes when what it stood at has gone.
    pub fn rewritten(&self, value: &Value) -> String {
        let wanted = value.to_string();
        // Comparing texts makes the order of keys count.
        let is_right = |text: &String| {
            let read = Self::read(text.as_bytes(), Some(self.syntax));
            read.map(|file| file.to_value().to_string()).is_ok_and(|found| found == wanted)
        };
        let patched = self.patched(value).filter(is_right);
        let kept = patched.or_else(|| self.commented(value).filter(is_right));
        kept.unwrap_or_else(|| self.syntax.write(value))
    }

    /// This text with other scalars, if `value` has its shape.
    fn patched(&self, value: &Value) -> Option<String> {
        let mut changes = Vec::new();
        changed_scalars(&self.root, value, &mut changes)?;
        let write = |(bytes, value)| (bytes, self.syntax.write(value).trim_end().to_owned());
        splice(&self.text, changes.into_iter().map(write).collect())
    }

    /// `value` written anew, with each comment at the key or value that it stood at.
    fn commented(&self, value: &Value) -> Option<String> {
        let new = Self::read(self.syntax.write(value).as_bytes(), Some(self.syntax)).ok()?;
        let mut words = Vec::new();
        pair_words(&self.root, Some(&new.root), &mut words);
        // An alias repeats the words of its anchor.
        words.sort_by_key(|word| word.bytes.start);
        words.dedup_by_key(|word| word.bytes.start);

        let lines = Lines::of(&new.text);
        let (mut insertions, mut previous) = (Vec::new(), None::<&Word>);
        for next in words.iter().map(Some).chain([None]) {
            let start = previous.map_or(0, |word| word.bytes.end);
            let gap =
                self.text.get(start..next.map_or(self.text.len(), |word| word.bytes.start))?;
            // A text of several lines reaches into the indentation of the line after it.
            let starts_a_line = self.text.get(..start)?.trim_end_matches(' ').ends_with('\n');
            let first_break = if starts_a_line { 0 } else { gap.find('\n').unwrap_or(gap.len()) };
            for (offset, comment) in comments(gap, self.syntax) {
                insertions.extend(match (previous, next) {
                    (None, _) => Some((0..0, format!("{comment}\n"))),
                    (Some(word), _) if offset < first_break => {
                        word.moved_to.and_then(|at| lines.after(at, comment))
                    }
                    (_, Some(word)) => word.moved_to.and_then(|at| lines.above(at, comment)),
                    (_, None) => Some((new.text.len()..new.text.len(), format!("{comment}\n"))),
                });
            }
            previous = next;
        }
        splice(&new.text, insertions)
    }
}

/// `None` if the two differ in more than scalars.
fn changed_scalars<'a>(
    node: &Node,
    value: &'a Value,
    changes: &mut Vec<(Range<usize>, &'a Value)>,
) -> Option<()> {
    match (node.content(), value) {
        (Content::Array(nodes), Value::Array(items)) if nodes.len() == items.len() => {
            let mut pairs = nodes.iter().zip(items);
            pairs.try_for_each(|(node, item)| changed_scalars(node, item, changes))
        }
        (Content::Object(nodes), Value::Object(fields)) if nodes.0.keys().eq(fields.keys()) => {
            let mut pairs = nodes.0.values().zip(fields.values());
            pairs.try_for_each(|((_, node), field)| changed_scalars(node, field, changes))
        }
        (Content::Scalar(old), new) if !new.is_array() && !new.is_object() => {
            changes.extend((old != new).then(|| (node.bytes.clone(), new)));
            Some(())
        }
        _ => None,
    }
}

/// A key or a scalar of the old text.
struct Word {
    bytes: Range<usize>,
    /// A place on the line of the new text that has it.
    moved_to: Option<usize>,
}

fn pair_words(old: &Node, new: Option<&Node>, words: &mut Vec<Word>) {
    match old.content() {
        Content::Scalar(_) if old.bytes.is_empty() => {}
        Content::Scalar(_) => {
            words.push(Word { bytes: old.bytes.clone(), moved_to: new.map(|it| it.bytes.start) });
        }
        Content::Object(fields) => {
            for (name, (key, value)) in &fields.0 {
                let (new_key, new_value) = new.and_then(|new| new.member(name)).unzip();
                let moved_to = new_key.flatten().map(|key| key.start);
                words.push(Word { bytes: key.clone(), moved_to });
                let first = words.len();
                pair_words(value, new_value, words);
                // A text of several lines starts below its key, and no comment fits inside it.
                if let (Content::Scalar(_), Some(word)) = (value.content(), words.get_mut(first)) {
                    word.moved_to = moved_to;
                }
            }
        }
        Content::Array(items) => {
            let new_items = match new.map(Node::content) {
                Some(Content::Array(items)) => items.as_slice(),
                _ => &[],
            };
            let by_id: HashMap<_, _> =
                new_items.iter().filter_map(|item| Some((id_of(item)?, item))).collect();
            for (index, item) in items.iter().enumerate() {
                let same = id_of(item).map_or(new_items.get(index), |id| by_id.get(id).copied());
                pair_words(item, same, words);
            }
        }
    }
}

/// A workflow's nodes are told apart by this, wherever they move to.
fn id_of(item: &Node) -> Option<&str> {
    item.member("id")?.1.as_str()
}

/// Those in a stretch that has no key and no scalar, each with its offset.
fn comments(gap: &str, syntax: Syntax) -> Vec<(usize, &str)> {
    let sign = if syntax == Syntax::Yaml { '#' } else { '/' };
    let (mut found, mut rest) = (Vec::new(), gap);
    while let Some(start) = rest.find(sign) {
        let (_, from) = rest.split_at(start);
        let end = match from.strip_prefix("/*") {
            Some(inside) => inside.find("*/").map(|end| end + "/**/".len()),
            None => from.find('\n'),
        };
        let (comment, after) = from.split_at(end.unwrap_or(from.len()));
        found.push((gap.len() - from.len(), comment));
        rest = after;
    }
    found
}

/// The lines of a text that ends in a line break.
struct Lines<'a> {
    text: &'a str,
    breaks: Vec<usize>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, breaks: text.match_indices('\n').map(|(at, _)| at).collect() }
    }

    fn around(&self, at: usize) -> Option<Range<usize>> {
        let (before, after) = self.breaks.split_at(self.breaks.partition_point(|end| *end < at));
        Some(before.last().map_or(0, |end| end + 1)..*after.first()?)
    }

    fn above(&self, at: usize, comment: &str) -> Option<(Range<usize>, String)> {
        let line = self.around(at)?;
        let indent = self.text.get(line.clone())?.bytes().take_while(|byte| *byte == b' ').count();
        Some((line.start..line.start, format!("{:indent$}{comment}\n", "")))
    }

    fn after(&self, at: usize, comment: &str) -> Option<(Range<usize>, String)> {
        self.around(at).map(|line| (line.end..line.end, format!("  {comment}")))
    }
}

/// `None` if two of the changes overlap.
fn splice(text: &str, mut changes: Vec<(Range<usize>, String)>) -> Option<String> {
    changes.sort_by_key(|(bytes, _)| bytes.start);
    let (mut spliced, mut copied) = (String::new(), 0);
    for (bytes, replacement) in &changes {
        spliced.extend([text.get(copied..bytes.start)?, replacement]);
        copied = bytes.end;
    }
    Some(spliced + text.get(copied..)?)
}
